"""Each approval says what came of it, and what is owed or in doubt needs attention."""

import json
import time

import pytest
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command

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
from tests.blocks.test_undo import saga
from tests.support.agents import agent_of, refund_tool, refunds, say
from tests.support.graphs import Bank, Refund, chain, propose_refund, refund_graph
from tests.support.review import Inbox
from tests.support.shop import Shop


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
    assert [row["id"] for row in inbox.rows("attention", q="CLOSED")] == [request]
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
    assert inbox.standings("attention") == {"t": "Refused"}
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


def test_two_sign_offs_of_one_call_share_its_outcome(saver):
    builder = StateGraph(Refund).add_node("one", gate("two")).add_node("two", gate("pay"))
    builder.add_node("pay", make_action(Bank().refund, undo=lambda: None, on_done="undo"))
    builder.add_node("undo", make_undo()).add_edge(START, "one")
    inbox = Inbox(runner := Runner(builder.compile(saver)))
    approved(runner)
    runner.resume(runner.inbox()[0].id, "approve")
    labels = [row["standing"]["label"] for row in inbox.rows("decided")]
    assert (labels, inbox.rows("attention")) == (["Undone", "Undone"], [])


@pytest.mark.parametrize(("amount", "label"), [(40, "Call failed"), (5, "Replaced")])
def test_an_approval_follows_a_later_gate_only_for_the_same_call(saver, amount, label):
    proposal = {"name": "refund", "args": {"amount": amount}}
    by_policy = make_approval(lambda _: proposal, on_approve="pay", when=lambda _: False)
    builder = StateGraph(Refund).add_node("one", gate("two")).add_node("two", by_policy)
    builder.add_node("pay", make_action(Bank(ValueError()).refund)).add_edge(START, "one")
    failing(runner := Runner(builder.compile(saver)))
    assert Inbox(runner).standings("decided") == {"t": label}


def test_what_is_marked_as_handled_is_not_paid_by_a_later_retry(saver):
    now, bank = [time.time()], Bank(ValueError("Closed"))
    builder = StateGraph(Refund).add_node("gate", gate("pay")).add_edge(START, "gate")
    pay = make_action(bank.refund, idempotent=True)
    builder.add_node("pay", pay, error_handler=lambda state: Command(goto="rest"))
    builder.add_node("rest", make_wait(None, timeout=3600, on_timeout="pay"))
    inbox = Inbox(runner := Runner(builder.compile(saver), clock=lambda: now[0]))
    request = approved(runner)
    assert (runner.get("t").status, inbox.item(request)["may_still_run"]) == ("waiting", True)
    inbox.dismiss(request).raise_for_status()
    now[0] += 7200
    assert (runner.sweep(), len(bank.paid)) == ([], 1)


def test_a_doubt_that_nobody_approved_outlasts_its_question(saver):
    graph = refund_graph(Bank(TimeoutError()).refund, {"when": lambda _: False})
    inbox = Inbox(runner := Runner(graph.compile(saver)))
    (question,) = runner.start({"amount": 40}, thread_id="t").pending
    assert [row["id"] for row in inbox.rows("attention")] == [question.id]
    runner.start({"amount": 5}, thread_id="t", supersede=True)
    assert inbox.standings("attention") == {"t": "Outcome unknown"}
    assert [each["args"] for each in inbox.item("thread:t")["doubts"]] == [{"amount": 40}]
    inbox.dismiss("thread:t").raise_for_status()
    assert inbox.rows("attention") == []


def test_an_undo_that_was_given_up_needs_attention(saver):
    (shop := Shop()).before["unpay"] = [ValueError("too late")]
    inbox = Inbox(runner := Runner(saga(pay=shop.action("pay")).compile(saver)))
    runner.resume(runner.start({"order": "A"}, thread_id="t").pending[0].id, "abort")
    runner.cancel("t")
    assert inbox.standings("attention") == {"t": "Outcome unknown"}


def test_the_approval_that_paid_says_so_though_another_thread_found_it_out(saver):
    graph = refund_graph(Bank(TimeoutError()).refund, key=lambda _: "order")
    inbox = Inbox(runner := Runner(graph.compile(saver)))
    approved(runner, "a")
    runner.cancel("a")
    approved(runner, "b", 900)
    runner.resume(runner.inbox()[0].id, "done")
    standings = inbox.standings("decided", verdict="approved")
    assert standings == {"a": "Carried out", "b": "Another call counted"}
    assert inbox.rows("attention") == []


def test_work_that_no_worker_takes_up_comes_to_need_attention(saver):
    now = [time.time()]
    inbox = Inbox(
        runner := Runner(refund_graph(Bank().refund).compile(saver), clock=lambda: now[0])
    )
    request = approved(runner, defer=True)
    now[0] += 601
    assert inbox.standings("attention") == {"t": "Not carried out"}
    assert inbox.item(request)["can_recover"]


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
