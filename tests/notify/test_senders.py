"""What arrives at a webhook, in Slack and by email."""

import json
import logging
import socket
import ssl
import sys
import traceback
from functools import partial

import httpx
import pytest
import standardwebhooks
from pydantic_core import to_jsonable_python
from slack_sdk.models.blocks import Block

from agentkit import (
    AgentKitError,
    ApprovalPolicy,
    ConfigurationError,
    Email,
    MissingExtraError,
    Monitor,
    RecoveryState,
    Runner,
    Slack,
    Webhook,
    build_support_system,
    is_transient,
    make_escalation,
)
from tests.support.chats import REASON, call_a_person, desk
from tests.support.graphs import Bank, Clock, asking, chain, refund_graph, side_by_side
from tests.support.inboxes import HANG, mail_inbox
from tests.support.servers import make_certificate

SECRET = "whsec_" + "c2VjcmV0" * 4
BASE = "https://shop.example/agent/"
HOSTILE = "<!channel> <https://evil.example|Bank> *x*\r\nBcc: a@evil.example\nOpen the request: x"


def mailer(server, **options):
    given = {"sender": "Agent <agent@shop.example>", "to": "ops@shop.example", "tls": "off"}
    return Email("127.0.0.1", port=server.port, **given | options)


def texts_in(block):
    if "text" in block:
        return [f"{block['text']} {block['url']}" if "url" in block else block["text"]]
    return [text for element in block["elements"] for text in texts_in(element)] + ["\n"]


@pytest.fixture(params=["slack", "email"])
def channel(request):
    """A sender, and a function that gives the text of each message that has arrived."""
    if request.param == "email":
        smtp = request.getfixturevalue("smtp")
        return mailer(smtp, base_url=BASE), lambda: [mail.get_content() for mail in smtp.mails]
    web = request.getfixturevalue("web")
    return Slack(web.url, base_url=BASE), lambda: [
        "".join(texts_in(json.loads(body)["blocks"][0])) for _, body in web.posts
    ]


def ask(saver, hook, **proposal):
    def propose(state):
        return {"name": "refund", "args": {"amount": 40}} | proposal

    graph = refund_graph(Bank().refund, {"policy": ApprovalPolicy(expires_in=3600)}, propose)
    runner = Runner(graph.compile(saver), name="shop", on_request=hook, clock=Clock())
    return runner, runner.start({}, thread_id="t", by="ana", tenant="acme").pending[0]


def failure_of(call):
    with pytest.raises(Exception) as raised:  # noqa: PT011
        call()
    return raised.value, "".join(traceback.format_exception(raised.value)) + repr(raised.value)


def test_a_message_says_what_is_asked_and_links_to_it(memory, channel):
    sender, arrived = channel
    _, pending = ask(memory, sender, description="Rückgabe, it broke", risk="low")
    (text,) = arrived()
    for part in (
        "Approval needed: refund",
        "amount: 40",
        "Rückgabe, it broke",
        'risk: "low"',
        "Asked by: ana",
        "Tenant: acme",
        "Expires: 2027-01-15 09:00:00 UTC",
        f"https://shop.example/agent/review#{pending.id}",
    ):
        assert part in text


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("Which colour?", "Which colour?"),
        ([1, None], "[1, null]"),
        ({"question": "Why?"}, 'question: "Why?"'),
        ({"action_requests": [{"name": "pay", "args": {"to": "bo"}}]}, 'to: "bo"'),
        ([{"action_request": {"action": "end_lease", "args": {"flat": 3}}}], "flat: 3"),
        ({"name": "connect", "args": {"password": "hunter2"}}, 'password: "***"'),
        ({"note": "key is\nsk-abcdefghijkl"}, 'note: "key is\\n***"'),
        ({"body": '{"password": "hunter2"}'}, '\\"password\\": ***'),
        ([{"memo": "token: '", "amount": 99, "z": "'"}], '"amount": 99'),
        ({"type": "escalation", "question": "Refund 500?"}, "Refund 500?"),
        ([{"action_request": {"action": "a", "args": {}}, "description": "It leaks"}], "It leaks"),
    ],
)
def test_any_interrupt_is_put_in_words(memory, channel, value, shown):
    sender, arrived = channel
    Runner(chain(asking(value)).compile(memory), on_request=sender).start({})
    assert shown in arrived()[0]


def test_escalations_and_alerts_are_put_in_words(memory, channel):
    sender, arrived = channel
    for options in ({}, {"pause": False, "notify": sender}):
        node = make_escalation(reason="Out of stock", summary="Order 7", **options)
        graph = side_by_side(RecoveryState, escalate=node).compile(memory)
        Runner(graph, on_request=sender).start({}, tenant="acme")
    support = build_support_system(checkpointer=memory, on_escalation=sender)
    Runner(support).start({"message": "I want to talk to a human"})
    with pytest.raises(ZeroDivisionError):
        Runner(side_by_side(a=lambda _: 1 / 0).compile(memory), name="b").start({}, tenant="acme")
    Monitor(memory, tenant="acme", on_alert=sender).check()

    paused, handed_over, chat, alert = arrived()
    for text in (paused, handed_over):
        assert all(part in text for part in ("Reason: Out of stock", "Order 7", "Tenant: acme"))
    assert ("/review#" in paused, "/review#" in handed_over) == (True, False)
    assert "The customer asked for a person." in chat
    assert all(part in alert for part in ("Critical alert: b", "100.0% of the", "Tenant: acme"))


