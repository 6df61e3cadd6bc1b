import asyncio
from decimal import Decimal
from itertools import count
from typing import Annotated

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send
from pydantic import BaseModel, Field, ValidationError

from agentkit import (
    ConfigurationError,
    InvalidAnswerError,
    Runner,
    make_action,
    make_approval,
    merge_by_id,
)
from tests.support.graphs import (
    Bank,
    Log,
    Refund,
    asking,
    logged,
    propose_refund,
    refund_graph,
    side_by_side,
)

THREAD = {"configurable": {"thread_id": "t"}}


class Reviewer:
    """Drives one thread through the Runner, plain `invoke` or plain `ainvoke`."""

    def __init__(self, mode, builder, saver):
        self.mode = mode
        self.graph = builder.compile(checkpointer=saver if mode == "runner" else InMemorySaver())

    def send(self, input):
        if self.mode == "invoke":
            self.graph.invoke(input, THREAD)
        elif self.mode == "ainvoke":
            asyncio.run(self.graph.ainvoke(input, THREAD))
        elif isinstance(input, Command):
            Runner(self.graph).resume(Runner(self.graph).inbox()[0].id, input.resume)
        else:
            Runner(self.graph).start(input, thread_id="t")
        return self.graph.get_state(THREAD)

    def answer(self, answer):
        return self.send(Command(resume=answer))


@pytest.fixture(params=["runner", "invoke", "ainvoke"])
def review(request, memory):
    return lambda builder: Reviewer(request.param, builder, memory)


def routed(propose=propose_refund, **options):
    builder = StateGraph(Refund)
    gate = make_approval(propose, on_approve="approved", on_reject="rejected", **options)
    builder.add_node("gate", gate).add_edge(START, "gate")
    for name in ("approved", "rejected", "edited", "redo", "gave_up"):
        builder.add_node(name, lambda state, name=name: {"log": [name]})
    return builder.add_edge("redo", "gate")


@pytest.mark.parametrize(
    ("answer", "node", "amount", "comment"),
    [
        ("approve", "approved", 40, ""),
        ({"type": "approve", "notes": "fine"}, "approved", 40, "fine"),
        (
            {"type": "edit", "edited_action": {"name": "refund", "args": {"amount": 5}}},
            "edited",
            5,
            "",
        ),
        ({"type": "edit", "args": {"amount": 5}, "message": "less"}, "edited", 5, "less"),
        ({"type": "revise", "feedback": "why?"}, "redo", 40, "why?"),
        ({"type": "reject", "message": "no"}, "rejected", 40, "no"),
    ],
)
def test_each_answer_has_its_destination(review, answer, node, amount, comment):
    reviewer = review(routed(on_edit="edited", on_revise="redo"))
    (request,) = reviewer.send({"amount": 40}).interrupts
    assert (request.value["name"], request.value["args"]) == ("refund", {"amount": 40})
    state = reviewer.answer(answer)
    (approval,) = state.values["approvals"]
    assert logged(state) == [node]
    assert (approval["args"], approval["comment"]) == ({"amount": amount}, comment)


def test_what_was_shown_is_what_runs(review):
    amounts, asks, bank = count(10, 890), iter([True, False]), Bank()

    async def propose(state):
        return {"name": "refund", "args": {"amount": next(amounts)}}

    gate = {"when": lambda state: next(asks)}
    reviewer = review(refund_graph(bank.refund, gate, propose, idempotent=True))
    assert reviewer.send({"log": []}).interrupts[0].value["args"] == {"amount": 10}
    reviewer.answer("approve")
    assert bank.paid == [10]


@pytest.mark.parametrize(
    "answer",
    [
        "maybe",
        {"type": "revise", "feedback": "not offered"},
        {"type": "edit", "args": {"amount": "5"}},
        {"type": "edit", "args": {}},
        {"type": "edit", "args": {"amount": 5, "to": "me"}},
        {"type": "edit", "edited_action": {"name": "wire", "args": {"amount": 5}}},
    ],
)
def test_a_malformed_answer_is_refused_and_the_request_stays_open(review, answer):
    reviewer = review(routed())
    reviewer.send({"amount": 40})
    with pytest.raises((InvalidAnswerError, ValidationError)):
        reviewer.answer(answer)
    assert logged(reviewer.answer("approve")) == ["approved"]


