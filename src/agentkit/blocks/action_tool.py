"""The gate and the action in one tool, for `ToolNode` and `create_agent`."""

import inspect
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool

from agentkit._common.json_data import storable
from agentkit.blocks._safeguards import LOOKUP_DELAY
from agentkit.blocks._tools.arguments import Arguments
from agentkit.blocks._tools.guards import GuardedTool, Guards
from agentkit.blocks._tools.terms import Terms
from agentkit.blocks.policy import ApprovalPolicy
from agentkit.resilience import with_body_wrapped


def make_action_tool(
    fn: Callable[..., Any] | BaseTool,
    *,
    idempotent: bool = False,
    key: Callable[[dict[str, Any]], Any] | None = None,
    when: Callable[[dict[str, Any]], Any] | None = None,
    policy: ApprovalPolicy | None = None,
    allow_always: bool = False,
    refused_on: Callable[[Exception], bool] | None = None,
    key_lifetime: float | timedelta | None = None,
    lookup: Callable[..., Any] | None = None,
    lookup_delay: float | timedelta = LOOKUP_DELAY,
) -> BaseTool:
    """Make a tool whose calls wait for approval and are then protected as by `make_action`.

    On replay, a finished call gives what it gave the first time, be that a `Command`, an artifact
    or an error status. Without the Runner only an idempotent tool with no policy runs.

    Args:
        fn: Any tool, or a function with a docstring. It may take `idempotency_key`, which the
            model does not see.
        idempotent: Whether the service ignores a repeat with the same key.
        key: From the arguments to a business key, such as the order id.
        when: From the arguments to whether to ask. If not, the call is approved by policy.
        policy: Quorum, roles and expiry.
        allow_always: Offer the answer `always`, which allows the tool for the rest of the thread.
        refused_on: Says which errors prove that the call had no effect. By default they are a
            `ToolException` and an HTTP 4xx, unless a timeout or the like lies behind them.
        key_lifetime: How long the service remembers a key, as for `make_action`.
        lookup: Asks the service whether a call took effect, likewise.
        lookup_delay: How long after a call the lookup may still miss it.
    """
    terms = Terms(
        idempotent=idempotent,
        key=key,
        when=when,
        policy=policy,
        allow_always=allow_always,
        refused_on=refused_on,
        key_lifetime=key_lifetime,
        lookup=lookup,
        lookup_delay=lookup_delay,
    )
    tool = fn if isinstance(fn, BaseTool) else as_tool(fn)
    if tool.response_format == "content":
        tool = with_body_wrapped(tool, _returning_json)
    return GuardedTool.around(Guards(tool, (terms, Arguments(tool))))


def _returning_json(body: Callable[..., Any]) -> Callable[..., Any]:
    """A result reaches the model as JSON, where LangChain would fall back on its `str`."""

    def as_json(result: Any) -> Any:
        parts = result if isinstance(result, list) else [result]
        return result if any(isinstance(p, ToolOutputMixin) for p in parts) else storable(result)

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        return as_json(await body(*args, **kwargs))

    def blocking(*args: Any, **kwargs: Any) -> Any:
        return as_json(body(*args, **kwargs))

    return wraps(body, updated=())(awaiting if inspect.iscoroutinefunction(body) else blocking)
