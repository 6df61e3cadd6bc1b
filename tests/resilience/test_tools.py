import asyncio
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, Tool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime

from agentkit import CircuitBreaker, resilient
from agentkit.testing import ScriptedModel, tool_call


@pytest.fixture(params=["invoke", "ainvoke"])
def run(request):
    if request.param == "invoke":
        return lambda runnable, input: runnable.invoke(input)
    return lambda runnable, input: asyncio.run(runnable.ainvoke(input))


@pytest.fixture
def through_tool_node(run):
    def call(wrapped, **args):
        builder = StateGraph(MessagesState).add_node("tools", ToolNode([wrapped]))
        request = AIMessage("", tool_calls=[{"name": wrapped.name, "args": args, "id": "call-1"}])
        graph = builder.add_edge(START, "tools").compile()
        return run(graph, {"messages": [request]})["messages"][-1]

    return call


def flaky_tool(kind, calls):
    def stock(sku: str) -> str:
        """Count an item."""
        calls.append(sku)
        if len(calls) < 3:
            raise ConnectionError
        return f"7 of {sku}"

    class Stock(BaseTool):
        name: str = "stock"
        description: str = "Count an item."

        def _run(self, sku: str) -> str:
            return stock(sku)

    class AsyncStock(Stock):
        async def _arun(self, sku: str) -> str:
            return stock(sku)

    return {
        "decorated": tool(stock),
        "simple": Tool("stock", stock, "Count an item."),
        "subclass": Stock(),
        "async subclass": AsyncStock(),
    }[kind]


@pytest.mark.parametrize("kind", ["decorated", "simple", "subclass", "async subclass"])
def test_a_tool_keeps_its_schema_and_is_retried_in_a_tool_node(kind, through_tool_node):
    calls = []
    original = flaky_tool(kind, calls)
    wrapped = resilient(original, timeout=30, max_wait=0)
    assert type(wrapped) is type(original)
    assert convert_to_openai_tool(wrapped) == convert_to_openai_tool(original)
    assert through_tool_node(wrapped, sku="mug").content == "7 of mug"
    calls.clear()
    with pytest.raises(ConnectionError):
        original.invoke({"sku": "mug"})


@pytest.mark.parametrize("kind", ["decorated", "subclass", "async subclass"])
def test_a_tool_falls_back_and_recovers_in_create_agent(kind, run):
    wrapped = resilient(flaky_tool(kind, []), attempts=2, max_wait=0, fallback=lambda sku: sku * 2)
    with ScriptedModel([*[tool_call("stock", sku="mug")] * 2, "Seven."]) as model:
        messages = run(create_agent(model, [wrapped]), {"messages": ["Any mugs?"]})["messages"]
    assert [each.content for each in messages if each.type == "tool"] == ["mugmug", "7 of mug"]


def test_injected_arguments_reach_the_tool_and_need_not_reach_its_fallback(through_tool_node):
    seen = []

    @tool
    def stock(sku: str, runtime: ToolRuntime, call_id: Annotated[str, InjectedToolCallId]):
        """Count an item."""
        seen.append((len(runtime.state["messages"]), call_id))
        raise ConnectionError

    wrapped = resilient(stock, attempts=1, fallback=lambda sku: f"no {sku}")
    assert through_tool_node(wrapped, sku="mug").content == "no mug"
    assert seen == [(1, "call-1")]


def test_a_models_bad_arguments_go_back_to_it_uncounted(through_tool_node):
    calls, breaker = [], CircuitBreaker(failure_threshold=1)
    wrapped = resilient(flaky_tool("decorated", calls), breaker=breaker, fallback="hidden")
    assert through_tool_node(wrapped, colour="red").status == "error"
    assert (calls, breaker.state) == ([], "closed")


@pytest.mark.anyio
async def test_an_async_tool_with_an_artifact_times_out_to_a_plain_fallback():
    @tool(response_format="content_and_artifact")
    async def stock(sku: str):
        """Count an item."""
        await asyncio.sleep(60)

    wrapped = resilient(stock, timeout=0.01, attempts=1, fallback="unknown")
    call = {"type": "tool_call", "name": "stock", "args": {"sku": "mug"}, "id": "1"}
    message = await wrapped.ainvoke(call)
    assert (message.content, message.artifact) == ("unknown", None)
