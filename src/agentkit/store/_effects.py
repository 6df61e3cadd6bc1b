"""Tickets and effects in the ledger: what was approved, and what was then done."""

from dataclasses import dataclass
from typing import Any, Literal

from agentkit.store import _audit, _threads
from agentkit.store._database import Session, dump, load
from agentkit.store._threads import Thread

Action = dict[str, Any]
"""An action's `name` and `args`."""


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


def issue_ticket(session: Session, thread: Thread, ticket_id: str, action: Action) -> bool:
    """Store a ticket, and say whether that changed anything."""
    row = session.first(
        "INSERT INTO agentkit_tickets (thread_id, id, turn, action)"
        " VALUES (:thread_id, :id, :turn, :action) ON CONFLICT (thread_id, id)"
        " DO UPDATE SET action = :action WHERE agentkit_tickets.action <> :action RETURNING id",
        thread_id=thread.id,
        id=ticket_id,
        turn=thread.turn,
        action=dump(action),
    )
    return row is not None


def ticket(session: Session, thread: Thread, ticket_id: str) -> Action | None:
    """What the ticket approves, if it was issued on this thread since its latest input."""
    row = session.first(
        "SELECT action FROM agentkit_tickets"
        " WHERE thread_id = :thread_id AND id = :id AND turn = :turn",
        thread_id=thread.id,
        id=ticket_id,
        turn=thread.turn,
    )
    return load(row, "action")["action"] if row else None


def lock(session: Session, first: Effect) -> Effect | None:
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


def is_in_flight(session: Session, effect: Effect) -> bool:
    """Whether a live worker is in the middle of the call."""
    owner = _threads.find(session, effect.thread_id) if effect.status == "started" else None
    return bool(owner and owner.leased and owner.lease == effect.lease)


def save(session: Session, effect: Effect) -> None:
    columns = vars(effect) | {"action": dump(effect.action), "result": dump(effect.result)}
    session.update("agentkit_effects", columns.pop("id"), **columns)


def audit(session: Session, thread_id: str, effect: Effect, event: str, now: float) -> None:
    _audit.record(
        session,
        thread_id,
        event,
        now,
        **effect.action,
        idempotency_key=effect.id,
        attempt=effect.attempt,
        result=effect.result,
        error=effect.error,
    )
