"""Call a tool once, and tell the ledger what came of it."""

from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.errors import GraphBubbleUp, is_invalid_resume
from langgraph.prebuilt import ToolRuntime

from agentkit._common.drivers import Driver
from agentkit._common.secrets import safe_message
from agentkit._langgraph import loop, side_writes
from agentkit.blocks._effect import Outcome
from agentkit.blocks._tools import outputs
from agentkit.blocks._tools.terms import Terms
from agentkit.resilience import NOT_MADE, Policy, behind_policy, is_refusal, with_body_wrapped


class RepeatRefusedError(Exception):
    """The service refused a repeat, which says nothing about the attempt before it."""


async def invoke(io: Driver, tool: BaseTool, call: Any, config: RunnableConfig | None) -> Any:
    if isinstance(tool, StructuredTool) and not tool.func:
        return await io.call(tool.ainvoke, call, config)
    return await io.either(tool.invoke, tool.ainvoke, call, config)


@dataclass
class Attempt:
    """`output` is what the tool gave, if this process has called it."""

    io: Driver
    tool: BaseTool
    terms: Terms
    policy: Policy | None
    runtime: ToolRuntime[Any, Any]
    config: RunnableConfig | None
    output: Any = None
    _is_repeat: bool = field(default=False, init=False)

    async def make(self, call: Any, *, is_first: bool) -> Outcome:
        # Any other action is repeated only when a person has found that it had no effect.
        self._is_repeat = self.terms.idempotent and not is_first
        config, written = side_writes.recording(self.config)
        try:
            self.output = await invoke(self.io, self._raising_tool(), call, config)
        except Exception as error:
            if not self._is_refusal(error):
                raise
            told = safe_message(error)
            told = told if self._is_repeat else f"The call had no effect. {told}"
            words = outputs.in_own_words(self.tool, error) or told
            self.output = outputs.failure(self.tool.name, self.runtime.tool_call_id, words)
        message = outputs.message_for(self.runtime.tool_call_id, self.output)
        saver = loop.checkpointer()
        reply = outputs.packed(saver.serde, self.output, written) if saver else None
        if not (message and message.status == "error"):
            return Outcome("done", outputs.result_in(message), reply)
        reason = safe_message(ValueError(message.text))
        if self._is_repeat:
            raise RepeatRefusedError(reason)
        return Outcome("refused", None, reply, reason)

    def _raising_tool(self) -> BaseTool:
        """A failure must reach the ledger before it is turned into a message for the model."""
        if self.policy:
            attempts = self.policy.attempts if self.terms.idempotent else 1
            tool = behind_policy(
                self.tool, replace(self.policy, attempts=attempts, may_retry=self._may_retry)
            )
        else:
            tool = with_body_wrapped(self.tool, lambda body: body)  # A copy that shares its state.
        tool.handle_tool_error = tool.handle_validation_error = False
        return tool

    def _may_retry(self) -> bool:
        self._is_repeat = True
        return bool(self.policy and self.policy.may_retry())

    def _is_refusal(self, error: Exception) -> bool:
        if isinstance(error, GraphBubbleUp) or is_invalid_resume(error):
            return False
        if isinstance(error, NOT_MADE):
            return True
        return (self.terms.refused_on or is_refusal)(error)
