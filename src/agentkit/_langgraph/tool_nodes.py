"""How a `ToolNode` calls a tool, and a way into the ones that subagents use."""

import inspect
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.pregel import Pregel

from agentkit._langgraph.assumptions import assuming
from agentkit._langgraph.structure import nodes_at_any_depth

Rewrite = Callable[[ToolCallRequest], ToolCallRequest]

_CLOSURE_DEPTH = 2

_rewrites: ContextVar[tuple[Rewrite, ...]] = ContextVar("agentkit_rewrites", default=())


class Injector:
    """Fills in the arguments of a tool that come from the graph, and not from the model."""

    def __init__(self, tool: BaseTool) -> None:
        self._tool, self._node = tool, ToolNode([tool])
        with assuming("a ToolNode knows each tool's injected arguments"):
            injected = self._node._injected_args[tool.name]
            self.names = {*injected.all_injected_keys, *filter(None, [injected.runtime])}

    def filled(self, args: dict[str, Any], runtime: ToolRuntime[Any, Any]) -> ToolCall:
        call = ToolCall(name=self._tool.name, args=args, id=runtime.tool_call_id, type="tool_call")
        with assuming("a ToolNode injects a tool's arguments from its runtime"):
            return self._node._inject_tool_args(call, runtime, self._tool)

    def check(self, call: ToolCall) -> None:
        """Raise what the tool's own validators would."""
        with assuming("a tool can parse its input without running"):
            parse = self._tool._parse_input
        parse({**call["args"]}, call["id"])


def tools_of(nodes: Iterable[Any], *, of_subagents: bool = False) -> dict[str, BaseTool]:
    """The tools of the `ToolNode`s among these, and of the agents that those tools hold."""
    found: dict[str, BaseTool] = {}
    waiting, seen = deque(nodes), set()
    while waiting:
        if isinstance(node := waiting.popleft(), ToolNode) and id(node) not in seen:
            seen.add(id(node))
            found = node.tools_by_name | found
            parts = (part for tool in node.tools_by_name.values() for part in vars(tool).values())
            for agent in _graphs_in(parts, _CLOSURE_DEPTH) if of_subagents else ():
                waiting += nodes_at_any_depth(agent)
    return found


def _graphs_in(values: Iterable[Any], depth: int) -> Iterator[Pregel[Any, Any, Any, Any]]:
    for value in values:
        if isinstance(value, Pregel):
            yield value
        elif depth and inspect.isfunction(value):
            with suppress(ValueError, TypeError):  # a variable that has no value yet
                held = inspect.getclosurevars(inspect.unwrap(value))
                yield from _graphs_in([*held.nonlocals.values(), *held.globals.values()], depth - 1)
        elif type(value) is dict:
            yield from (each for each in [*value.values()] if isinstance(each, Pregel))


def is_rewriting(rewrite: Rewrite) -> bool:
    return rewrite in _rewrites.get()


@contextmanager
def rewriting(rewrite: Rewrite) -> Iterator[None]:
    """Have each `ToolNode` within the block rewrite a call just before it makes it.

    A subagent is compiled out of the user's reach, with the same tools and other middleware. No
    public hook leads into it, and a callback could only refuse its calls.
    """
    _hook_tool_nodes()
    token = _rewrites.set((rewrite, *_rewrites.get()))
    try:
        yield
    finally:
        _rewrites.reset(token)


@cache
def _hook_tool_nodes() -> None:
    """On first use, and not at import. Outside a `rewriting` block the hook does nothing."""
    with assuming("a ToolNode makes each call in _execute_tool_sync or _execute_tool_async"):
        for name in ("_execute_tool_sync", "_execute_tool_async"):
            setattr(ToolNode, name, _rewriting_first(getattr(ToolNode, name)))


def _rewriting_first(execute: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(execute)
    def hooked(node: ToolNode, request: ToolCallRequest, *args: Any) -> Any:
        for rewrite in _rewrites.get():
            request = rewrite(request)
        return execute(node, request, *args)

    return hooked
