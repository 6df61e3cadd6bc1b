"""Graphs with none of our blocks."""

import asyncio
import time

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

from agentkit import InvalidAnswerError, NotPendingError, Runner
from agentkit.testing import ScriptedModel
from tests.support.graphs import calls, side_by_side, tool_results

ASK = {"messages": [("user", "Refund both.")]}


def agent(saver, paid, **middleware):
    @tool
    def refund(amount: int) -> str:
        """Refund an amount."""
        paid.append(amount)
        return "refunded"

    review = {"refund": {"allowed_decisions": ["approve", "edit", "reject"]}}
    return create_agent(
        ScriptedModel([calls(("refund", {"amount": 10}), ("refund", {"amount": 20})), "Done."]),
        [refund],
        middleware=[HumanInTheLoopMiddleware(review, **middleware)],
        checkpointer=saver,
    )


def edit(amount):
    return {"type": "edit", "edited_action": {"name": "refund", "args": {"amount": amount}}}


def test_the_middlewares_default_mode_gets_a_derived_schema(saver, make_runner):
    paid = []
    runner = make_runner(agent(saver, paid))
    (pending,) = runner.start(ASK).pending
    for decisions, reason in [
        ([{"type": "approve"}], "too short"),
        ([{"type": "approve"}, {"type": "respond", "message": "hi"}], "approve, edit, reject"),
        ([{"type": "approve"}, {"type": "edit"}], "edited_action"),
    ]:
        with pytest.raises(InvalidAnswerError, match=reason):
            runner.resume(pending.id, {"decisions": decisions})
    assert runner.resume(pending.id, {"decisions": [edit(5), {"type": "reject"}]}).status == "done"
    with pytest.raises(NotPendingError):
        runner.resume(pending.id, "approve")
    assert paid == [5]


def test_one_word_answers_a_whole_batch(memory):
    paid = []
    runner = Runner(agent(memory, paid))
    runner.resume(runner.start(ASK).pending[0].id, "approve")
    assert sorted(paid) == [10, 20]


def test_the_middlewares_per_call_mode(saver, make_runner):
    paid = []
    runner = make_runner(agent(saver, paid, interrupt_mode="per_call"))
    small, large = sorted(runner.start(ASK).pending, key=lambda p: p.value["args"]["amount"])
    with pytest.raises(InvalidAnswerError):
        runner.resume(small.id, edit("a lot"))
    assert (runner.resume(large.id, "approve").pending, paid) == ([small], [20])
    assert (runner.resume(small.id, edit(5)).status, paid) == ("done", [20, 5])


@pytest.mark.parametrize(
    ("make_runner", "is_async"),
    [("sync", False), ("async", False), ("async", True)],
    indirect=["make_runner"],
)
@pytest.mark.parametrize("delays", [(0.05, 0, 0.02), (0, 0.05, 0.02)])
def test_in_one_tool_node_an_answer_reaches_only_its_own_call(
    memory, make_runner, is_async, delays
):
    passes = {}

    def delay_of(number):
        # The calls reach interrupt() in another order on every pass.
        passes[number] = passes.get(number, -1) + 1
        return delays[(number + passes[number]) % 3]

    def confirm(number: int):
        time.sleep(delay_of(number))
        return interrupt(number)

    async def aconfirm(number: int):
        await asyncio.sleep(delay_of(number))
        return interrupt(number)

    asks = tool("confirm", description="Ask.")(aconfirm if is_async else confirm)
    looks = tool("look", description="Never asks.")(lambda: "seen")
    builder = side_by_side(MessagesState, tools=ToolNode([asks, looks]))
    runner = make_runner(builder.compile(checkpointer=memory))
    message = calls(("look", {}), *[("confirm", {"number": number}) for number in range(3)])
    run = runner.start({"messages": [message]})
    for _ in range(3):
        (pending,) = run.pending
        run = runner.resume(pending.id, f"for {pending.value}")
    assert tool_results(run) == ["seen", "for 0", "for 1", "for 2"]