def test_edits_can_be_limited_by_a_schema_or_forbidden(memory):
    class Small(BaseModel):
        amount: int = Field(le=50)

    for options, reason in [({"args_schema": Small}, "maximum"), ({"allow_edit": False}, "one of")]:
        runner = Runner(routed(**options).compile(checkpointer=memory))
        (pending,) = runner.start({"amount": 40}).pending
        with pytest.raises(InvalidAnswerError, match=reason):
            runner.resume(pending.id, {"type": "edit", "args": {"amount": 51}})


def test_at_the_limit_revise_is_no_longer_offered(review):
    reviewer = review(routed(on_revise="redo", max_revisions=2))
    revise = {"type": "revise", "feedback": "again"}
    for turn in range(2):
        reviewer.send({"amount": turn})
        reviewer.answer(revise)
        reviewer.answer(revise)
        with pytest.raises((InvalidAnswerError, ValidationError)):
            reviewer.answer(revise)
        state = reviewer.answer("approve")
    assert logged(state) == ["redo", "redo", "approved"] * 2


def test_the_limit_can_have_a_destination(review):
    reviewer = review(routed(on_revise="redo", max_revisions=1, on_revision_limit="gave_up"))
    reviewer.send({"amount": 40})
    reviewer.answer({"type": "revise", "feedback": "again"})
    assert logged(reviewer.answer({"type": "revise", "feedback": "more"})) == ["redo", "gave_up"]


def test_below_the_condition_the_policy_approves(review):
    bank = Bank()
    gate = {"when": lambda state: state["amount"] > 100, "update": lambda a: {"log": a["by"]}}
    state = review(refund_graph(bank.refund, gate, idempotent=True)).send({"amount": 40})
    assert (bank.paid, logged(state)) == ([40], ["policy"])


def test_works_in_a_subgraph_without_doubling_its_records(review):
    bank = Bank()
    inner = refund_graph(bank.refund, idempotent=True).compile()
    reviewer = review(side_by_side(Refund, inner=inner))
    for amount in (1, 2):
        reviewer.send({"amount": amount})
        state = reviewer.answer("approve")
    assert (bank.paid, len(state.values["approvals"])) == ([1, 2], 2)


def test_works_with_pydantic_state(review):
    class State(BaseModel):
        amount: int
        approvals: Annotated[list[dict], merge_by_id] = []

    bank = Bank()
    gate = make_approval(lambda state: propose_refund(vars(state)), on_approve="pay")
    builder = side_by_side(State, gate=gate)
    reviewer = review(builder.add_node("pay", make_action(bank.refund, idempotent=True)))
    reviewer.send({"amount": 40})
    reviewer.answer("approve")
    assert bank.paid == [40]


def test_many_parallel_gates_all_ask(review):
    builder = StateGraph(Refund).add_node("gate", make_approval(propose_refund, on_approve=END))
    builder.add_conditional_edges(START, lambda _: [Send("gate", {"amount": n}) for n in range(40)])
    assert len(review(builder).send({"log": []}).interrupts) == 40


def test_a_gate_asks_beside_another_pause(memory):
    gate = make_approval(propose_refund, on_approve=END)
    runner = Runner(side_by_side(Refund, gate=gate, ask=asking("?")).compile(checkpointer=memory))
    kinds = sorted(pending.kind for pending in runner.start({"amount": 1}).pending)
    assert kinds == ["approval", "interrupt"]


def test_destinations_are_drawn_and_a_misspelt_one_fails_at_compile():
    edges = routed(on_revise="redo").compile().get_graph().edges
    targets = {edge.target for edge in edges if edge.source == "gate"}
    assert targets == {"approved", "rejected", "redo"}
    with pytest.raises(ValueError, match="unknown node `re-do`"):
        routed(on_revise="re-do").compile()


@pytest.mark.parametrize(
    ("state", "proposal", "reason"),
    [
        (Log, {"name": "refund"}, "inherit agentkit.ApprovalState"),
        (Refund, {"amount": 40}, "must look like"),
        (Refund, {"name": "refund", "args": {"amount": Decimal(1)}}, "plain JSON"),
    ],
)
def test_bad_wiring_is_explained(review, state, proposal, reason):
    builder = side_by_side(state, gate=make_approval(lambda _: proposal, on_approve=END))
    with pytest.raises(ConfigurationError, match=reason):
        review(builder).send({"log": []})


def test_the_runner_warns_of_an_edge_beside_a_gates_own_routes(memory, caplog):
    Runner(refund_graph(print).compile(memory))
    assert caplog.text == ""
    Runner(refund_graph(print).add_edge("approve", "pay").compile(memory))
    assert "'approve' routes by itself, and its edge to 'pay' fires as well" in caplog.text
