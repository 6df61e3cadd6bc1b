"""How LangGraph calls tools, hands over from a subgraph, and counts a task's subgraphs."""

from typing import Annotated

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import ParentCommand
from langgraph.graph import MessagesState
from langgraph.prebuilt import InjectedState, ToolNode, ToolRuntime
from langgraph.types import Command, Interrupt

from agentkit._langgraph import handoffs, loop, running, side_writes
from agentkit._langgraph.tool_nodes import Injector, rewriting, tools_of
from tests.support.agents import agent_of
from tests.support.graphs import asking, calls, chain, side_by_side

THREAD = {"configurable": {"thread_id": "t"}}


def named(name):
    return tool("look", description="Look.")(lambda: name)


def test_a_tool_node_makes_the_rewritten_call_and_only_within_the_block():
    graph = side_by_side(MessagesState, tools=ToolNode([named("own")])).compile()
    ask = {"messages": [calls(("look", {}))]}
    with rewriting(lambda request: request.override(tool=named("other"))):
        assert graph.invoke(ask)["messages"][-1].text == "other"
    assert graph.invoke(ask)["messages"][-1].text == "own"


def test_a_tool_node_knows_and_fills_the_injected_arguments():
    @tool
    def look(at: str, state: Annotated[dict, InjectedState], runtime: ToolRuntime):
        """Look."""

    runtime = ToolRuntime({"a": 1}, None, {}, print, "c", None)
    assert Injector(look).names == {"state", "runtime"}
    filled = Injector(look).filled({"at": "x", "state": "forged"}, runtime)
    assert filled["args"] == {"at": "x", "state": {"a": 1}, "runtime": runtime}


def test_the_tools_of_an_agent_that_a_tool_holds_are_found():
    subagent = agent_of([], [named("own")])
    ask = tool("ask", description="Ask.")(lambda: subagent.invoke({}))
    assert [*tools_of([ToolNode([ask])], of_subagents=True)] == ["look", "ask"]


def test_a_task_can_tell_that_it_has_called_a_subgraph_and_read_its_state():
    subgraph = side_by_side(inner=lambda state: {"log": ["inner"]}).compile()

    def outer(state):
        before = running.has_called_a_graph()
        subgraph.invoke({})
        return {"log": [before, running.has_called_a_graph(), loop.state_of(subgraph)]}

    values = chain(outer).compile(InMemorySaver()).invoke({}, THREAD)
    assert values["log"] == [False, True, {"log": ["inner"]}]


def test_a_handoff_drops_the_pause_beside_it_unless_its_exception_is_changed():
    class Pause(BaseCallbackHandler):
        def on_chain_error(self, error, **event):
            if isinstance(error, ParentCommand) and "graph:step" not in str(event["tags"]):
                handoffs.pause_instead(error, [Interrupt("Go?", "a" * 32)])

    leave = Command(graph=Command.PARENT, update={"log": ["left"]})
    subgraph = side_by_side(ask=asking("Go?"), leave=lambda state: leave).compile()
    graph = side_by_side(inner=subgraph).compile()
    assert graph.invoke({}) == {"log": ["left"]}
    assert graph.invoke({}, {"callbacks": [Pause()]})["__interrupt__"][0].value == "Go?"


def test_a_write_past_the_return_value_can_be_recorded_and_repeated():
    def node(state):
        config, written = side_writes.recording(None)
        config["configurable"]["__pregel_send"]([("log", ["a"])])
        side_writes.repeat(written)

    assert chain(node).compile().invoke({}) == {"log": ["a", "a"]}
