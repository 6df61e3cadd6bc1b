"""Effects: each attempt at an approved call, recorded before the service hears of it."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple
from uuid import NAMESPACE_OID, uuid5

from langgraph.errors import GraphDrained

from agentkit.store import _outcomes, _requests, _threads
from agentkit.store._database import Row, Session, dump, load
from agentkit.store._lease import LeasedWriter
from agentkit.store._scope import NO_TENANT
from agentkit.store._tickets import Action, Ticket

_UNDO = "/undo"
_USED_UP = ("refused", "undone")


@dataclass(frozen=True)
class Effect:
    """The latest attempt at an effect. Its `id` is the idempotency key.

    Attributes:
        status: `refused` is certain to have had no effect, and is final. `failed` is not.
            `undoing` was done, and its undo has begun.
        reply: For a tool: all that it returned, serialised.
        first_sent_at: When the service may have first seen the key. Older rows lack it.
        is_unclear: Whether an attempt ended in a way that does not say that it failed.
        generation: How many keys its business key has used up, by a refusal or an undo.
        undoes: For an undo: the id of the effect that it takes back.
        is_given_up: Whether a person has stopped looking into it. Nothing is paid or refused by it.
    """

    id: str
    thread_id: str
    ticket_id: str
    lease: str
    action: Action
    status: Literal["started", "done", "failed", "refused", "undoing", "undone"]
    attempt: int
    result: Any
    error: str | None
    updated_at: float
    reply: str | None = None
    tenant: str = NO_TENANT
    first_sent_at: float | None = None
    is_unclear: int = 0
    generation: int = 0
    undoes: str | None = None
    is_given_up: int = 0

    @property
    def is_in_doubt(self) -> bool:
        return self.status in ("started", "failed", "undoing")

    @property
    def was_made(self) -> bool:
        return self.status in ("done", "undoing", "undone")

    @property
    def has_plainly_failed(self) -> bool:
        """Whether each attempt raised an error that reads as a refusal. That is no proof."""
        return self.status == "failed" and not self.is_unclear

    def has_outlived(self, key_lifetime: float | None, now: float) -> bool:
        """Whether the service may have forgotten the key."""
        return key_lifetime is not None and self.key_sent_at + key_lifetime <= now

    @property
    def key_sent_at(self) -> float:
        return self.updated_at if self.first_sent_at is None else self.first_sent_at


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

    def holding(self, key: str) -> Effect | None:
        """The finished effect, of any thread, that makes a new call under this key a duplicate."""

        def holding(session: Session) -> Effect | None:
            query, live = "SELECT * FROM agentkit_effects WHERE id = :id", key
            while (row := session.first(query, id=live)) and row["status"] in _USED_UP:
                live = _key_after(live)
            return effect_of(row) if row and row["status"] == "done" else None

        return self._writer.read(holding)

    def release(self, effect: Effect) -> None:
        """Record that a finished effect has come to nothing, which frees its business key."""

        def release(session: Session) -> None:
            latest = _lock(session, effect)
            if latest and latest.status == "done":
                error, now = "It was accepted, and later came to nothing.", self._writer.now()
                latest = replace(latest, status="refused", error=error, updated_at=now)
                _save(session, latest)
                _outcomes.note_released(session, effect.id)
                self.audit(session, latest, "effect_released")

        self._writer.write(release)

    def claim(
        self,
        key: str,
        ticket_id: str,
        action: Action,
        *,
        idempotent: bool,
        key_lifetime: float | None,
        repeat: str | None,
        undoes: str | None,
    ) -> Claim | None:
        """Ask to make the call. It gives None while another run is making it.

        Args:
            repeat: The `doubt_about` an attempt that was found to have had no effect.
        """
        writer, now = self._writer, self._writer.now()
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
            updated_at=now,
            tenant=self._tenant,
            first_sent_at=now,
            undoes=undoes,
        )

        def claim(session: Session) -> Claim | None:
            attempt, earlier = _under_a_live_key(session, first, repeat)
            if earlier:
                by_another = earlier.ticket_id != ticket_id
                if by_another and _is_in_flight(session, earlier):
                    return None
                if by_another and earlier.status == "done":
                    self.audit(session, earlier, "effect_skipped")
                if earlier.status not in ("started", "failed"):
                    return Claim(earlier, is_granted=False)
                doubt = doubt_about(ticket_id, earlier)
                is_remembered = not earlier.has_outlived(key_lifetime, now)
                is_harmless = idempotent and is_remembered
                # A service that knows the key ignores the arguments, so they must be the same.
                is_harmless &= not (by_another and earlier.action != action)
                # Once a person has been asked, it is for them to say.
                is_harmless &= not _requests.current(session, writer.thread_id, doubt)
                if not (is_harmless or doubt == repeat):
                    return Claim(earlier, is_granted=False)
                attempt = replace(
                    attempt,
                    attempt=earlier.attempt + 1,
                    generation=earlier.generation,
                    first_sent_at=earlier.key_sent_at if is_remembered else now,
                    is_unclear=int(doubt != repeat and not earlier.has_plainly_failed),
                )
                _save(session, attempt)
            if undoes:
                session.update("agentkit_effects", undoes, status="undoing", lease=attempt.lease)
            if writer.lease.cancelled.is_set():
                raise GraphDrained("cancelled")
            self.audit(session, attempt, "effect_started")
            return Claim(attempt, is_granted=True)

        def claim_and_note(session: Session) -> Claim | None:
            if found := claim(session):
                self._note_outcome(session, ticket_id, found.effect)
            return found

        return writer.write(claim_and_note)

    def take_over(self, effect: Effect, ticket_id: str) -> None:
        """An effect stands though its undo was begun. This ticket gets it, so that undo ends."""
        owner = {"thread_id": self._writer.thread_id, "ticket_id": ticket_id}

        def take_over(session: Session) -> None:
            latest = _lock(session, effect)
            if latest and latest.status == "undoing" and not _is_in_flight(session, latest):
                session.update("agentkit_effects", effect.id, status="done", **owner)
                self.audit(session, latest, "effect_skipped")
                self._note_outcome(session, ticket_id, replace(latest, status="done"))

        self._writer.write(take_over)

    def note_lookup(self, effect: Effect, **found: Any) -> None:
        about = effect.action | {"idempotency_key": effect.id, "attempt": effect.attempt}
        self._writer.defer(lambda s: self._writer.audit(s, "looked_up", **about, **found))

    def finish(self, effect: Effect) -> None:
        """Record how an attempt ended, unless a later one has taken its place."""

        def finish(session: Session) -> None:
            latest = _lock(session, effect)
            is_open = latest and latest.status in ("started", "failed")
            if latest and is_open and latest.attempt == effect.attempt:
                _save(session, replace(effect, updated_at=self._writer.now()))
                if effect.undoes and effect.status == "done":
                    session.update("agentkit_effects", effect.undoes, status="undone")
                elif effect.status == "done":
                    _outcomes.note_done(
                        session, self._writer.thread_id, effect.ticket_id, effect.id
                    )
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
            undoes=effect.undoes,
        )

    def _note_outcome(self, session: Session, ticket_id: str, effect: Effect) -> None:
        outcome: _outcomes.Outcome = "owed"
        if effect.ticket_id == ticket_id and effect.was_made:
            outcome = "done"
        elif effect.status == "done":
            outcome = "duplicate"
        _outcomes.note_effect(session, self._writer.thread_id, ticket_id, effect.id, outcome)

    def _find(self, condition: str, **params: Any) -> list[Effect]:
        query = "SELECT * FROM agentkit_effects WHERE thread_id = :id AND tenant = :tenant"
        params |= {"id": self._writer.thread_id, "tenant": self._tenant}
        rows = self._writer.read(lambda s: s.execute(f"{query} AND {condition}", **params))
        return [*map(effect_of, rows)]


def effect_of(row: Row) -> Effect:
    return Effect(**load(row, "action", "result"))


def doubt_about(ticket_id: str, effect: Effect) -> str:
    """The subject of the request that asks how an attempt ended."""
    generation = f" of key {effect.generation}" if effect.generation else ""
    return f"{ticket_id}/{effect.attempt}{generation}{' undoing' * (effect.status == 'undoing')}"


def ticket_to_undo(ticket_id: str) -> str:
    """What stands for a ticket in the effect that undoes its own."""
    return ticket_id + _UNDO


def ticket_in_doubt(subject: str) -> str:
    """The ticket that a `doubt_about` goes back to."""
    return subject.rpartition("/")[0].removesuffix(_UNDO)


def _under_a_live_key(
    session: Session, first: Effect, repeat: str | None
) -> tuple[Effect, Effect | None]:
    """The attempt under the key that it is to use, and the earlier record of that key.

    A service would answer the key of a refused or an undone call as it did the first time.
    """
    attempt = replace(first, id=_key_in_use(session, first))
    while earlier := _lock(session, attempt):
        if earlier.status == "undoing" and doubt_about(first.ticket_id, earlier) == repeat:
            _save(session, earlier := replace(earlier, status="undone"))
        if earlier.status not in _USED_UP or earlier.ticket_id == first.ticket_id:
            break
        attempt = replace(attempt, id=_key_after(earlier.id), generation=earlier.generation + 1)
    return attempt, earlier


def _key_after(key: str) -> str:
    return str(uuid5(NAMESPACE_OID, f"after {key}"))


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
    if session.insert_if_new("agentkit_effects", **_columns(first)):
        return None
    (row,) = session.execute(
        "SELECT * FROM agentkit_effects WHERE id = :id FOR UPDATE", id=first.id
    )
    return effect_of(row)


def _is_in_flight(session: Session, effect: Effect) -> bool:
    """Whether a live worker is in the middle of the call, or of its undo."""
    is_begun = effect.status in ("started", "undoing")
    owner = _threads.find(session, effect.thread_id) if is_begun else None
    return bool(owner and owner.leased and owner.lease == effect.lease)


def _save(session: Session, effect: Effect) -> None:
    columns = _columns(effect)
    session.update("agentkit_effects", columns.pop("id"), **columns)


def _columns(effect: Effect) -> Row:
    return vars(effect) | {"action": dump(effect.action), "result": dump(effect.result)}
