"""One call of an action tool: from the model's arguments to the message that answers them."""

from dataclasses import dataclass
from typing import Any

from langchain_core.messages import ToolMessage
from pydantic import ValidationError

from agentkit._common.secrets import safe_message
from agentkit._langgraph import loop, side_writes
from agentkit.blocks._effect import Outcome, ProtectedCall, key_for
from agentkit.blocks._gate import check_resumable
from agentkit.blocks._tools import outputs
from agentkit.blocks._tools.approval import ToolGate
from agentkit.blocks._tools.arguments import Arguments
from agentkit.blocks._tools.attempt import Attempt, RepeatRefusedError
from agentkit.blocks._tools.calls import origin_of
from agentkit.resilience import has_transient_cause
from agentkit.store import Action, Effect, RunHandle


@dataclass
class ActionCall:
    attempt: Attempt
    arguments: Arguments

    def __post_init__(self) -> None:
        attempt = self.attempt
        self._io, self._terms, self._runtime = attempt.io, attempt.terms, attempt.runtime
        self._name, self._call_id = attempt.tool.name, attempt.runtime.tool_call_id

    async def run(self, sent: dict[str, Any]) -> Any:
        name, runtime, arguments = self._name, self._runtime, self.arguments
        if handle := RunHandle.current():
            check_resumable()
        else:
            self._terms.check_without_runner(name, arguments.takes_key)
        origin = origin_of(runtime, name, sent)
        if origin and origin.problem:
            return self._failure(origin.problem)
        try:
            shown = arguments.checked(sent, runtime)
        except ValueError as error:
            return self._misfit(error)

        call = {"name": name, "args": sent}
        gate = ToolGate(self._io, handle, runtime, self._terms, arguments, origin, call, shown)
        decision = await gate.decide()
        if decision["status"] != "approved":
            reason = decision["comment"] or "No reason was given."
            return self._failure(f"The call was not approved and did not run. {reason}")
        approved = decision["args"]
        if not gate.was_edited(decision):
            generated = {each: approved[each] for each in arguments.generated & approved.keys()}
            return await self._carry_out(gate, generated | sent, approved, None)
        try:
            edited = arguments.checked(approved, runtime)
        except ValueError as error:
            return self._misfit(error)
        return await self._carry_out(gate, approved, edited, edited)

    async def _carry_out(
        self, gate: ToolGate, given: dict[str, Any], approved: dict[str, Any], edited: Any
    ) -> Any:
        """The tool parses `given` itself, so its validators run once."""
        action = {"name": self._name, "args": approved}
        key = key_for(gate.handle, gate.ticket_id, action, self._terms.key)
        try:
            if gate.handle:
                ticket = await self._io.call(gate.issue, gate.handle, action)
                outcome = await self._protected(
                    gate.handle, ticket.id, ticket.key or key, action, given
                )
            else:
                call = self.arguments.call(given, key, self._runtime)
                outcome = await self.attempt.make(call, is_first=True)
        except RepeatRefusedError as error:
            return self._failure(
                f"An earlier attempt at this call may have taken effect. Its repeat failed: {error}"
            )
        return self._answer(outcome, edited)

    async def _protected(
        self, handle: RunHandle, ticket_id: str, key: str, action: Action, args: dict[str, Any]
    ) -> Outcome:
        """LangGraph cancels the tasks beside one that fails. A payment must still be recorded."""

        async def make(effect: Effect) -> Outcome:
            call = self.arguments.call(args, effect.id, self._runtime)
            return await self.attempt.make(call, is_first=effect.attempt == 1)

        protected = ProtectedCall(
            self._io, handle, ticket_id, key, action, self._terms, _is_unclear
        )
        return await self._io.shield(protected.run(make))

    def _answer(self, outcome: Outcome, edited: dict[str, Any] | None) -> Any:
        if outcome.status == "aborted":
            return self._failure("The call's outcome is unknown, and it was given up.")
        plain = outputs.plain_message(outcome, self._name, self._call_id)
        if outcome.status == "duplicate":
            # The first call's Command was meant for the state of its own thread.
            return outputs.with_note(plain, note="This was done before and was not repeated.")
        output = self.attempt.output
        if output is None and outcome.reply and (saver := loop.checkpointer()):
            output, written = outputs.unpacked(saver.serde, outcome.reply)
            side_writes.repeat(written)
        output = plain if output is None else output
        if edited is not None and (own := outputs.message_for(self._call_id, output)):
            noted = outputs.with_note(own, note="A reviewer changed the arguments.", args=edited)
            return outputs.with_message_replaced(output, own, noted)
        return output

    def _misfit(self, error: ValueError) -> ToolMessage:
        found = error.errors() if isinstance(error, ValidationError) else []
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}".removeprefix(": ") for e in found)
        reason = safe_message(ValueError("; ".join(problems)) if found else error)
        return self._failure(f"The arguments do not fit, and the call did not run. {reason}")

    def _failure(self, content: Any) -> ToolMessage:
        return outputs.failure(self._name, self._call_id, content)


def _is_unclear(error: Exception) -> bool:
    # A ToolNode would blame a ValidationError on the arguments, and tell the model to try again.
    return has_transient_cause(error) or isinstance(error, ValidationError)
