"""Carry out an approved call without ever repeating it blindly."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple
from uuid import NAMESPACE_OID, uuid5

from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from agentkit._common.drivers import Driver
from agentkit._common.json_data import storable
from agentkit._common.secrets import describe
from agentkit._traces.switch import current_tracer
from agentkit.blocks._doubt import Doubt
from agentkit.blocks._safeguards import Safeguards
from agentkit.errors import ConfigurationError, OutcomeUnknownError, ThreadBusyError
from agentkit.resilience import is_transient, may_follow_an_effect, wait_after
from agentkit.store import WAIT_SECONDS, Action, Claim, Effect, RunHandle

_MOST_CALLS_UNASKED = 3
_LONGEST_BACKOFF_SECONDS = 10


class Outcome(NamedTuple):
    """Only a tool has a `reply`, and only a refusal a `reason`."""

    status: Literal["done", "duplicate", "aborted", "refused"]
    result: Any = None
    reply: str | None = None
    reason: str | None = None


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
        return Outcome("refused", storable(effect.result), effect.reply, effect.error)
    if effect.status == "undone":
        return Outcome("aborted")
    first = effect.ticket_id == ticket_id
    return Outcome("done" if first else "duplicate", storable(effect.result), effect.reply)


@dataclass(frozen=True)
class ProtectedCall:
    """One ticket's effect. The ledger hears of each attempt before the service does.

    Attributes:
        leaves_doubt: Whether an error sends a call that is not idempotent to a person at once.
        in_an_undo: No error is raised, since nothing else would finish the undo. A repeat that is
            harmless is tried, and then a person is asked.
        undoes: The id of the effect that this call takes back.
    """

    io: Driver
    handle: RunHandle
    ticket_id: str
    key: str
    action: Action
    safeguards: Safeguards
    leaves_doubt: Callable[[Exception], bool] = is_transient
    in_an_undo: bool = False
    undoes: str | None = None

    async def run(self, call: Call) -> Outcome:
        while self.handle.thread.is_aside:  # It could repeat the very call that waits for approval.
            interrupt(self.action)
        in_flight = self.handle.effects.in_flight
        in_flight.append(self.ticket_id)
        try:
            return await self._until_known(call)
        finally:
            in_flight.remove(self.ticket_id)

    async def settle(self, effect: Effect, call: Call) -> Outcome:
        """Learn whether an attempt in doubt took effect. Only a repeat may be able to tell."""
        await self._record_if_known(effect)
        return await self.run(call)

    async def _record_if_known(self, effect: Effect) -> bool:
        """Known from the lookup, or with none, from an error that reads as a refusal."""
        verdict = await Doubt(self.handle, self.ticket_id, effect).look_up(self.io, self.safeguards)
        if verdict and verdict.type == "done":
            await self._finish(replace(effect, status="done", result=verdict.result, error=None))
        elif verdict or (effect.has_plainly_failed and not self.safeguards.lookup):
            await self._finish(replace(effect, status="refused"))
        else:
            return False
        return True

    def _takes_the_place_of(self, effect: Effect) -> bool:
        """Whether this run offers other arguments after a refusal, under the same business key."""
        earlier = self.handle.tickets.get(effect.ticket_id)
        is_own = earlier and earlier.is_ungated and earlier.id != self.ticket_id
        return bool(is_own) and effect.has_plainly_failed and effect.action != self.action

    async def _until_known(self, call: Call) -> Outcome:
        repeat, calls = None, 0
        while True:
            effect, is_granted = await self._claim(repeat)
            error = None
            if is_granted:
                (effect, error), calls = await self._attempt(effect, call), calls + 1
            elif self._takes_the_place_of(effect) and await self._record_if_known(effect):
                continue
            elif tracer := current_tracer():
                tracer.note_not_repeated(effect)
            if not effect.is_in_doubt:
                return outcome_of(effect, self.ticket_id)
            may_call_again = not error or (calls < _MOST_CALLS_UNASKED and is_transient(error))
            if error and may_call_again and self.safeguards.idempotent:
                await self._back_off(error, calls)
                continue
            doubt = Doubt(self.handle, self.ticket_id, effect)
            verdict = await doubt.look_up(self.io, self.safeguards)
            if not verdict or (verdict.type == "retry" and not may_call_again):
                verdict = doubt.ask_a_person(self.action, in_an_undo=self.in_an_undo)
            if verdict.type == "abort":
                return Outcome("aborted")
            if verdict.type == "retry" and self._takes_the_place_of(effect):
                await self._finish(replace(effect, status="refused"))
            elif verdict.type == "retry":
                repeat = doubt.subject
            elif effect.status == "undoing":
                await self.io.call(self.handle.effects.take_over, effect, self.ticket_id)
            else:
                await self._finish(
                    replace(effect, status="done", result=verdict.result, error=None)
                )

    async def _back_off(self, error: Exception, calls: int) -> None:
        seconds = wait_after(error, calls, _LONGEST_BACKOFF_SECONDS)
        await self.io.sleep(min(seconds, _LONGEST_BACKOFF_SECONDS))

    async def _claim(self, repeat: str | None) -> Claim:
        effects, deadline = self.handle.effects, time.monotonic() + WAIT_SECONDS
        claim = partial(
            effects.claim,
            self.key,
            self.ticket_id,
            self.action,
            idempotent=self.safeguards.idempotent,
            key_lifetime=self.safeguards.key_seconds,
            repeat=repeat,
            undoes=self.undoes,
        )
        while not (found := await self.io.call(claim)):
            if time.monotonic() > deadline:
                raise ThreadBusyError(
                    f"Another run is still carrying out {self.action['name']!r} with the same "
                    "business key. Recover this thread later."
                )
            await self.io.sleep(0.05)
        return Claim(*found)

    async def _attempt(self, effect: Effect, call: Call) -> tuple[Effect, Exception | None]:
        once, tracer = partial(self._call_once, call, effect), current_tracer()
        try:
            made = await (tracer.attempt(effect, once) if tracer else once())
        except GraphInterrupt:
            raise  # a pause is no failure
        except Exception as error:
            asks = isinstance(error, OutcomeUnknownError)
            is_unclear = effect.is_unclear or int(asks or may_follow_an_effect(error))
            effect = replace(effect, status="failed", error=describe(error), is_unclear=is_unclear)
            await self._finish(effect)
            # After a timeout or a lost connection, nobody knows whether it took effect.
            asks |= self.leaves_doubt(error) and not self.safeguards.idempotent
            if asks or self.in_an_undo:
                return replace(effect, updated_at=self.handle.now()), error
            raise
        effect = replace(effect, status="done", result=storable(made.result), reply=made.reply)
        if made.status == "refused":
            effect = replace(effect, status="refused", error=made.reason)
        await self._finish(effect)
        return effect, None

    async def _call_once(self, call: Call, effect: Effect) -> Outcome:
        try:
            return await call(effect)
        except GraphInterrupt:
            if self.safeguards.idempotent:
                raise
            # The function would run again, and could be handed the answer to "outcome unknown".
            raise ConfigurationError(
                f"{self.action['name']!r} is not idempotent, so it cannot pause: a resume would "
                "call it again. Ask in a node before it."
            ) from None

    async def _finish(self, effect: Effect) -> None:
        await self.io.call(self.handle.effects.finish, effect)
