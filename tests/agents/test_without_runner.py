"""Under a host that brings its own checkpointer, as `langgraph dev` does."""

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

from agentkit import ActionMiddleware, ApprovalPolicy, ConfigurationError, Runner, make_action_tool
from tests.support.agents import agent_of, refund_tool, refunds, say, strict
from tests.support.graphs import Bank, refund_graph, side_by_side

THREAD = {"configurable": {"thread_id": "t"}}


def hosted(steps, action, saver=None, **options):
    return agent_of(
        steps, [action], ActionMiddleware({"refund": options}), saver=saver or InMemorySaver()
    )


def test_an_idempotent_tool_is_asked_about_and_retried_with_one_key():
    bank = Bank(TimeoutError())
    agent = hosted([refunds(40), refunds(40), strict], refund_tool(bank), idempotent=True)
    assert (len(agent.invoke(say(), THREAD)["__interrupt__"]), bank.paid) == (1, [])
    with pytest.raises(TimeoutError):
        agent.invoke(Command(resume="approve"), THREAD)
    agent.invoke(None, THREAD)
    agent.invoke(Command(resume="approve"), THREAD)
    first, repeat, another = bank.keys
    assert first == repeat != another


@pytest.mark.parametrize(
    "options",
    [{}, {"idempotent": True, "policy": ApprovalPolicy()}, {"idempotent": True, "key": str}],
)
def test_a_tool_that_needs_the_ledger_asks_nobody(options):
    agent = hosted([refunds(40)], tool("refund", description="Pay.")(lambda amount: ""), **options)
    with pytest.raises(ConfigurationError, match="needs the Runner"):
        agent.invoke(say(), THREAD)
    assert agent.get_state(THREAD).interrupts == ()


def test_calls_that_share_a_tool_node_ask_nobody():
    node = ToolNode([make_action_tool(refund_tool(Bank()), idempotent=True)])
    graph = side_by_side(MessagesState, tools=node).compile(checkpointer=InMemorySaver())
    with pytest.raises(ConfigurationError, match="another call"):
        graph.invoke({"messages": [refunds(1, 2)]}, THREAD)


@pytest.mark.parametrize(
    "options", [{}, {"idempotent": True, "gate": {"policy": ApprovalPolicy()}}]
)
def test_a_gate_whose_approval_could_not_be_used_asks_nobody(options):
    graph = refund_graph(Bank().refund, **options).compile(checkpointer=InMemorySaver())
    with pytest.raises(ConfigurationError, match="needs the Runner"):
        graph.invoke({"amount": 40}, THREAD)


def test_a_new_message_in_place_of_an_answer_leaves_the_prompt_whole():
    bank = Bank()
    agent = hosted([refunds(40), strict], refund_tool(bank), idempotent=True)
    agent.invoke(say(), THREAD)
    assert (agent.invoke(say("No."), THREAD)["messages"][-1].text, bank.paid) == ("Fine.", [])


def test_a_runner_can_take_the_request_over(memory):
    bank = Bank()
    agent = hosted([refunds(40), strict], refund_tool(bank), memory, idempotent=True)
    agent.invoke(say(), THREAD)
    (pending,) = Runner(agent).rebuild_inbox()
    assert (Runner(agent).resume(pending.id, "approve").status, bank.paid) == ("done", [40])


def test_a_bare_answer_does_not_use_up_a_request_that_only_a_runner_can_carry_out(memory):
    bank = Bank()
    graph = refund_graph(bank.refund).compile(checkpointer=memory)
    graph.invoke({"amount": 40}, THREAD)
    with pytest.raises(ConfigurationError, match="needs the Runner"):
        graph.invoke(Command(resume="approve"), THREAD)
    (pending,) = Runner(graph).rebuild_inbox()
    assert (Runner(graph).resume(pending.id, "approve").status, bank.paid) == ("done", [40])


def test_langchains_middleware_does_not_ask_first():
    both = HumanInTheLoopMiddleware({"refund": True}), ActionMiddleware({"refund": {}})
    agent = agent_of([refunds(40)], [refund_tool(Bank())], *both, saver=InMemorySaver())
    with pytest.raises(ConfigurationError, match="needs the Runner"):
        agent.invoke(say(), THREAD)
