"""A tool with what stands around it, always in one order: approval, the ledger, then the policy."""

from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import ToolRuntime

from agentkit._common.drivers import AWAITING, BLOCKING, Driver, run_blocking
from agentkit._common.secrets import safe_message
from agentkit._langgraph import running
from agentkit._traces.tags import GATE_TAG
from agentkit.blocks._tools import outputs
from agentkit.blocks._tools.action import ActionCall
from agentkit.blocks._tools.arguments import Arguments
from agentkit.blocks._tools.attempt import Attempt, invoke
from agentkit.blocks._tools.terms import Terms
from agentkit.resilience import NOT_MADE, Policy, behind_policy

_RUNTIME = "agentkit_runtime"


@dataclass(frozen=True)
class Guards:
    tool: BaseTool
    action: tuple[Terms, Arguments] | None = None
    policy: Policy | None = None

    @classmethod
    def of(cls, tool: BaseTool) -> "Guards":
        return tool.guards if isinstance(tool, GuardedTool | StandIn) else cls(tool)

    async def run(
        self,
        io: Driver,
        runtime: ToolRuntime[Any, Any],
        args: dict[str, Any],
        config: RunnableConfig | None = None,
    ) -> Any:
        try:
            return await self._run(io, runtime, args, config)
        except GraphBubbleUp:
            raise
        except Exception as error:
            if (words := self._words_for(error)) is None:
                raise
            return outputs.failure(self.tool.name, runtime.tool_call_id, words)

    async def _run(
        self,
        io: Driver,
        runtime: ToolRuntime[Any, Any],
        args: dict[str, Any],
        config: RunnableConfig | None,
    ) -> Any:
        if self.action:
            terms, arguments = self.action
            attempt = Attempt(io, self.tool, terms, self.policy, runtime, config)
            return await ActionCall(attempt, arguments).run(arguments.from_model(args))
        tool = behind_policy(self.tool, self.policy) if self.policy else self.tool
        call = {"name": tool.name, "args": args, "id": runtime.tool_call_id, "type": "tool_call"}
        return await invoke(io, tool, call, config)

    def _words_for(self, error: Exception) -> Any:
        """What the model is told of an error, or None if the error is to fail the run."""
        if self.action and (words := outputs.in_own_words(self.tool, error)) is not None:
            return words
        if not (self.policy and (isinstance(error, NOT_MADE) or self.policy.passes(error))):
            return None
        advice = "Go on without it, or tell the user to try again later."
        if self.action:
            advice = "It may have taken effect. Only a call with the very same arguments is safe."
        return f"{self.tool.name} is unavailable: {safe_message(error).rstrip('.')}. {advice}"


class GuardedTool(StructuredTool):
    """A tool of its own, for any `ToolNode`."""

    guards: Any

    @classmethod
    def around(cls, guards: Guards) -> "GuardedTool":
        # The annotation has the runtime injected, under a name that no real argument has.
        def run(agentkit_runtime: ToolRuntime[Any, Any], **args: Any) -> Any:
            return run_blocking(guards.run(BLOCKING, agentkit_runtime, args))

        async def arun(agentkit_runtime: ToolRuntime[Any, Any], **args: Any) -> Any:
            return await guards.run(AWAITING, agentkit_runtime, args)

        assert guards.action
        tool, (_, arguments) = guards.tool, guards.action
        return cls(
            name=tool.name,
            description=tool.description,
            args_schema=arguments.schema,
            return_direct=tool.return_direct,
            metadata=tool.metadata,
            tags=[GATE_TAG],
            extras=tool.extras,
            func=run,
            coroutine=arun,
            guards=guards,
        )


class StandIn(BaseTool):
    """Takes a tool's place for one call. It starts no run of its own, so a trace shows one call."""

    guards: Any
    runtime: Any

    @classmethod
    def of(cls, guards: Guards, runtime: ToolRuntime[Any, Any]) -> "StandIn":
        """Middleware further in finds the tool's own name, schema and metadata."""
        shown = {name: getattr(guards.tool, name) for name in BaseTool.model_fields}
        return cls.model_construct(**shown, guards=guards, runtime=runtime)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return run_blocking(self._call(BLOCKING, input, config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._call(AWAITING, input, config)

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("A stand-in is only invoked.")

    async def _call(self, io: Driver, call: Any, config: RunnableConfig | None) -> Any:
        runtime = self.runtime
        args = {name: value for name, value in call["args"].items() if name != _RUNTIME}
        if running.is_sent() or not self.guards.action:
            return await self.guards.run(io, runtime, args, config)
        # Calls that share a task take turns at its answers, and the Runner goes by their runs.
        tool = GuardedTool.around(self.guards)
        return await io.either(
            tool.invoke, tool.ainvoke, call | {"args": args | {_RUNTIME: runtime}}, config
        )
