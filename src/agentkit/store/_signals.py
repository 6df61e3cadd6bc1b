"""Events from outside, kept for a thread until one of its waits takes them."""

import secrets
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from agentkit.errors import InputError
from agentkit.store import _audit, _threads
from agentkit.store._database import Row, Session, dump, load
from agentkit.store._requests import Request
from agentkit.store._threads import ENDED

MOST_KEPT = 1_000
_KEPT_SECONDS = 30 * 86_400
_DROPPED_AT_A_TIME = 10_000

# A sender who names no tenant reaches any. The thread may not have begun, and so have none yet.
_OF_THREAD = "thread_id = :thread_id AND graph = :graph"
_OF_THREAD += " AND coalesce(tenant = CAST(:tenant AS TEXT), TRUE)"


@dataclass(frozen=True, kw_only=True)
class Signal:
    thread_id: str
    graph: str
    tenant: str | None
    event: str
    payload: Any
    idempotency_key: str | None
    sent_by: str | None


def keep(session: Session, signal: Signal, now: float) -> bool:
    """It gives False for a repeat."""
    columns = vars(signal) | {"payload": dump(signal.payload)}
    same = f"{_OF_THREAD} AND event = :event AND idempotency_key = :idempotency_key"
    if session.first(f"SELECT 1 FROM agentkit_signals WHERE {same}", **columns):
        return False
    query = f"SELECT count(*) AS kept FROM agentkit_signals WHERE {_OF_THREAD} AND is_taken = 0"
    if session.execute(query, **columns)[0]["kept"] >= MOST_KEPT:
        raise InputError(
            f"Thread {signal.thread_id!r} has {MOST_KEPT:,} events that no wait has taken, so "
            "this one was not kept. Check the event's name and the thread's id."
        )
    columns |= {"id": _id_of(signal), "sent_at": now, "kept_until": now + _KEPT_SECONDS}
    if not session.insert_if_new("agentkit_signals", **columns):
        return False
    if (thread := _threads.find(session, signal.thread_id)) and thread.status != "new":
        _audit.record(session, thread.id, "signalled", now, name=signal.event, by=signal.sent_by)
    return True


def _id_of(signal: Signal) -> str:
    """Equal for a repeat, so that of two at once only one is kept."""
    key = signal.idempotency_key or secrets.token_hex(16)
    place = (signal.graph, signal.tenant, signal.thread_id, signal.event, key)
    return sha256(ascii(place).encode()).hexdigest()[:32]


def wake(session: Session, signal: Signal) -> bool:
    """Make the waits for this event due. It says whether there are any."""
    # The `||` keeps the planner off the indexes of all open requests.
    return bool(
        session.execute(
            "UPDATE agentkit_requests SET wake_at = 0 WHERE seq IN ("
            f" SELECT seq FROM agentkit_requests WHERE {_OF_THREAD} AND awaits = :event"
            "  AND status || '' = 'open' ORDER BY seq FOR UPDATE) RETURNING id",
            **vars(signal),
        )
    )


def take(session: Session, wait: Request) -> Row | None:
    """The oldest event for this wait that came before its time was up."""
    row = session.first(
        f"SELECT id, payload, sent_by FROM agentkit_signals WHERE {_OF_THREAD}"
        " AND event = :event AND is_taken = 0"
        + ("" if wait.expires_at is None else " AND sent_at <= :expires_at")
        + " ORDER BY seq LIMIT 1",
        thread_id=wait.thread_id,
        graph=wait.graph,
        tenant=wait.tenant,
        event=wait.awaits,
        expires_at=wait.expires_at,
    )
    if row:
        session.update("agentkit_signals", row["id"], is_taken=1, payload=None)
    return row and load(row, "payload")


def has_old(session: Session, now: float) -> bool:
    query = "SELECT 1 FROM agentkit_signals WHERE kept_until <= :now LIMIT 1"
    return bool(session.first(query, now=now))


def drop_old(session: Session, now: float) -> None:
    """An unfinished thread may still come to its wait, so its events get as long again."""
    old = "SELECT id FROM agentkit_signals WHERE kept_until <= :now"
    rows = session.execute(f"{old} LIMIT {_DROPPED_AT_A_TIME} FOR UPDATE SKIP LOCKED", now=now)
    for change in (
        "DELETE FROM agentkit_signals WHERE NOT EXISTS (SELECT 1 FROM agentkit_threads t"
        f" WHERE t.id = thread_id AND t.status NOT IN {('new', *ENDED)}) AND",
        "UPDATE agentkit_signals SET kept_until = :until WHERE",
    ):
        session.execute(
            f"{change} id IN (EACH_OF(:ids))",
            ids=dump([row["id"] for row in rows]),
            until=now + _KEPT_SECONDS,
        )
