"""Middleware whose logic is written once, for `invoke` and `ainvoke` alike."""

from collections.abc import Awaitable, Callable, Collection
from difflib import get_close_matches
from functools import partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest

from agentkit._common.drivers import AWAITING, BLOCKING, Driver, run_blocking
from agentkit._langgraph import loop
from agentkit._langgraph.tool_nodes import is_rewriting, rewriting, tools_of
from agentkit.blocks._tools.guards import Guards, StandIn
from agentkit.blocks._tools.open_calls import closed
from agentkit.errors import ConfigurationError

Handler = Callable[[Any], Awaitable[Any]]

_NO_RESULT = "This call has no result, since its run did not finish. It may have taken effect."


class Middleware(AgentMiddleware[Any, Any, Any]):
    """A subclass says what happens around a model call and around a tool call."""

    def wrap_model_call(self, request: ModelRequest[Any], handler: Any) -> Any:
        return run_blocking(self._around_model(BLOCKING, request, partial(BLOCKING.call, handler)))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Any) -> Any:
        return await self._around_model(AWAITING, request, handler)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Any) -> Any:
        return run_blocking(self._around_tool(BLOCKING, request, partial(BLOCKING.call, handler)))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Any) -> Any:
        return await self._around_tool(AWAITING, request, handler)

    async def _around_model(self, io: Driver, request: ModelRequest[Any], handler: Handler) -> Any:
        # The Runner closes calls in the state itself. Under another host they stay open there.
        messages = closed(request.messages, otherwise=_NO_RESULT)
        return await handler(request.override(messages=messages))

    async def _around_tool(self, io: Driver, request: ToolCallRequest, handler: Handler) -> Any:
        raise NotImplementedError


class ToolMiddleware(Middleware):
    """It guards the tool itself, so no other middleware can come between, whatever the order."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self._found_in: set[frozenset[str]] = set()

    def _added_to(self, guards: Guards) -> Guards:
        raise NotImplementedError

    async def _around_model(self, io: Driver, request: ModelRequest[Any], handler: Handler) -> Any:
        # A subagent that is given its parent's middleware may have fewer tools.
        if self._names and not is_rewriting(self._guarded):
            self._check_names(request)
        return await super()._around_model(io, request, handler)

    async def _around_tool(self, io: Driver, request: ToolCallRequest, handler: Handler) -> Any:
        with rewriting(self._guarded):
            return await handler(self._guarded(request))

    def _guarded(self, request: ToolCallRequest) -> ToolCallRequest:
        if request.tool is None:
            return request
        guards = self._added_to(Guards.of(request.tool))
        if not (guards.action or guards.policy):
            return request
        return request.override(tool=StandIn.of(guards, request.runtime))

    def _check_names(self, request: ModelRequest[Any]) -> None:
        nodes = loop.nodes().values()
        offered = (tool.name for tool in request.tools if isinstance(tool, BaseTool))
        own = frozenset([*tools_of(nodes), *offered])
        if own.issuperset(self._names) or own in self._found_in:
            return
        known = sorted({*own, *tools_of(nodes, of_subagents=True)})
        for name in sorted({*self._names}.difference(known)):
            guess = "".join(
                f" Did you mean {each!r}?" for each in get_close_matches(name, known, 1)
            )
            raise ConfigurationError(
                f"{self.name} names the tool {name!r}, which the agent does not have.{guess} Its "
                f"tools are: {', '.join(known) or 'none'}. If other middleware adds the tool, "
                "list that middleware first."
            )
        self._found_in.add(own)