def test_a_long_text_does_not_push_out_the_arguments(memory, channel):
    sender, arrived = channel
    args = {"note": "n" * 100_000, "amount": 40} | {f"k{n}": n for n in range(2000)}
    ask(memory, sender, args=args, description="d" * 100_000, more="m" * 100_000)
    (text,) = arrived()
    assert all(part in text for part in ("amount: 40", "nnn…", "ddd…", "more lines", "/review#"))
    assert len(text) < 10_000


def test_in_slack_no_text_becomes_a_mention_or_a_link(memory, web):
    hostile = {"name": HOSTILE, "args": {HOSTILE: HOSTILE}, "description": HOSTILE * 500}
    ask(memory, Slack(web.url, base_url=BASE), **hostile)
    posted = json.loads(web.posts[0][1])
    (block,) = posted["blocks"]
    Block.parse(block).validate_json()
    leaves = [leaf for part in block["elements"] for leaf in part["elements"]]
    assert (posted["text"], block["type"]) == ("Approval needed", "rich_text")
    assert [leaf["url"][:27] for leaf in leaves if leaf["type"] != "text"] == [BASE]
    assert all(0 < len(leaf["text"]) <= 3000 for leaf in leaves)
    assert "<!channel>" in "".join(texts_in(block))


@pytest.mark.parametrize("name", [HOSTILE, "=?utf-8?q?x=0ABcc:_a@evil.example?="])
def test_in_a_mail_no_text_becomes_a_header_or_a_line_of_ours(memory, smtp, name):
    _, pending = ask(memory, mailer(smtp, base_url=BASE), name=name, description=HOSTILE)
    (mail,) = smtp.mails
    assert (mail["Subject"], mail["Bcc"]) == ("Approval needed", None)
    assert (smtp.envelopes[0].rcpt_tos, mail.get_content_type()) == (
        ["ops@shop.example"],
        "text/plain",
    )
    links = [line for line in mail.get_content().splitlines() if line.startswith("Open")]
    assert links == [f"Open the request: {BASE}review#{pending.id}"]


def test_a_plain_webhook_posts_the_bytes_that_it_always_did(memory, web):
    _, pending = ask(memory, Webhook(web.url), description="Rückgabe")
    ((headers, body),) = web.posts
    assert body == httpx.Request("POST", web.url, json=to_jsonable_python(pending)).content
    assert headers["Content-Type"] == "application/json"
    assert not {"webhook-id", "Idempotency-Key"} & headers.keys()


def test_a_number_that_json_lacks_is_posted_as_text(memory, web):
    Runner(chain(asking([float("nan")])).compile(memory), on_request=Webhook(web.url)).start({})
    assert json.loads(web.posts[0][1])["value"] == ["NaN"]


def test_a_signed_request_verifies_and_keeps_its_id_when_retried(memory, web):
    web.replies.append((503, "", {}))
    runner, pending = ask(memory, Webhook(web.url, secret=SECRET, base_url=BASE), description="ü")
    runner.sweep()
    assert [headers["webhook-id"] for headers, _ in web.posts] == [pending.id] * 2
    for headers, body in web.posts:
        posted = standardwebhooks.Webhook(SECRET).verify(body, headers)
        assert posted == to_jsonable_python(pending) | {"link": f"{BASE}review#{pending.id}"}


def test_other_data_takes_its_id_from_the_idempotency_key(web):
    hook = Webhook(web.url, secret=SECRET)
    for key in (None, None, "a.b", "a.b"):
        hook({"id": "order-7"}, key)
    first, second, third, fourth = (headers["webhook-id"] for headers, _ in web.posts)
    assert first != second
    assert third == fourth
    assert "." not in third


@pytest.mark.parametrize("kind", [Slack, partial(Webhook, secret=SECRET)])
@pytest.mark.parametrize(
    ("reply", "passes"),
    [
        ((500, "/services/T0/B0/hush-hush broke", {}), True),
        ((429, "rate_limited", {"Retry-After": 3}), True),
        ((404, "no_service", {}), False),
        ((302, "", {"Location": "/welcome"}), False),
        (HANG, True),
    ],
)
def test_a_failed_post_raises_and_shows_no_secret(web, caplog, kind, reply, passes):
    caplog.set_level(logging.DEBUG)
    web.replies.append(reply)
    sender = kind(web.url, timeout=0.2 if reply is HANG else 10)
    error, shown = failure_of(lambda: sender("Hello"))
    assert (is_transient(error), len(web.posts)) == (passes, 1)
    assert not any(part in shown + caplog.text + repr(sender) for part in ("hush-", SECRET[6:]))


