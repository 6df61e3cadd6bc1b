"""Carry out an approved call without ever repeating it blindly."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple
from uuid import NAMESPACE_OID, uuid5

from langgraph.errors import GraphInterrupt

from agentkit._common.drivers import Driver
from agentkit._common.json_data import storable
from agentkit._common.secrets import describe
from agentkit._traces.switch import current_tracer
from agentkit.blocks._gate import as_request, ruling
from agentkit.errors import ConfigurationError, ThreadBusyError
from agentkit.resilience import is_transient
from agentkit.store import WAIT_SECONDS, Action, Claim, Effect, RunHandle, doubt_about

KEY_PARAMETER = "idempotency_key"

_OUTCOME_SCHEMA = {
    "type": "object",
    "properties": {
        "type": {"enum": ["done", "retry", "abort"]},
        "result": {"description": "With done: what the call would have returned."},
        "notes": {"type": "string"},
    },
    "required": ["type"],
    "additionalProperties": False,
}


class Outcome(NamedTuple):
    """Only a tool is ever `refused`, or has a `reply`."""

    status: Literal["done", "duplicate", "aborted", "refused"]
    result: Any = None
    reply: str | None = None


Call = Callable[[Effect], Awaitable[Outcome]]
"""Makes this attempt, with its id as the idempotency key."""


def key_for(
    handle: RunHandle | None,
    ticket_id: str,
    action: Action,
    key: Callable[[dict[str, Any]], Any] | None,
) -> str:
    """The effect's idempotency key: from the business key if there is one, else the ticket's id."""
    if key is None:
        return ticket_id
    business_key = key(action["args"])
    if business_key is None or business_key == "":
        raise ConfigurationError(f"The business key of {action['name']!r} is empty.")
    tenant = [handle.thread.tenant] if handle and handle.thread.tenant else []
    return str(uuid5(NAMESPACE_OID, ascii((action["name"], str(business_key), *tenant))))


def outcome_of(effect: Effect, ticket_id: str) -> Outcome:
    """What an effect that is not in doubt means for this ticket."""
    if effect.status == "refused":
        return Outcome("refused", effect.error, effect.reply)
    first = effect.ticket_id == ticket_id
    return Outcome("done" if first else "duplicate", storable(effect.result), effect.reply)


@dataclass(frozen=True)
class ProtectedCall:
    """One ticket's effect. The ledger hears of each attempt before the service does.

    Attributes:
        leaves_doubt: Whether an error sends a call that is not idempotent to a person at once.
    """

    io: Driver
    handle: RunHandle
    ticket_id: str
    key: str
    action: Action
    idempotent: bool
    leaves_doubt: Callable[[Exception], bool] = is_transient

    async def run(self, call: Call) -> Outcome:
        in_flight = self.handle.effects.in_flight
        in_flight.append(self.ticket_id)
        try:
            return await self._until_known(call)
        finally:
            in_flight.remove(self.ticket_id)

    async def _until_known(self, call: Call) -> Outcome:
        repeat: int | None = None
        while True:
            effect, is_granted = await self._claim(repeat)
            if is_granted:
                effect = await self._attempt(effect, call)
            elif tracer := current_tracer():
                tracer.note_not_repeated(effect)
            if not effect.is_in_doubt:
                return outcome_of(effect, self.ticket_id)
            answer = self._ask_what_happened(effect)
            if answer["type"] == "abort":
                return Outcome("aborted")
            if answer["type"] == "done":
                result = answer.get("result")
                await self._finish(replace(effect, status="done", result=result, error=None))
            else:
                repeat = effect.attempt

    async def _claim(self, repeat: int | None) -> Claim:
        effects, deadline = self.handle.effects, time.monotonic() + WAIT_SECONDS
        claim = partial(effects.claim, self.key, self.ticket_id, self.action, repeat=repeat)
        while not (found := await self.io.call(claim, idempotent=self.idempotent)):
            if time.monotonic() > deadline:
                raise ThreadBusyError(
                    f"Another run is still carrying out {self.action['name']!r} with the same "
                    "business key. Recover this thread later."
                )
            await self.io.sleep(0.05)
        return Claim(*found)

    async def _attempt(self, effect: Effect, call: Call) -> Effect:
        once, tracer = partial(self._call_once, call, effect), current_tracer()
        try:
            made = await (tracer.attempt(effect, once) if tracer else once())
        except GraphInterrupt:
            raise  # a pause is no failure
        except Exception as error:
            effect = replace(effect, status="failed", error=describe(error))
            await self._finish(effect)
            # After a timeout or a lost connection, nobody knows whether it took effect.
            if self.idempotent or not self.leaves_doubt(error):
                raise
        else:
            effect = replace(effect, status="done", result=storable(made.result), reply=made.reply)
            if made.status == "refused":
                effect = replace(effect, status="refused", result=None, error=made.result)
            await self._finish(effect)
        return effect

    async def _call_once(self, call: Call, effect: Effect) -> Outcome:
        try:
            return await call(effect)
        except GraphInterrupt:
            if self.idempotent:
                raise
            # The function would run again, and could be handed the answer to "outcome unknown".
            raise ConfigurationError(
                f"{self.action['name']!r} is not idempotent, so it cannot pause: a resume would "
                "call it again. Ask in a node before it."
            ) from None

    async def _finish(self, effect: Effect) -> None:
        await self.io.call(self.handle.effects.finish, effect)

    def _ask_what_happened(self, effect: Effect) -> dict[str, Any]:
        cause = effect.error or "its worker stopped in mid-call; make sure that it is gone"
        content = effect.action | {
            "description": (
                f"The call to {self.action['name']} ended with its outcome unknown ({cause}). "
                "Check with the service, then answer done, retry or abort."
            ),
            KEY_PARAMETER: effect.id,
        }
        request = as_request(content, "outcome_unknown", doubt_about(self.ticket_id, effect))
        answer: dict[str, Any] = ruling(self.handle, request, _OUTCOME_SCHEMA).answer
        return answer
