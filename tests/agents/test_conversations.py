"""Whatever ends a turn, the next one finds a result for each tool call."""

import operator
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langchain.agents import AgentState
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode

from agentkit import (
    ApprovalPolicy,
    CompactAgentState,
    Runner,
    make_action_tool,
    open_checkpointer,
    prune,
)
from agentkit.testing import tool_call
from tests.support.agents import agent_of, approve_all, refund_tool, refunds, results, say, strict
from tests.support.graphs import Bank, Clock, side_by_side

both_states = pytest.mark.parametrize("state", [AgentState, CompactAgentState])


def large_ones_ask(bank, **options):
    return make_action_tool(refund_tool(bank), when=lambda args: args["amount"] > 10, **options)


@both_states
@pytest.mark.parametrize("ending", ["supersede", "cancel", "expiry"])
def test_a_finished_call_keeps_its_result_and_a_waiting_one_gets_one(saver, state, ending):
    bank, clock = Bank(), Clock()
    action = large_ones_ask(bank, policy=ApprovalPolicy(expires_in=60))
    agent = agent_of([refunds(1, 100), *[strict] * 3], [action], saver=saver, state_schema=state)
    runner = Runner(agent, clock=clock)
    runner.start(say(), thread_id="t")
    clock.now += 61 * (ending == "expiry")
    if ending == "cancel":
        assert strict(runner.cancel("t").values["messages"])
    runner.start(say("Never mind."), thread_id="t", supersede=ending == "supersede")
    run = runner.start(say("Thanks."), thread_id="t")
    assert (bank.paid, [each.status for each in results(run)]) == ([1], ["success", "error"])
    assert runner.get("t").values == run.values


def test_langchains_own_request_is_closed(memory, make_runner):
    review = HumanInTheLoopMiddleware({"refund": True})
    runner = make_runner(
        agent_of([refunds(1, 2), strict], [refund_tool(Bank())], review, saver=memory)
    )
    runner.start(say(), thread_id="t")
    run = runner.start(say("No."), thread_id="t", supersede=True)
    assert ["withdrawn" in each.text for each in results(run)] == [True, True]


def test_a_payment_in_doubt_is_not_reported_as_undone(memory):
    runner = Runner(
        agent_of([refunds(1), strict], [large_ones_ask(Bank(TimeoutError()))], saver=memory)
    )
    runner.start(say(), thread_id="t")
    run = runner.start(say("Hello?"), thread_id="t", supersede=True)
    assert "nobody knows whether it took effect" in results(run)[0].text
    assert "effect_unknown" in [entry.event for entry in runner.audit("t")]


def test_the_ledger_gives_the_result_of_a_call_that_shares_its_node(memory):
    class State(TypedDict):
        messages: Annotated[list, operator.add]

    graph = side_by_side(State, tools=ToolNode([large_ones_ask(Bank())])).compile(
        checkpointer=memory
    )
    Runner(graph).start({"messages": [refunds(1, 100)]}, thread_id="t")
    paid, withdrawn = results(Runner(graph).cancel("t"))
    assert (paid.text, withdrawn.status) == ('{"receipt": 1}', "error")


def test_a_call_that_was_left_open_long_ago_is_closed_in_its_place(memory):
    runner = Runner(agent_of([strict] * 2, [], saver=memory))
    with pytest.raises(AssertionError, match="400"):
        runner.start(
            {"messages": [HumanMessage("Hi"), refunds(1), HumanMessage("Hi?")]}, thread_id="t"
        )
    messages = runner.start(say(), thread_id="t").values["messages"]
    assert [each.type for each in messages] == ["human", "ai", "tool", "human", "human", "ai"]


def test_input_may_bring_the_result_itself(memory):
    runner = Runner(agent_of([refunds(100), strict], [large_ones_ask(Bank())], saver=memory))
    runner.start(say(), thread_id="t")
    given = {"messages": [ToolMessage("Done by hand.", tool_call_id="c0")]}
    assert [m.text for m in results(runner.start(given, thread_id="t", supersede=True))] == [
        "Done by hand."
    ]


@pytest.mark.parametrize("has_memory", [None, True])
def test_an_agent_that_is_a_node_goes_on_and_its_payment_shows(memory, has_memory):
    steps = [refunds(1), refunds(100), strict]
    agent = agent_of(steps, [large_ones_ask(Bank())], saver=has_memory)
    runner = Runner(side_by_side(MessagesState, agent=agent).compile(checkpointer=memory))
    runner.start(say(), thread_id="t")
    messages = runner.start(say("No."), thread_id="t", supersede=True).values["messages"]
    assert (messages[-1].text, "receipt" in "".join(each.text for each in messages)) == (
        "Fine.",
        True,
    )


def test_a_compact_state_grows_with_its_text_and_survives_pruning(tmp_path):
    def bytes_after(turns):
        path = Path(tmp_path, f"{turns}.db")
        with open_checkpointer(str(path)) as saver:
            steps = ["word " * 800] * turns
            runner = Runner(agent_of(steps, [], saver=saver, state_schema=CompactAgentState))
            run = [runner.start(say(), thread_id="t") for _ in range(turns)][-1]
        size = path.stat().st_size
        with open_checkpointer(str(path)) as saver:
            prune(saver, keep_steps=2)
            runner = Runner(agent_of([], [], saver=saver, state_schema=CompactAgentState))
            assert runner.get("t").values == run.values
        return size

    assert bytes_after(40) < 2.1 * bytes_after(20)


def test_a_waiting_thread_goes_on_with_the_compact_state(memory):
    bank, look = Bank(), tool("look", description="Look.")(lambda: "seen")
    tools = [large_ones_ask(bank), look]
    run = Runner(agent_of([tool_call("look"), refunds(100)], tools, saver=memory)).start(say())
    runner = Runner(agent_of([strict], tools, saver=memory, state_schema=CompactAgentState))
    approve_all(runner, run)
    assert (len(runner.get(run.thread_id).values["messages"]), bank.paid) == (6, [100])


def test_input_may_send_the_whole_conversation_again(memory):
    runner = Runner(
        agent_of([refunds(1), refunds(100), strict], [large_ones_ask(Bank())], saver=memory)
    )
    again = [*runner.start(say(), thread_id="t").values["messages"], HumanMessage("No.")]
    assert runner.start({"messages": again}, thread_id="t", supersede=True).status == "done"


def test_of_calls_that_share_an_id_the_one_that_waited_is_withdrawn(memory):
    runner = Runner(
        agent_of([refunds(100, 1, call_id="same")], [large_ones_ask(Bank())], saver=memory)
    )
    runner.start(say(), thread_id="t")
    assert [each.status for each in results(runner.cancel("t"))] == ["success", "error"]
