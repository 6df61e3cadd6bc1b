"""Carry out an approved call without ever repeating it blindly."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple
from uuid import NAMESPACE_OID, uuid5

from langgraph.errors import GraphInterrupt

from agentkit._common.drivers import Driver
from agentkit._common.secrets import describe
from agentkit.blocks._gate import as_request, ruling
from agentkit.errors import ConfigurationError, ThreadBusyError
from agentkit.resilience import is_transient
from agentkit.store import _effects
from agentkit.store._database import WAIT_SECONDS, Session, jsonable
from agentkit.store._effects import Action, Effect
from agentkit.store._handle import RunHandle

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

Call = Callable[[], Awaitable[Any]]


class Outcome(NamedTuple):
    status: Literal["done", "duplicate", "aborted"]
    result: Any = None


def key_for(ticket_id: str, action: Action, key: Callable[[dict[str, Any]], Any] | None) -> str:
    """The effect's idempotency key: from the business key if there is one, else the ticket's id."""
    if key is None:
        return ticket_id
    business_key = key(action["args"])
    if business_key is None or business_key == "":
        raise ConfigurationError(f"The business key of {action['name']!r} is empty.")
    return str(uuid5(NAMESPACE_OID, ascii((action["name"], str(business_key)))))


@dataclass(frozen=True)
class Performance:
    """One ticket's effect. The ledger hears of each attempt before the service does."""

    io: Driver
    handle: RunHandle
    ticket_id: str
    key: str
    action: Action
    idempotent: bool

    async def run(self, call: Call) -> Outcome:
        repeat: int | None = None
        while True:
            effect, is_ours = await self._claim_in_turn(repeat)
            if is_ours:
                effect = await self._attempt(effect, call)
            if effect.status == "done":
                first = effect.ticket_id == self.ticket_id
                return Outcome("done" if first else "duplicate", effect.result)
            answer = await self._ask_what_happened(effect)
            if answer["type"] == "abort":
                return Outcome("aborted")
            if answer["type"] == "done":
                await self._write(self._confirm, effect, answer.get("result"))
            else:
                repeat = effect.attempt

    async def _claim_in_turn(self, repeat: int | None) -> tuple[Effect, bool]:
        deadline = time.monotonic() + WAIT_SECONDS
        while not (claim := await self._write(self._claim, repeat)):
            if time.monotonic() > deadline:
                raise ThreadBusyError(
                    f"Another run is still carrying out {self.action['name']!r} with the same "
                    "business key. Recover this thread later."
                )
            await self.io.sleep(0.05)
        effect, is_ours = claim
        return effect, is_ours

    def _claim(self, session: Session, repeat: int | None) -> tuple[Effect, bool] | None:
        """The effect's record and whether to make the call; None while another run makes it."""
        attempt = self._new_attempt()
        if earlier := _effects.lock(session, attempt):
            by_another = earlier.ticket_id != self.ticket_id
            if by_another and _effects.is_in_flight(session, earlier):
                return None
            if by_another and earlier.status == "done":
                self._audit(session, earlier, "effect_skipped")
            if earlier.status == "done" or not (self.idempotent or earlier.attempt == repeat):
                return earlier, False
            attempt = replace(attempt, attempt=earlier.attempt + 1)
            _effects.save(session, attempt)
        self._audit(session, attempt, "effect_started")
        return attempt, True

    def _new_attempt(self) -> Effect:
        return Effect(
            id=self.key,
            thread_id=self.handle.thread.id,
            ticket_id=self.ticket_id,
            lease=self.handle.lease.token,
            action=self.action,
            status="started",
            attempt=1,
            result=None,
            error=None,
            updated_at=self.handle.clock(),
        )

    async def _attempt(self, effect: Effect, call: Call) -> Effect:
        try:
            result = await self._call_once(call)
        except GraphInterrupt:
            raise  # a pause is no failure
        except Exception as error:
            effect = replace(effect, status="failed", error=describe(error))
            await self._write(self._finish, effect)
            # After a timeout or a lost connection, nobody knows whether it took effect.
            if self.idempotent or not is_transient(error):
                raise
        else:
            effect = replace(effect, status="done", result=jsonable(result))
            await self._write(self._finish, effect)
        return effect

    async def _call_once(self, call: Call) -> Any:
        try:
            return await call()
        except GraphInterrupt:
            if self.idempotent:
                raise
            # The function would run again, and could be handed the answer to "outcome unknown".
            raise ConfigurationError(
                f"{self.action['name']!r} is not idempotent, so it cannot pause: a resume would "
                "call it again. Ask in a node before it."
            ) from None

    def _finish(self, session: Session, effect: Effect) -> None:
        latest = _effects.lock(session, effect)
        if latest and latest.status != "done" and latest.attempt == effect.attempt:
            _effects.save(session, replace(effect, updated_at=self.handle.clock()))
        self._audit(session, effect, f"effect_{effect.status}")

    def _confirm(self, session: Session, effect: Effect, result: Any) -> None:
        self._finish(session, replace(effect, status="done", result=result, error=None))

    async def _ask_what_happened(self, effect: Effect) -> dict[str, Any]:
        cause = effect.error or "its worker stopped in mid-call; make sure that it is gone"
        content = effect.action | {
            "description": (
                f"The call to {self.action['name']} ended with its outcome unknown ({cause}). "
                "Check with the service, then answer done, retry or abort."
            ),
            KEY_PARAMETER: self.key,
        }
        request = as_request(content, "outcome_unknown", f"{self.ticket_id}/{effect.attempt}")
        answer: dict[str, Any] = (
            await ruling(self.io, self.handle, request, _OUTCOME_SCHEMA)
        ).answer
        return answer

    def _audit(self, session: Session, effect: Effect, event: str) -> None:
        _effects.audit(session, self.handle.thread.id, effect, event, self.handle.clock())

    async def _write(self, work: Callable[..., Any], *args: Any) -> Any:
        return await self.io.call(self.handle.write, lambda session: work(session, *args))
