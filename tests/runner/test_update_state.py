"""`update_state` on a waiting thread: the work goes on, or a named error says what to do."""

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from agentkit import (
    ApprovalPolicy,
    GraphChangedError,
    NotPendingError,
    Runner,
    make_action,
    make_approval,
)
from tests.support.graphs import Bank, Refund, propose_refund, refund_graph

THREAD = {"configurable": {"thread_id": "t"}}


@pytest.fixture
def bank():
    return Bank()


def waiting(builder, saver, **options):
    runner = Runner(builder.compile(saver, **options))
    return runner, runner.start({"amount": 40}, thread_id="t").pending[0]


def test_a_request_and_its_votes_outlast_a_change_that_it_does_not_concern(saver, bank):
    policy = ApprovalPolicy(approvers=2)
    runner, request = waiting(refund_graph(bank.refund, {"policy": policy}), saver)
    runner.resume(request.id, "approve", by="manager")

    runner.graph.update_state(THREAD, {"order": "A"})

    assert [each.id for each in runner.get("t").pending] == [request.id]
    run = runner.resume(request.id, "approve", by="director")
    assert (run.status, run.values["order"], bank.paid) == ("done", "A", [40])


def test_an_answer_never_counts_for_an_amount_that_was_changed_since(saver, bank):
    runner, request = waiting(refund_graph(bank.refund), saver)
    runner.graph.update_state(THREAD, {"amount": 900})

    with pytest.raises(NotPendingError, match="superseded"):
        runner.resume(request.id, "approve")

    assert (bank.paid, runner.inbox()[0].value["args"]) == ([], {"amount": 900})


def test_a_change_cannot_make_the_gate_skip_whom_it_has_asked(saver, bank):
    gate = {"when": lambda state: state["amount"] > 10}
    runner, _ = waiting(refund_graph(bank.refund, gate), saver)
    runner.graph.update_state(THREAD, {"amount": 5})
    assert (runner.recover("t").status, bank.paid) == ("waiting", [])


def test_a_gate_that_a_goto_reached_is_named_and_can_be_put_back(saver, bank):
    builder = StateGraph(Refund).add_edge(START, "route")
    builder.add_node("route", lambda _: Command(goto="approve"))
    builder.add_node("approve", make_approval(propose_refund, on_approve="pay"))
    runner, request = waiting(builder.add_node("pay", make_action(bank.refund)), saver)
    runner.graph.update_state(THREAD, {"order": "A"})

    with pytest.raises(GraphChangedError, match=r"dropped its next step, \['approve'\]"):
        runner.resume(request.id, "approve")
    assert (runner.get("t").pending, runner.check()) == ([request], ["t"])

    runner.graph.update_state(THREAD, Command(goto="approve"))
    assert (runner.resume(request.id, "approve").status, bank.paid) == ("done", [40])


def test_an_accepted_approval_is_not_dropped_before_its_action(saver, bank):
    runner, request = waiting(refund_graph(bank.refund), saver, interrupt_before=["pay"])
    [stop] = runner.resume(request.id, "approve").pending
    runner.graph.update_state(THREAD, {"order": "A"})

    with pytest.raises(GraphChangedError, match=r"\['pay'\]"):
        runner.resume(stop.id, "continue")

    runner.graph.update_state(THREAD, Command(goto="pay"))
    assert (runner.resume(stop.id, "continue").status, bank.paid) == ("done", [40])


def test_standing_in_for_a_gate_approves_nothing(saver, bank):
    runner, request = waiting(refund_graph(bank.refund), saver)
    runner.graph.update_state(THREAD, {}, as_node="approve")

    with pytest.raises(GraphChangedError):
        runner.recover("t")

    assert (runner.inbox(), bank.paid) == ([request], [])
    assert runner.start({"amount": 1}, thread_id="t", supersede=True).status == "waiting"


def in_a_subgraph(builder, saver):
    outer = StateGraph(Refund).add_node("billing", builder.compile()).add_edge(START, "billing")
    runner, request = waiting(outer, saver)
    return runner, request, runner.graph.get_state(THREAD, subgraphs=True).tasks[0].state.config


def test_a_change_within_a_subgraph_keeps_its_request(saver, bank):
    runner, request, inner = in_a_subgraph(refund_graph(bank.refund), saver)
    runner.graph.update_state(inner, {"order": "A"})
    run = runner.resume(request.id, "approve")
    assert (run.status, run.values["order"], bank.paid) == ("done", "A", [40])


def test_a_gate_that_a_change_drops_from_a_subgraph_is_named(saver, bank):
    builder = StateGraph(Refund).add_edge(START, "route")
    builder.add_node("route", lambda _: Command(goto="approve"))
    builder.add_node("approve", make_approval(propose_refund, on_approve="pay"))
    runner, request, inner = in_a_subgraph(builder.add_node("pay", make_action(bank.refund)), saver)
    runner.graph.update_state(inner, {"order": "A"})

    with pytest.raises(GraphChangedError, match="billing/approve"):
        runner.resume(request.id, "approve")
    assert runner.inbox() == [request]
