"""The gate and the action in one tool, for `ToolNode` and `create_agent`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.tools import tool as as_tool
from langchain_core.utils.pydantic import get_fields
from langgraph.prebuilt import ToolRuntime
from pydantic import BaseModel, ConfigDict, create_model

from agentkit._common.drivers import AWAITING, BLOCKING, Driver, run_blocking
from agentkit.blocks._answers import answer_type
from agentkit.blocks._effect import KEY_PARAMETER, ProtectedCall, key_for
from agentkit.blocks._gate import (
    Decision,
    as_proposal,
    as_request,
    check_resumable,
    decide,
    deciders,
    ticket_for,
    unasked,
)
from agentkit.blocks._node import check_functions
from agentkit.blocks.policy import ApprovalPolicy
from agentkit.errors import ConfigurationError
from agentkit.store import RunHandle


def make_action_tool(
    fn: Callable[..., Any] | BaseTool,
    *,
    idempotent: bool = False,
    key: Callable[[dict[str, Any]], Any] | None = None,
    when: Callable[[dict[str, Any]], Any] | None = None,
    policy: ApprovalPolicy | None = None,
) -> BaseTool:
    """Make a tool whose calls wait for approval and are then protected as by `make_action`.

    It needs the Runner. On replay, a finished call gives its recorded result.

    Args:
        fn: A tool, or a function with a docstring, that returns JSON data. It may take
            `runtime: ToolRuntime` and `idempotency_key`; the model sees neither.
        idempotent: Whether the service ignores a repeat with the same key.
        key: From the arguments to a business key, such as the order id.
        when: From the arguments to whether to ask. If not, the call is approved by policy.
        policy: Quorum, roles and expiry.
    """
    check_functions(key=key, when=when)
    inner = fn if isinstance(fn, BaseTool) else as_tool(fn)
    # A failure must reach the ledger before it is turned into a message for the model.
    raising = inner.model_copy(update={"handle_tool_error": False})
    guarded = _GuardedTool(raising, _visible_args(inner), idempotent, key, when, policy)

    def invoke(runtime: ToolRuntime[Any, Any], **args: Any) -> Any:
        return run_blocking(guarded.run(BLOCKING, runtime, args))

    async def ainvoke(runtime: ToolRuntime[Any, Any], **args: Any) -> Any:
        return await guarded.run(AWAITING, runtime, args)

    return StructuredTool(
        name=inner.name,
        description=inner.description,
        args_schema=guarded.visible.model_json_schema(),
        return_direct=inner.return_direct,
        handle_tool_error=inner.handle_tool_error,
        func=invoke,
        coroutine=ainvoke,
    )


def _parameters(tool: BaseTool) -> set[str]:
    return set(get_fields(tool.get_input_schema()))


def _visible_args(tool: BaseTool) -> type[BaseModel]:
    schema = tool.tool_call_schema
    if not (isinstance(schema, type) and issubclass(schema, BaseModel)):
        raise ConfigurationError(f"The tool {tool.name!r} needs a Pydantic args_schema.")
    injected = _parameters(tool) - schema.model_fields.keys()
    if unsupported := sorted(injected - {"runtime", KEY_PARAMETER}):
        raise ConfigurationError(
            f"The tool {tool.name!r} has the injected arguments {unsupported}. "
            "Read them from a `runtime: ToolRuntime` parameter instead."
        )
    fields: dict[str, Any] = {
        name: (field.annotation, field)
        for name, field in schema.model_fields.items()
        if name != KEY_PARAMETER
    }
    return create_model(tool.name, __config__=ConfigDict(extra="forbid"), **fields)


@dataclass(frozen=True)
class _GuardedTool:
    inner: BaseTool
    visible: type[BaseModel]
    idempotent: bool
    key: Callable[[dict[str, Any]], Any] | None
    when: Callable[[dict[str, Any]], Any] | None
    policy: ApprovalPolicy | None

    async def run(self, io: Driver, runtime: ToolRuntime[Any, Any], sent: dict[str, Any]) -> Any:
        handle = RunHandle.current()
        if not handle:
            raise ConfigurationError(
                f"The action tool {self.inner.name!r} needs the Runner's ledger. "
                "Drive the graph with agentkit.Runner."
            )
        check_resumable()
        args = self._normal(sent)
        # Not the task's id, which changes when an error handler sends the same call round again.
        call_id = (handle.thread.turn, runtime.tool_call_id, self.inner.name, sent)
        ticket_id = str(uuid5(NAMESPACE_OID, ascii(call_id)))
        decision = await self._decide(io, handle, ticket_id, args, runtime.tool_call_id)
        if decision["status"] != "approved":
            reason = decision["comment"] or "No reason was given."
            return self._refusal(runtime, f"The call was not approved and did not run. {reason}")
        # Used from the start, since no other action may take it.
        ticket = ticket_for(ticket_id, decision, args, self.policy, status="used")
        await io.call(handle.tickets.issue, ticket, by=deciders(decision))

        action = {"name": self.inner.name, "args": self._normal(decision["args"])}
        key = key_for(ticket_id, action, self.key)
        takes = _parameters(self.inner)

        async def call(key: str) -> Any:
            offered = {KEY_PARAMETER: key, "runtime": runtime}
            given = {name: offered[name] for name in offered if name in takes}
            return await self._call(io, decision["args"] | given)

        outcome = await ProtectedCall(io, handle, ticket_id, key, action, self.idempotent).run(call)

        if outcome.status == "aborted":
            return self._refusal(runtime, "The call's outcome is unknown, and it was given up.")
        if outcome.status == "duplicate":
            return {"note": "This was done before and was not repeated.", "result": outcome.result}
        if action["args"] != args:
            note = "A reviewer changed the arguments."
            return {"note": note, "args": action["args"], "result": outcome.result}
        return outcome.result

    def _normal(self, args: dict[str, Any]) -> dict[str, Any]:
        """The arguments as the tool will see them: `"40"` is 40, and defaults are filled in."""
        return self.visible.model_validate(args).model_dump(mode="json")

    async def _decide(
        self, io: Driver, handle: RunHandle, ticket_id: str, args: Any, call_id: str | None
    ) -> Decision:
        proposal = as_proposal({"name": self.inner.name, "args": args, "tool_call_id": call_id})
        # On resume, the condition must not overrule a request that it made.
        asked = handle.request_about(ticket_id)
        if not asked and self.when and not await io.call(self.when, args):
            return unasked(proposal)
        request = as_request(proposal, "approval", ticket_id, self.policy)
        return decide(request, answer_type(self.inner.name, self.visible, False))

    async def _call(self, io: Driver, args: dict[str, Any]) -> Any:
        async_only = isinstance(self.inner, StructuredTool) and not self.inner.func
        if async_only:
            return await io.call(self.inner.ainvoke, args)
        return await io.either(self.inner.invoke, self.inner.ainvoke, args)

    def _refusal(self, runtime: ToolRuntime[Any, Any], text: str) -> ToolMessage:
        return ToolMessage(
            text, tool_call_id=runtime.tool_call_id, name=self.inner.name, status="error"
        )
