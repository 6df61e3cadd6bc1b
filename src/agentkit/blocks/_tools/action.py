"""One call of an action tool: from the model's arguments to the message that answers them."""

from dataclasses import dataclass
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.errors import GraphBubbleUp, is_invalid_resume
from langgraph.prebuilt import ToolRuntime
from pydantic import ValidationError

from agentkit._common.drivers import Driver
from agentkit._common.secrets import safe_message
from agentkit._langgraph import loop
from agentkit.blocks._effect import Outcome, ProtectedCall, key_for
from agentkit.blocks._gate import check_resumable, needs_runner
from agentkit.blocks._tools import outputs
from agentkit.blocks._tools.approval import ToolGate
from agentkit.blocks._tools.arguments import Arguments
from agentkit.blocks._tools.calls import origin_of
from agentkit.blocks._tools.terms import Terms
from agentkit.resilience import NOT_MADE, has_transient_cause, is_refusal
from agentkit.store import Action, RunHandle


async def invoke(io: Driver, tool: BaseTool, call: Any, config: RunnableConfig | None) -> Any:
    if isinstance(tool, StructuredTool) and not tool.func:
        return await io.call(tool.ainvoke, call, config)
    return await io.either(tool.invoke, tool.ainvoke, call, config)


@dataclass
class ActionCall:
    io: Driver
    tool: BaseTool
    arguments: Arguments
    terms: Terms
    runtime: ToolRuntime[Any, Any]
    config: RunnableConfig | None
    _output: Any = None

    async def run(self, sent: dict[str, Any]) -> Any:
        name, handle = self.tool.name, RunHandle.current()
        check_resumable() if handle else self._check_without_runner()
        origin = origin_of(self.runtime, name, sent)
        if origin and origin.problem:
            return self._failure(origin.problem)
        try:
            args = self.arguments.checked(sent, self.runtime)
        except ValueError as error:
            return self._misfit(error)
        call = {"name": name, "args": sent}
        gate = ToolGate(
            self.io, handle, self.runtime, self.terms, self.arguments, origin, call, args
        )
        decision = await gate.decide()
        if decision["status"] != "approved":
            reason = decision["comment"] or "No reason was given."
            return self._failure(f"The call was not approved and did not run. {reason}")
        try:
            approved = self.arguments.checked(decision["args"], self.runtime)
        except ValueError as error:
            return self._misfit(error)

        action = {"name": name, "args": approved}
        given = sent if approved == args else decision["args"]
        key = key_for(gate.ticket_id, action, self.terms.key)
        if handle:
            ticket = await self.io.call(gate.issue, handle, decision, action)
            outcome = await self._protected(handle, ticket.id, ticket.key or key, action, given)
        else:
            outcome = await self._attempt(given, key, is_first=True)
        return self._answer(outcome, None if approved == args else approved)

    def _check_without_runner(self) -> None:
        subject = f"The action tool {self.tool.name!r}"
        if not self.terms.idempotent:
            raise needs_runner(f"{subject} is not idempotent")
        if self.terms.policy:
            raise needs_runner(f"{subject} has an approval policy")
        if self.terms.key and not self.arguments.takes_key:
            raise needs_runner(f"{subject} has a business key but takes no idempotency_key")

    async def _protected(
        self, handle: RunHandle, ticket_id: str, key: str, action: Action, args: dict[str, Any]
    ) -> Outcome:
        """LangGraph cancels the tasks beside one that fails. A payment must still be recorded."""
        idempotent = self.terms.idempotent
        protected = ProtectedCall(self.io, handle, ticket_id, key, action, idempotent, _is_unclear)
        return await self.io.shield(
            protected.run(
                lambda effect: self._attempt(args, effect.id, is_first=effect.attempt == 1)
            )
        )

    async def _attempt(self, args: dict[str, Any], key: str, *, is_first: bool) -> Outcome:
        # A failure must reach the ledger before it is turned into a message for the model.
        handling = {"handle_tool_error": False, "handle_validation_error": False}
        tool, call = (
            self.tool.model_copy(update=handling),
            self.arguments.call(args, key, self.runtime),
        )
        try:
            self._output = await invoke(self.io, tool, call, self.config)
        except Exception as error:
            if not self._is_refusal(error, is_first):
                raise
            words = outputs.in_own_words(self.tool, error)
            self._output = self._failure(words or f"The call had no effect. {safe_message(error)}")
        message = outputs.message_for(self.runtime.tool_call_id, self._output)
        saver = loop.checkpointer()
        reply = outputs.packed(saver.serde, self._output) if saver else None
        if message and message.status == "error":
            return Outcome("refused", safe_message(ValueError(message.text)), reply)
        return Outcome("done", outputs.result_in(message), reply)

    def _is_refusal(self, error: Exception, is_first: bool) -> bool:
        if isinstance(error, GraphBubbleUp) or is_invalid_resume(error):
            return False
        if isinstance(error, NOT_MADE):
            return is_first
        if self.terms.refused_on:
            return self.terms.refused_on(error)
        return is_refusal(error, may_be_repeat=self.terms.idempotent)

    def _answer(self, outcome: Outcome, edited: dict[str, Any] | None) -> Any:
        name, call_id = self.tool.name, self.runtime.tool_call_id
        if outcome.status == "aborted":
            return self._failure("The call's outcome is unknown, and it was given up.")
        if outcome.status == "duplicate":
            # The first call's Command was meant for the state of its own thread.
            message = plain_message(outcome, name, call_id)
            return outputs.with_note(message, note="This was done before and was not repeated.")
        output = self._output
        if output is None and outcome.reply and (saver := loop.checkpointer()):
            output = outputs.unpacked(saver.serde, outcome.reply)
        output = plain_message(outcome, name, call_id) if output is None else output
        if edited is not None and (own := outputs.message_for(call_id, output)):
            noted = outputs.with_note(own, note="A reviewer changed the arguments.", args=edited)
            return outputs.with_message_replaced(output, own, noted)
        return output

    def _misfit(self, error: ValueError) -> ToolMessage:
        found = error.errors() if isinstance(error, ValidationError) else []
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}".removeprefix(": ") for e in found)
        reason = safe_message(ValueError("; ".join(problems)) if found else error)
        return self._failure(f"The arguments do not fit, and the call did not run. {reason}")

    def _failure(self, content: Any) -> ToolMessage:
        return outputs.failure(self.tool.name, self.runtime.tool_call_id, content)


def plain_message(outcome: Outcome, name: str, call_id: str | None) -> ToolMessage:
    """From the result alone, as a person gave it or another call had it."""
    text = outputs.as_text(outcome.result)
    if outcome.status == "refused":
        return outputs.failure(name, call_id, text)
    return ToolMessage(text, tool_call_id=call_id or "", name=name)


def _is_unclear(error: Exception) -> bool:
    # A ToolNode would blame a ValidationError on the arguments, and tell the model to try again.
    return has_transient_cause(error) or isinstance(error, ValidationError)
