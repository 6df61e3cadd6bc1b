"""Events and sleeping threads over HTTP."""

import time

import pytest
from langgraph.graph import MessagesState
from playwright.sync_api import expect

from agentkit import InputError, Runner, SupportChat, make_wait
from tests.serve.test_ag_ui import front_end  # noqa: F401
from tests.serve.test_pages import page  # noqa: F401
from tests.support.graphs import Clock, refund_graph, side_by_side
from tests.support.parcels import DAY, ESCALATING, parcel_graph
from tests.support.servers import wait_until


def signal(client, payload=None, key=None, thread_id="t", **more):
    body = {"event": "packed", "payload": {"boxes": 2} if payload is None else payload, **more}
    headers = {"Idempotency-Key": key} if key else {}
    return client.post(f"/threads/{thread_id}/signal", json=body, headers=headers)


@pytest.fixture
def runner(memory):
    return Runner(parcel_graph().compile(memory))


def test_replies_show_the_wait_and_an_event_ends_it(host, runner):
    lead = host(runner)()
    with lead.following("/runs/stream", {"input": {}, "thread_id": "t"}) as events:
        *_, end = events
    (wait,) = end["waits"]
    assert (end["status"], end["pending"], wait["event"]) == ("waiting", [], "packed")
    assert lead.get("/threads/t/history").json()["waits"] == [wait]
    assert lead.get("/threads/t/trace").json()[-1]["waits_for"] == wait
    assert (lead.get("/inbox").json(), lead.start({}).status_code) == ([], 409)

    assert signal(lead).json() == {
        "thread_id": "t",
        "status": "done",
        "pending": [],
        "waits": [],
        "takeover": None,
    }
    with lead.following("/threads/t/events", params={"after": end["id"]}) as events:
        seen = [each.get("node") or each["type"] for each in events]
    assert seen == ["start", "packing", "ship", "end"]
    assert [each.by for each in runner.audit("t") if each.event == "signalled"] == ["lead"]


def test_an_early_event_counts_once_even_after_its_reply_is_forgotten(host, memory):
    (clock := Clock()).now = time.time()  # A reply is kept by the database's clock.
    lead = host(runner := Runner(parcel_graph().compile(memory), clock=clock))()
    assert [signal(lead, key="k").json()["status"] for _ in "12"] == ["not_begun"] * 2
    assert signal(lead, {"boxes": 3}, key="k").status_code == 422
    assert lead.start({}).json()["status"] == "done"
    assert lead.start({}).json()["status"] == "waiting"
    clock.now += 2 * DAY
    runner.sweep()
    assert signal(lead, key="k").json()["status"] == "waiting"


def test_only_a_reviewer_of_the_tenant_reaches_the_thread(host, runner):
    client = host(runner, to_input=lambda sent, caller: {})
    south, customer = client("lead@south"), client("customer@north")
    assert signal(south).json()["status"] == "not_begun"
    assert customer.start({}).json()["waits"][0]["event"] == "packed"
    assert (signal(customer).status_code, signal(south).status_code) == (403, 404)
    assert signal(client("lead@north")).json()["status"] == "done"


def test_a_bad_event_is_refused_and_leaves_its_key_unused(host, runner):
    (lead := host(runner)()).start({})
    bad = [{"payload": {}}, {"event": ""}, {"event": 7}, {"by": "x"}, {"thread_id": "a%00b"}]
    assert [signal(lead, key="k", **each).status_code for each in bad] == [422] * len(bad)
    assert signal(lead, key="k").json()["status"] == "done"


def test_a_failure_after_the_event_does_not_read_as_a_refusal(host, memory):
    def ship(state):
        raise InputError("No such courier")

    (lead := host(Runner(parcel_graph(ship).compile(memory)))()).start({})
    assert signal(lead).status_code == 500
    assert lead.get("/threads/t/history").json()["status"] == "failed"


def test_the_servers_sweep_applies_the_timeout(host, memory):
    clock = Clock()
    (lead := host(Runner(parcel_graph().compile(memory), clock=clock))()).start({"amount": 13})
    clock.now += 4 * DAY
    wait_until(lambda: lead.get("/threads/t/history").json()["status"] == "waiting")
    (request,) = lead.get("/inbox").json()
    assert request["kind"] == "undo_failed"
    assert lead.answer(request, {"type": "abort"}).json()["status"] == "failed"


def test_ag_ui_says_that_the_thread_sleeps_and_that_an_undo_was_given_up(front_end, memory):  # noqa: F811
    clock = Clock()
    runner = Runner(parcel_graph().compile(memory), clock=clock)
    run = front_end(runner, to_input=lambda sent, caller: {"amount": 13})
    asleep = run(say="Send it.")
    *_, custom, finished = asleep["events"]
    assert (custom["name"], custom["value"][0]["event"]) == ("agentkit.sleeping", "packed")
    assert finished["result"] == {"status": "waiting", "waits": custom["value"]}
    assert asleep["interrupts"] == []
    clock.now += 4 * DAY
    wait_until(lambda: runner.get("t").status == "waiting")
    runner.resume(runner.inbox()[0].id, "abort")
    assert "gave up on undo charge" in run()["events"][-1]["message"]


def test_a_chat_that_sleeps_is_not_done(memory):
    graph = side_by_side(MessagesState, nap=make_wait(timeout=DAY)).compile(memory)
    (runner := Runner(graph)).start({"messages": []}, thread_id="t")
    assert SupportChat(runner).get("t").status == "waiting"


def test_the_page_shows_an_escalation_and_a_failed_undo(site, page, memory):  # noqa: F811
    clock, graph = Clock(), refund_graph(print, {"policy": ESCALATING}).compile(memory, name="a")
    parcels = parcel_graph().compile(memory, name="b")
    for runner in (Runner(graph, clock=clock), Runner(parcels, clock=clock)):
        runner.start({"amount": 13})
        clock.now += 4 * DAY
        runner.sweep()
    page.goto(site(graph).url)
    page.get_by_role("link", name="Escalated").click()
    expect(page.locator("#standing")).to_contain_text("The role manager may answer too")
    page.goto(f"{site(parcels).url}/review?view=attention")
    page.get_by_role("link", name="Undo failed").click()
    expect(page.get_by_role("article")).to_contain_text("The call to undo charge failed")
    page.get_by_text("Timings").click()
    expect(page.locator(".timeline")).to_contain_text("wait for packed until")
    page.get_by_label("Done").check()
    page.get_by_role("button", name="Send answer").click()
    expect(page.locator("#standing")).to_contain_text("recorded as done")
