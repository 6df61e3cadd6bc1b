"""Each approval says what came of it, and what is owed or in doubt needs attention."""

import json
import time

import pytest
from langgraph.graph import END, START, StateGraph

from agentkit import (
    ActionMiddleware,
    ApprovalPolicy,
    DemoShop,
    Runner,
    SupportChat,
    build_support_system,
    make_action,
    make_approval,
    make_undo,
    make_wait,
)
from tests.support.agents import agent_of, refund_tool, refunds, say
from tests.support.graphs import Bank, Refund, chain, propose_refund, refund_graph
from tests.support.review import Inbox


def approved(runner, thread_id="t", amount=40, **options):
    (request,) = runner.start({"amount": amount}, thread_id=thread_id).pending
    runner.resume(request.id, "approve", by="lead", **options)
    return request.id


def failing(runner, error=ValueError, **options):
    with pytest.raises(error):
        approved(runner, **options)
    return Inbox(runner).rows("decided")[0]["id"]


def gate(on_approve, **options):
    return make_approval(propose_refund, on_approve=on_approve, **options)


def test_carried_out_rejected_expired_withdrawn_and_already_done(saver):
    now = [time.time()]
    policy = {"policy": ApprovalPolicy(expires_in=30)}
    graph = refund_graph(Bank().refund, policy, key=lambda args: args["amount"])
    inbox = Inbox(runner := Runner(graph.compile(saver), clock=lambda: now[0]))
    paid = approved(runner, "paid")
    approved(runner, "again")
    (rejected,), _, _ = (runner.start({"amount": 1}, thread_id=t).pending for t in "rxw")
    runner.resume(rejected.id, {"type": "reject", "message": "No receipt"}, by="clerk")
    runner.cancel("w")
    now[0] += 31
    assert inbox.standings("decided") == {
        "paid": "Carried out",
        "again": "Already done",
        "r": "Not carried out",
        "w": "Withdrawn",
        "x": "Expired",
    }
    assert (inbox.rows("waiting"), inbox.rows("attention")) == ([], [])
    assert inbox.item(paid)["result"] == {"receipt": 1}
    decision = inbox.item(rejected.id)["decision"]
    assert [decision[key] for key in ("label", "by", "note")] == [
        "Rejected",
        ["clerk"],
        "No receipt",
    ]
    now[0] += 60
    assert inbox.standings("attention") == {"x": "Stalled"}
    runner.sweep()
    assert inbox.rows("attention") == []


def test_a_failed_call_needs_attention_until_a_retry_pays(saver):
    runner = Runner(refund_graph(Bank(ValueError("Closed")).refund, idempotent=True).compile(saver))
    request, inbox = failing(runner), Inbox(runner)
    assert [row["id"] for row in inbox.rows("attention")] == [request]
    item = inbox.item(request)
    assert (item["standing"]["text"], item["can_recover"]) == ("ValueError: Closed.", True)
    runner.recover("t")
    assert (inbox.rows("attention"), inbox.standings("decided")) == ([], {"t": "Carried out"})


@pytest.mark.parametrize(
    ("answer", "label"), [("done", "Carried out"), ("retry", "Carried out"), ("abort", "Given up")]
)
def test_a_doubt_stands_for_its_approval_until_it_is_answered(saver, answer, label):
    inbox = Inbox(runner := Runner(refund_graph(Bank(TimeoutError()).refund).compile(saver)))
    request = approved(runner)
    (doubt,) = inbox.rows("attention")
    item = inbox.item(request)
    assert (item["standing"]["label"], item["follow_up"]) == ("Outcome unknown", doubt["id"])
    assert (inbox.rows("waiting"), inbox.dismiss(doubt["id"]).status_code) == ([], 409)
    runner.resume(doubt["id"], answer)
    assert (inbox.item(request)["standing"]["label"], inbox.rows("attention")) == (label, [])


