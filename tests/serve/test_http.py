import time

import jwt
import pytest

from agentkit import ApprovalPolicy, ConfigurationError, DemoShop, build_support_system
from agentkit.serve import Limits, Reviewer
from tests.support.graphs import asking, at_once, chain
from tests.support.servers import wait_until

REFUND = "I want a refund for ORD-1002"
LEAD, CLERK = "lead-token-0123456789", "clerk-token-0123456789"
SECRET = "s" * 32


def say(client, message, thread="t", **more):
    return client.post("/chat", json={"thread_id": thread, "message": message, **more})


def decide(client, approved=True, **more):
    return client.post("/chat/resume", json={"thread_id": "t", "approved": approved, **more})


def signed(customer, seconds=60, secret=SECRET):
    return jwt.encode({"sub": customer, "exp": time.time() + seconds}, secret)


def test_the_four_messages_route_as_shown(site):
    client = site()()
    expected = {
        "How do I track my order?": ("done", "knowledge_agent"),
        "What is the status of ORD-1001?": ("done", "order_agent"),
        "asdkfj random gibberish": ("done", "escalation"),
        REFUND: ("awaiting_approval", "order_agent"),
    }
    replies = {message: say(client, message).json() for message in expected}
    assert {m: (each["status"], each["route"]) for m, each in replies.items()} == expected
    assert replies[REFUND]["approval"]["args"]["order_id"] == "ORD-1002"
    assert "human_approval -.-> carry_out" in client.get("/graph/diagram").text
    assert "/chat/resume" in client.get("/openapi.json").json()["paths"]


def test_racing_clicks_approve_once_and_the_rest_get_409(site, memory):
    client = site()()
    assert decide(client).status_code == 409
    say(client, REFUND)
    responses = at_once(*[lambda: decide(client)] * 6)
    assert sorted(each.status_code for each in responses) == [200, *[409] * 5]
    assert list(DemoShop(memory).refunds()) == ["ORD-1002"]
    events = [entry["event"] for entry in client.get("/threads/t/audit").json()]
    assert events.count("effect_done") == 1


def test_a_repeated_key_sends_a_message_once(site):
    client = site()()
    client.headers["Idempotency-Key"] = "k"
    assert say(client, REFUND).json() == say(client, REFUND).json()
    assert len(client.get("/threads/t/history").json()["messages"]) == 2


def test_the_evaluation_is_isolated(site, memory):
    client = site()()
    evaluation = client.get("/eval/run").json()
    assert evaluation["passed"] == evaluation["total"] == len(evaluation["results"]) >= 40
    assert (client.get("/inbox").json(), DemoShop(memory).refunds()) == ([], {})


def test_health_checks_the_database(site, memory):
    client = site()()
    assert client.get("/health").json() == {"status": "ok", "database": "ok"}
    memory.close()
    assert client.get("/health").status_code == 503
    assert say(client, "hi").json() == {"detail": "The database is not available. Try again."}


def test_with_tokens_only_a_named_reviewer_answers_a_named_request(site, reviewers, memory):
    graph = build_support_system(checkpointer=memory, policy=ApprovalPolicy(roles=["finance"]))
    client = site(graph, reviewers=reviewers)
    guest, lead = client(), client(LEAD)
    approval_id = say(guest, REFUND).json()["approval"]["id"]
    for stranger in (guest, client("wrong")):
        assert decide(stranger, approval_id=approval_id).status_code == 401
        assert stranger.post(f"/inbox/{approval_id}", json={"answer": "approve"}).status_code == 401
        for path in ("/inbox", "/threads/t/audit", "/eval/run", "/metrics"):
            assert stranger.get(path).status_code == 401
    assert decide(client(CLERK), approval_id=approval_id).status_code == 403
    assert decide(lead).status_code == 422
    assert decide(lead, approval_id=approval_id, by="other").json()["status"] == "done"
    audit = lead.get("/threads/t/audit").json()
    assert [entry["by"] for entry in audit if entry["event"] == "answered"] == ["lead"]


def test_a_guest_reaches_only_their_own_thread(site, reviewers):
    client = site(reviewers=reviewers)
    one, other = client(), client()
    say(one, REFUND)
    say(one, "hello")
    assert len(one.get("/threads/t/history").json()["messages"]) == 4
    for path in ("t/history", "t/trace", "t%23aside/history", "none/history"):
        assert other.get(f"/threads/{path}").status_code == 404
    assert say(other, "hello").status_code == 403
    assert say(other, "hello", "u", customer_id="cust-1").status_code == 403


def test_the_trace_and_the_diagram_are_empty_for_a_customer(site, reviewers):
    client = site(reviewers=reviewers)
    guest, lead = client(), client(LEAD)
    say(guest, REFUND)
    for path in ("/threads/t/trace", "/graph/diagram", "/chat/graph"):
        assert "order_agent" in lead.get(path).text
    assert guest.get("/threads/t/trace").json() == []
    assert guest.get("/graph/diagram").text == "graph TD;\n"
    assert guest.get("/chat/graph").status_code == 401


def test_a_customer_learns_who_has_the_chat_and_not_why(site, reviewers):
    client = site(reviewers=reviewers, customer_secret=SECRET)
    customer = client(signed("cust-1"))
    called = say(customer, "I want to talk to a person").json()
    assert called["takeover"] == {"person": None, "is_silent": True}
    client.runner.resume(client.runner.inbox()[0].id, {"type": "reply", "text": "Hi"}, by="Ana")
    history = customer.get("/threads/t/history").json()
    assert history["takeover"] == {"person": "Ana", "is_silent": True}
    assert history["messages"][-1]["name"] == "Ana"


