"""Effects: each attempt at an approved call, recorded before the service hears of it."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple
from uuid import NAMESPACE_OID, uuid5

from langgraph.errors import GraphDrained

from agentkit.store import _requests, _threads
from agentkit.store._database import Session, dump, load
from agentkit.store._lease import LeasedWriter
from agentkit.store._scope import NO_TENANT
from agentkit.store._tickets import Action, Ticket


@dataclass(frozen=True)
class Effect:
    """The latest attempt at an effect. Its `id` is the idempotency key.

    Attributes:
        status: `refused` is certain to have had no effect, and is final. `failed` is not.
        reply: For a tool: all that it returned, serialised.
    """

    id: str
    thread_id: str
    ticket_id: str
    lease: str
    action: Action
    status: Literal["started", "done", "failed", "refused"]
    attempt: int
    result: Any
    error: str | None
    updated_at: float
    reply: str | None = None
    tenant: str = NO_TENANT

    @property
    def is_in_doubt(self) -> bool:
        return self.status in ("started", "failed")


class Claim(NamedTuple):
    """The effect's record, and whether the claimant is now to make the call."""

    effect: Effect
    is_granted: bool


class Effects:
    """The effects of a held thread. A business key shares one with the tenant's other threads.

    Attributes:
        in_flight: The tickets whose calls are being made, which the run must wait for.
    """

    def __init__(self, writer: LeasedWriter, tenant: str) -> None:
        self._writer, self._tenant = writer, tenant
        self.in_flight: list[str] = []

    def of_tickets(self, tickets: list[Ticket]) -> list[Effect | None]:
        """Each one's own, or that of the earlier call which it repeats."""
        ids, keys = dump([t.id for t in tickets]), dump([t.key for t in tickets if t.key])
        found = self._find(
            "(ticket_id IN (EACH_OF(:ids)) OR id IN (EACH_OF(:keys)))", ids=ids, keys=keys
        )
        by_ticket, by_key = {e.ticket_id: e for e in found}, {e.id: e for e in found}
        return [by_ticket.get(ticket.id) or by_key.get(ticket.key or "") for ticket in tickets]

    def in_doubt(self, action: Action) -> list[Effect]:
        """The thread's attempts at this very call whose outcome nobody knows."""
        return [e for e in self._find("status IN ('started', 'failed')") if e.action == action]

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
            tenant=self._tenant,
        )

        def claim(session: Session) -> Claim | None:
            attempt = replace(first, id=_key_in_use(session, first))
            # A service would answer the key of a refused call with the same refusal.
            while (earlier := _lock(session, attempt)) and earlier.status == "refused":
                if earlier.ticket_id == ticket_id:
                    return Claim(earlier, is_granted=False)
                attempt = replace(attempt, id=str(uuid5(NAMESPACE_OID, f"after {earlier.id}")))
            if earlier:
                by_another = earlier.ticket_id != ticket_id
                if by_another and _is_in_flight(session, earlier):
                    return None
                if by_another and earlier.status == "done":
                    self.audit(session, earlier, "effect_skipped")
                # A service that knows the key ignores the arguments, so they must be the same.
                is_harmless = idempotent and not (by_another and earlier.action != action)
                if _requests.current(session, writer.thread_id, doubt_about(ticket_id, earlier)):
                    is_harmless = False  # A person has been asked, so it is for them to say.
                if earlier.status == "done" or not (is_harmless or earlier.attempt == repeat):
                    return Claim(earlier, is_granted=False)
                attempt = replace(attempt, attempt=earlier.attempt + 1)
                _save(session, attempt)
            if writer.lease.cancelled.is_set():
                raise GraphDrained("cancelled")
            self.audit(session, attempt, "effect_started")
            return Claim(attempt, is_granted=True)

        return writer.write(claim)

    def finish(self, effect: Effect) -> None:
        """Record how an attempt ended, unless a later one has taken its place."""

        def finish(session: Session) -> None:
            latest = _lock(session, effect)
            if latest and latest.status != "done" and latest.attempt == effect.attempt:
                _save(session, replace(effect, updated_at=self._writer.now()))
            self.audit(
                session, effect, "effect_done" if effect.status == "done" else "effect_failed"
            )

        self._writer.write(finish)

    def audit(self, session: Session, effect: Effect, event: str) -> None:
        self._writer.audit(
            session,
            event,
            **effect.action,
            idempotency_key=effect.id,
            attempt=effect.attempt,
            result=effect.result,
            error=effect.error,
            refused=effect.status == "refused" or None,
        )

    def _find(self, condition: str, **params: Any) -> list[Effect]:
        query = "SELECT * FROM agentkit_effects WHERE thread_id = :id AND tenant = :tenant"
        params |= {"id": self._writer.thread_id, "tenant": self._tenant}
        rows = self._writer.read(lambda s: s.execute(f"{query} AND {condition}", **params))
        return [Effect(**load(row, "action", "result")) for row in rows]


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
        " (id, thread_id, ticket_id, lease, action, status, attempt, updated_at, tenant) VALUES"
        " (:id, :thread_id, :ticket_id, :lease, :action, :status, :attempt, :updated_at, :tenant)"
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