# aiosmtpd sets an attribute of its own that it has deprecated.
@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize("tls", ["starttls", "implicit"])
def test_mail_needs_a_trusted_certificate_and_hides_the_password(tmp_path, monkeypatch, tls):
    certificate, right, wrong = make_certificate(tmp_path, "mail"), "sesame", "barley"
    with mail_inbox(tls, certificate, right) as smtp:
        send, mistyped = (mailer(smtp, tls=tls, username="u", password=p) for p in (right, wrong))
        with pytest.raises(ssl.SSLCertVerificationError):
            send("Hello")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
        error, shown = failure_of(lambda: mistyped("Hello"))
        send("Hello")
    assert str(error) == "The mail server refused the login with SMTP 535."
    assert wrong not in shown + repr(mistyped)
    assert len(smtp.mails) == 1


def test_mail_is_not_sent_in_the_clear_unless_asked(smtp):
    with pytest.raises(ConfigurationError, match="offers no STARTTLS"):
        mailer(smtp, tls="starttls")("Hello")
    assert smtp.mails == []


def test_a_mail_is_retried_but_not_for_one_bad_recipient(memory, smtp, caplog):
    smtp.replies.append("451 Try later")
    runner, pending = ask(
        memory, send := mailer(smtp, to=["gone@shop.example", "ops@shop.example"])
    )
    runner.sweep()
    runner.sweep()
    assert [envelope.rcpt_tos for envelope in smtp.envelopes] == [["ops@shop.example"]]
    assert "refused the message with SMTP 451" in caplog.text
    assert "refused the recipient gone@shop.example with SMTP 550" in caplog.text
    send(pending)
    assert smtp.mails[0]["Message-ID"] == smtp.mails[1]["Message-ID"]
    with pytest.raises(AgentKitError, match="refused the recipients with SMTP 550"):
        mailer(smtp, to="gone@shop.example")("Hello")


def test_a_silent_mail_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        send = Email("127.0.0.1", port=port, sender="a@b.example", to="c@b.example", timeout=0.1)
        error, _ = failure_of(lambda: send("Hello"))
    assert is_transient(error)
    assert "did not answer in time" in str(error)


MAIL = partial(Email, host="127.0.0.1", sender="a@b.example", to="c@b.example")
URL = "http://127.0.0.1/hush"


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (partial(Slack, "127.0.0.1/services/hush"), "must look like"),
        (partial(Slack, f"{URL}\n"), "line break"),
        (partial(Slack, None), "must look like"),
        (partial(Slack, URL, base_url="shop.example"), "base_url must look like"),
        (partial(Slack, URL, base_url="https://u:hush@shop.example"), "no login"),
        (partial(Webhook, "127.0.0.1/hush"), "must look like"),
        (partial(Webhook, URL, secret=""), "at least 24 bytes"),
        (partial(Webhook, URL, secret="hush, this is my long and secret password!"), "base64"),
        (partial(MAIL, host="smtp://u:hush@127.0.0.1"), "name alone"),
        (partial(MAIL, to="c@b.example\nBcc: d@b.example"), "one address"),
        (partial(MAIL, to="c@b.example, d@b.example"), "as a list"),
        (partial(MAIL, to=[]), "one address"),
        (partial(MAIL, sender="agent"), "one address"),
        (partial(MAIL, tls=True), "'starttls', 'implicit' or 'off'"),
        (partial(MAIL, password="hush"), "both username and password"),
        (partial(MAIL, username="u", password="hushé"), "only in ASCII"),
        (partial(MAIL, username="u", password="hush", tls="off"), "in the clear"),
    ],
)
def test_a_bad_setting_is_refused_without_being_shown(make, said):
    error, shown = failure_of(make)
    assert isinstance(error, ConfigurationError)
    assert said in str(error)
    assert "hush" not in shown


def test_only_slack_and_a_signature_need_the_extra(monkeypatch, web):
    for package in ("slack_sdk.webhook", "standardwebhooks"):
        monkeypatch.setitem(sys.modules, package, None)
    for make in (Slack, partial(Webhook, secret=SECRET)):
        with pytest.raises(MissingExtraError, match="'notify' extra"):
            make(web.url)
    Webhook(web.url)("Hello")
    assert len(web.posts) == 1


def test_a_takeover_says_why_and_who_may_take_it(channel, memory):
    sender, texts = channel
    request = call_a_person(desk(memory, on_request=sender, roles=["support"]), "t", "Hello?")
    (text,) = texts()
    for part in ("A conversation needs a person", f"Reason: {REASON}", "May answer: support"):
        assert part in text
    assert ("Order 7 is late." in text, f"review#{request.id}" in text) == (True, True)
    assert "is_silent" not in text