def test_a_refusal_that_the_graph_swallows_stays_until_it_is_marked_as_handled(saver):
    policy = ApprovalPolicy(roles="finance")
    chat = SupportChat(runner := Runner(build_support_system(checkpointer=saver, policy=policy)))
    request = chat.send("t", "Please refund ORD-1002").approval.id
    DemoShop(saver).refund("ORD-1002", amount=1, idempotency_key="elsewhere")
    runner.resume(request, "approve", by="lead", roles=["finance"])
    chat.send("t", "How do I track my order?")
    inbox = Inbox(runner, roles="finance")
    assert inbox.standings("attention") == {"t": "Call failed"}
    assert not inbox.item(request)["can_recover"]
    assert Inbox(runner, "clerk").dismiss(request).status_code == 403
    assert inbox.dismiss(request, " ").status_code == 422
    assert "lead marked it as handled: Paid by hand" in inbox.dismiss(request).text
    assert (inbox.rows("attention"), inbox.dismiss(request).status_code) == ([], 409)
    assert (runner.audit("t")[-1].event, runner.get("t").status) == ("dismissed", "done")


def test_giving_up_a_failed_run_cancels_it(saver):
    bank = Bank(ValueError("Closed"))
    runner = Runner(refund_graph(bank.refund, idempotent=True).compile(saver))
    request, inbox = failing(runner), Inbox(runner)
    assert inbox.dismiss(request).json()["standing"]["label"] == "Marked as handled"
    assert (runner.recover("t").status, len(bank.paid)) == ("cancelled", 1)
    assert inbox.rows("attention") == []


def test_a_thread_that_fails_with_no_request_needs_attention(saver):
    def look_up(state):
        raise ValueError("password=hunter2hunter2 was refused")

    inbox = Inbox(runner := Runner(chain(look_up).compile(saver)))
    with pytest.raises(ValueError, match="refused"):
        runner.start({}, thread_id="a/b?c")
    (row,) = inbox.rows("attention", q="REFUSED")
    assert (row["id"], "hunter2" in json.dumps(row)) == ("thread:a/b?c", False)
    assert inbox.dismiss(row["id"]).json()["standing"]["label"] == "Run cancelled"


@pytest.mark.parametrize(("action", "label"), [("refund", "Not carried out"), ("other", None)])
def test_an_approval_is_owed_only_if_the_graph_has_its_action(memory, action, label):
    builder = StateGraph(Refund).add_node("gate", gate(END)).add_edge(START, "gate")
    builder.add_node("pay", make_action(Bank().refund, name=action))
    approved(runner := Runner(builder.compile(memory)))
    assert Inbox(runner).standings("attention").get("t") == label


def test_an_approval_is_not_overdue_while_its_run_waits_or_is_queued(saver):
    builder = StateGraph(Refund).add_node("gate", gate("wait")).add_edge(START, "gate")
    builder.add_node("wait", make_wait("packed", on_event="pay"))
    builder.add_node("pay", make_action(Bank().refund))
    inbox = Inbox(runner := Runner(builder.compile(saver)))
    approved(runner, defer=True)
    assert (inbox.standings("decided"), inbox.rows("attention")) == ({"t": "Being carried out"}, [])
    runner.sweep()
    assert (inbox.standings("decided"), inbox.rows("attention")) == (
        {"t": "Not carried out yet"},
        [],
    )
    runner.cancel("t")
    assert inbox.standings("attention") == {"t": "Not carried out"}


def test_a_second_sign_off_takes_the_place_of_the_first_and_an_undo_shows(saver):
    builder = StateGraph(Refund).add_node("one", gate("two")).add_node("two", gate("pay"))
    builder.add_node("pay", make_action(Bank().refund, undo=lambda: None, on_done="undo"))
    builder.add_node("undo", make_undo()).add_edge(START, "one")
    inbox = Inbox(runner := Runner(builder.compile(saver)))
    approved(runner)
    runner.resume(runner.inbox()[0].id, "approve")
    labels = [row["standing"]["label"] for row in inbox.rows("decided")]
    assert (labels, inbox.rows("attention")) == (["Undone", "Replaced"], [])


def test_each_call_of_an_action_tool_has_its_own_outcome(saver):
    def refund(amount, idempotency_key):
        if amount == 2:
            raise TimeoutError
        return "paid"

    bank = Bank()
    bank.refund = refund
    middleware = ActionMiddleware({"refund": {}})
    runner = Runner(
        agent_of([refunds(1, 2), "Done."], [refund_tool(bank)], middleware, saver=saver)
    )
    for request in runner.start(say(), thread_id="t").pending:
        runner.resume(request.id, "approve")
    labels = {row["gist"]: row["standing"]["label"] for row in Inbox(runner).rows("decided")}
    assert labels == {"amount: 1": "Carried out", "amount: 2": "Outcome unknown"}
