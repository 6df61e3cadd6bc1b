"""Reminders, escalations and failed undos, as they arrive."""

import json

import standardwebhooks

from agentkit import ApprovalPolicy, Runner, Webhook
from tests.notify.test_senders import SECRET, channel, mailer  # noqa: F401
from tests.support.graphs import Clock, refund_graph
from tests.support.parcels import DAY, ESCALATING, parcel_graph


def leave_unanswered(saver, hook, policy=ESCALATING):
    """For two days, on a clock that is ahead of this machine's."""
    (clock := Clock()).now *= 2
    graph = refund_graph(print, {"policy": policy}).compile(saver)
    runner = Runner(graph, on_request=hook, clock=clock)
    (request,) = runner.start({"amount": 40}).pending
    for seconds in (3 * 3600, 0, 2 * DAY, 0):
        clock.now += seconds
        runner.sweep()
    return request


def test_a_notice_says_what_it_is_how_long_it_has_waited_and_who_may_answer(channel, memory):  # noqa: F811
    sender, received = channel
    leave_unanswered(memory, sender)
    first, reminder, escalation = (text.splitlines() for text in received())
    assert first[0] == "Approval needed: refund"
    assert reminder[0] == "[Reminder] Approval needed: refund"
    assert {"Unanswered for: 3 hours", "May answer: finance"} <= {*reminder}
    assert escalation[0] == "[Escalated] Approval needed: refund"
    assert {"Unanswered for: 2 days", "May answer: finance or manager"} <= {*escalation}


def test_a_late_reminder_gives_the_real_age(smtp, memory):
    (clock := Clock()).now = 0.0
    graph = refund_graph(print, {"policy": ApprovalPolicy(remind_after=60)}).compile(memory)
    (runner := Runner(graph, on_request=mailer(smtp), clock=clock)).start({"amount": 40})
    clock.now = 61.0
    runner.sweep()
    assert " days\nMay answer: any reviewer" in smtp.mails[1].get_content().replace("\r", "")


def test_each_notice_has_its_own_webhook_id_which_a_retry_keeps(web, memory):
    web.replies += [(200, "ok", {}), (503, "", {})]
    request = leave_unanswered(memory, Webhook(web.url, secret=SECRET))
    ids = [headers["webhook-id"].removeprefix(request.id) for headers, _ in web.posts]
    assert ids == ["", "-reminder", "-reminder", "-escalation"]
    headers, body = web.posts[-1]
    last = standardwebhooks.Webhook(SECRET).verify(body, headers)
    assert (last["id"], last["notice"]) == (request.id, "escalation")
    assert (last["waited_seconds"], last["may_answer"]) == (2 * DAY, ["finance", "manager"])
    assert json.loads(web.posts[0][1])["notice"] is None


def test_each_notice_is_a_mail_of_its_own_in_reply_to_the_first(smtp, memory):
    leave_unanswered(memory, mailer(smtp))
    ids = [mail["Message-ID"] for mail in smtp.mails]
    assert len({*ids}) == 3
    assert [mail["In-Reply-To"] for mail in smtp.mails] == [None, ids[0], ids[0]]


def test_a_wait_tells_nobody_and_a_failed_undo_says_what_to_do(channel, memory):  # noqa: F811
    (sender, received), clock = channel, Clock()
    runner = Runner(parcel_graph().compile(memory), on_request=sender, clock=clock)
    runner.start({"amount": 13})
    clock.now += 4 * DAY
    runner.sweep()
    (text,) = received()
    assert text.splitlines()[0] == "Undo failed: charge"
    assert all(part in text for part in ("The card is closed", "retry to call", "amount: 13"))