def test_the_reason_for_a_rejection_reaches_the_customer(site):
    client = site()()
    say(client, REFUND)
    assert "It was used" in decide(client, False, reason="It was used.").json()["reply"]


def test_a_signed_in_customer_sees_their_orders_and_a_guest_none(site, reviewers):
    client = site(reviewers=reviewers, customer_secret=SECRET)
    assert say(client(signed("cust-1")), REFUND).json()["approval"]
    assert client(signed("cust-1")).get("/inbox").status_code == 403
    assert "can't find" in say(client(signed("cust-2")), REFUND, "u").json()["reply"]
    assert "sign in" in say(client(), REFUND, "v").json()["reply"]
    for token in (signed("cust-1", -100), signed("cust-1", secret="x" * 32)):
        assert say(client(token), "hi").status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "rebound.example"}, 403),
        ({"X-Forwarded-For": "192.0.2.1"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_other_sites_and_hosts_cannot_use_the_demo(site, headers, status):
    client = site()()
    response = client.post("/chat", json={"thread_id": "t", "message": REFUND}, headers=headers)
    assert (response.status_code, client.get("/inbox").json()) == (status, [])


def test_limits_on_size_and_rate(site):
    client = site(limits=Limits(messages_per_minute=3, requests_per_minute=12))()
    assert "2000 characters" in say(client, "a" * 2001, "long").json()["detail"]
    assert say(client, "a" * 300_000).status_code == 413
    chunks = (b" " * 100_000 for _ in range(3))
    json = {"Content-Type": "application/json"}
    assert client.post("/chat", content=chunks, headers=json).status_code == 413
    responses = [say(client, "hi") for _ in range(5)]
    assert [each.status_code for each in responses[:3] + responses[4:]] == [200, 200, 200, 429]
    assert int(responses[-1].headers["Retry-After"]) > 0
    assert say(client, "hi", "other").status_code == 200
    assert [client.get("/inbox").status_code for _ in range(8)][-1] == 429


@pytest.mark.parametrize(
    "body",
    [
        "{",
        "[]",
        "{}",
        '{"message": 1}',
        '{"message": "hi", "thread_id": "a b"}',
        '{"message": " "}',
    ],
)
def test_a_bad_body_gets_one_line(site, body):
    response = site()().post("/chat", content=body, headers={"Content-Type": "application/json"})
    assert (response.status_code, type(response.json()["detail"])) == (422, str)


def test_odd_characters_are_only_text(site):
    body = '{"message": "\\u202e \\u0000 \\u001b[2J hi"}'
    response = site()().post("/chat", content=body, headers={"Content-Type": "application/json"})
    assert response.json()["status"] == "done"


def test_any_graph_gets_the_inbox_and_its_errors_stay_inside(site, memory, caplog):
    async def fail(state):
        raise RuntimeError("at /srv/app, password=hunter2hunter2")

    client = site(chain(asking("How many?", int), fail).compile(checkpointer=memory))
    client.runner.start({"log": []}, thread_id="a/b")
    http = client()
    (request,) = http.get("/inbox").json()
    assert (request["value"], request["schema"]["type"]) == ("How many?", "integer")
    assert http.post(f"/inbox/{request['id']}", json={"answer": "x"}).status_code == 422
    failed = http.post(f"/inbox/{request['id']}", json={"answer": 3})
    assert (failed.status_code, "/srv" in failed.text) == (500, False)
    assert ("/srv/app" in caplog.text, "hunter2" in caplog.text) == (True, False)
    assert http.post(f"/inbox/{request['id']}", json={"answer": 3}).json()["outcome"] == "answered"
    assert http.get("/threads/a%2Fb/trace").json()[-1]["status"] == "failed"
    assert say(http, "hi").status_code == 404


def test_a_reviewer_cancels_a_thread_and_a_guest_cannot(site, reviewers, memory):
    client = site(chain(asking("Go?")).compile(checkpointer=memory), reviewers=reviewers)
    client.runner.start({}, thread_id="a/b")
    assert client().post("/threads/a/b/cancel", json={}).status_code == 401
    lead = client(reviewers[0].token.get_secret_value())
    assert lead.post("/threads/a/b/cancel", json={}).json()["status"] == "cancelled"
    assert (lead.get("/inbox").json(), client.runner.audit("a/b")[-1].by) == ([], "lead")
    assert lead.post("/threads/none/cancel", json={}).status_code == 404


def test_the_server_applies_expiries(site, memory):
    graph = build_support_system(checkpointer=memory, policy=ApprovalPolicy(expires_in=0.2))
    client = site(graph, sweep_seconds=0.05)()
    say(client, REFUND)
    assert wait_until(lambda: "in time" in client.get("/threads/t/history").json()["reply"])


def test_bad_settings_are_refused(site, reviewers):
    for options in ({"reviewers": []}, {"reviewers": reviewers * 2}, {"customer_secret": SECRET}):
        with pytest.raises(ConfigurationError):
            site(**options)
    for secret, address in ((None, "/sign-in"), (SECRET, "javascript:go()"), (SECRET, "shop.test")):
        with pytest.raises(ConfigurationError, match="sign-in address"):
            site(reviewers=reviewers, customer_secret=secret, sign_in_url=address)


@pytest.mark.parametrize("name", [" ", "two\nlines", "lead\x1b[0m"])
def test_a_reviewer_whom_the_audit_could_not_name_is_refused_at_once(name):
    with pytest.raises(ValueError, match="printable characters"):
        Reviewer(name=name, token="t" * 20)
