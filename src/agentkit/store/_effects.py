"""Effects: each attempt at an approved call, recorded before the service hears of it."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from agentkit.store import _requests, _threads
from agentkit.store._database import Session, dump, load
from agentkit.store._lease import LeasedWriter
from agentkit.store._tickets import Action


@dataclass(frozen=True)
class Effect:
    """The latest attempt at an effect. Its `id` is the idempotency key."""

    id: str
    thread_id: str
    ticket_id: str
    lease: str
    action: Action
    status: Literal["started", "done", "failed"]
    attempt: int
    result: Any
    error: str | None
    updated_at: float


class Claim(NamedTuple):
    """The effect's record, and whether the claimant is now to make the call."""

    effect: Effect
    is_granted: bool


class Effects:
    """The effects of a held thread. A business key shares one with other threads."""

    def __init__(self, writer: LeasedWriter) -> None:
        self._writer = writer

    def claim(
        self, key: str, ticket_id: str, action: Action, *, idempotent: bool, repeat: int | None
    ) -> Claim | None:
        """Ask to make the call. It gives None while another run is making it.

        Args:
            repeat: The attempt that a person has allowed to be repeated.
        """
        writer = self._writer
        first = Effect(
            id=key,
            thread_id=writer.thread_id,
            ticket_id=ticket_id,
            lease=writer.lease.token,
            action=action,
            status="started",
            attempt=1,
            result=None,
            error=None,
            updated_at=writer.now(),
        )

        def claim(session: Session) -> Claim | None:
            attempt = replace(first, id=_key_in_use(session, first))
            if earlier := _lock(session, attempt):
                by_another = earlier.ticket_id != ticket_id
                if by_another and _is_in_flight(session, earlier):
                    return None
                if by_another and earlier.status == "done":
                    self._audit(session, earlier, "effect_skipped")
                # A service that knows the key ignores the arguments, so they must be the same.
                is_harmless = idempotent and not (by_another and earlier.action != action)
                if _requests.current(session, writer.thread_id, doubt_about(ticket_id, earlier)):
                    is_harmless = False  # A person has been asked, so it is for them to say.
                if earlier.status == "done" or not (is_harmless or earlier.attempt == repeat):
                    return Claim(earlier, is_granted=False)
                attempt = replace(attempt, attempt=earlier.attempt + 1)
                _save(session, attempt)
            self._audit(session, attempt, "effect_started")
            return Claim(attempt, is_granted=True)

        return writer.write(claim)

    def finish(self, effect: Effect) -> None:
        """Record how an attempt ended, unless a later one has taken its place."""

        def finish(session: Session) -> None:
            latest = _lock(session, effect)
            if latest and latest.status != "done" and latest.attempt == effect.attempt:
                _save(session, replace(effect, updated_at=self._writer.now()))
            self._audit(session, effect, f"effect_{effect.status}")

        self._writer.write(finish)

    def _audit(self, session: Session, effect: Effect, event: str) -> None:
        self._writer.audit(
            session,
            event,
            **effect.action,
            idempotency_key=effect.id,
            attempt=effect.attempt,
            result=effect.result,
            error=effect.error,
        )


def doubt_about(ticket_id: str, effect: Effect) -> str:
    """The subject of the request that asks how an attempt ended."""
    return f"{ticket_id}/{effect.attempt}"


def ticket_in_doubt(subject: str) -> str:
    """The ticket id that `doubt_about` was given."""
    return subject.rpartition("/")[0]


def _key_in_use(session: Session, first: Effect) -> str:
    """A ticket keeps the key of its first attempt, though a release may compute another."""
    row = session.first(
        "SELECT id FROM agentkit_effects WHERE thread_id = :thread_id AND ticket_id = :ticket_id",
        thread_id=first.thread_id,
        ticket_id=first.ticket_id,
    )
    return str(row["id"]) if row else first.id


def _lock(session: Session, first: Effect) -> Effect | None:
    """Lock and return the earlier record of this effect. With none, `first` becomes it."""
    if session.first(
        "INSERT INTO agentkit_effects"
        " (id, thread_id, ticket_id, lease, action, status, attempt, updated_at) VALUES"
        " (:id, :thread_id, :ticket_id, :lease, :action, :status, :attempt, :updated_at)"
        " ON CONFLICT DO NOTHING RETURNING id",
        **vars(first) | {"action": dump(first.action)},
    ):
        return None
    (row,) = session.execute(
        "SELECT * FROM agentkit_effects WHERE id = :id FOR UPDATE", id=first.id
    )
    return Effect(**load(row, "action", "result"))


def _is_in_flight(session: Session, effect: Effect) -> bool:
    """Whether a live worker is in the middle of the call."""
    owner = _threads.find(session, effect.thread_id) if effect.status == "started" else None
    return bool(owner and owner.leased and owner.lease == effect.lease)


def _save(session: Session, effect: Effect) -> None:
    columns = vars(effect) | {"action": dump(effect.action), "result": dump(effect.result)}
    session.update("agentkit_effects", columns.pop("id"), **columns)
