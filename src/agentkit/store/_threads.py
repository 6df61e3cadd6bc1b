"""Threads in the ledger: whose they are, how they stand, and who may write them now."""

from dataclasses import dataclass
from typing import Any, Literal

from agentkit.errors import LeaseLostError
from agentkit.store._database import Row, Session, dump, load

Status = Literal["new", "running", "waiting", "done", "failed", "stalled"]

_LEASED = "(lease IS NOT NULL AND lease_until > DB_NOW)"
_COLUMNS = (
    "id, graph, status, checkpoint_id, turn, requester, error, recipe, queued, recoveries, lease,"
    f" {_LEASED} AS leased"
)
_MAY_CONTINUE = f"status = 'running' AND (queued = 1 OR recoveries > 0) AND NOT {_LEASED}"


@dataclass(frozen=True)
class Lease:
    thread_id: str
    token: str
    seconds: float


@dataclass(frozen=True)
class Thread:
    """A thread's row.

    Attributes:
        status: `new` has had no input yet. `running` stays when its worker dies. `stalled` was
            left unfinished by something other than a Runner.
        checkpoint_id: The checkpoint at which a Runner last left the thread.
        turn: The id of the run that applied the latest input.
        recipe: What the command line needs to rebuild the graph.
        queued: Whether it was left at a step boundary, for any worker to continue.
        recoveries: How often a killed run of it may still be continued with nobody asking.
        leased: Whether a live worker holds the lease.
    """

    id: str
    graph: str
    status: Status
    checkpoint_id: str | None
    turn: str
    requester: str | None
    error: str | None
    recipe: Any
    queued: int
    recoveries: int
    lease: str | None
    leased: bool


def _thread(row: Row | None) -> Thread | None:
    return Thread(**load(row, "recipe")) if row else None


def find(session: Session, thread_id: str) -> Thread | None:
    query = f"SELECT {_COLUMNS} FROM agentkit_threads WHERE id = :id"
    return _thread(session.first(query, id=thread_id))


def create(session: Session, thread_id: str, graph: str, now: float, recipe: Any = None) -> None:
    """Claim the id for a graph, unless it is taken."""
    session.execute(
        "INSERT INTO agentkit_threads (id, graph, status, recipe, created_at, updated_at)"
        " VALUES (:id, :graph, 'new', :recipe, :now, :now) ON CONFLICT DO NOTHING",
        id=thread_id,
        graph=graph,
        recipe=dump(recipe),
        now=now,
    )


def update(session: Session, thread_id: str, now: float, **columns: Any) -> None:
    session.update("agentkit_threads", thread_id, updated_at=now, **columns)


def delete(session: Session, thread_id: str) -> None:
    session.execute("DELETE FROM agentkit_threads WHERE id = :id", id=thread_id)
    for table in ("runs", "requests", "tickets", "spans", "spending", "pruned"):
        session.execute(f"DELETE FROM agentkit_{table} WHERE thread_id = :id", id=thread_id)


def hold(session: Session, thread_id: str) -> None:
    """Keep a thread from being pruned until the transaction ends."""
    session.execute("SELECT 1 FROM agentkit_threads WHERE id = :id FOR KEY SHARE", id=thread_id)


def lock(session: Session, thread_id: str) -> Row | None:
    """The thread's row, which no worker can take or change until the transaction ends."""
    query = f"SELECT {_COLUMNS}, updated_at FROM agentkit_threads WHERE id = :id FOR UPDATE"
    return session.first(query, id=thread_id)


def acquire(session: Session, lease: Lease, graph: str) -> Thread | None:
    """Take the lease if it is free. The row lock waits out the old holder's last write."""
    row = session.first(
        "UPDATE agentkit_threads"
        " SET lease = :token, lease_seconds = :seconds, lease_until = DB_NOW + :seconds"
        " WHERE id = (SELECT id FROM agentkit_threads"
        f"  WHERE id = :id AND graph = :graph AND NOT {_LEASED} FOR UPDATE)"
        f" RETURNING {_COLUMNS}",
        id=lease.thread_id,
        graph=graph,
        token=lease.token,
        seconds=lease.seconds,
    )
    return _thread(row)


def check(session: Session, lease: Lease) -> None:
    """Refuse a transaction without the lease, and hold off a takeover until it ends."""
    query = "SELECT 1 FROM agentkit_threads WHERE id = :id AND lease = :token FOR KEY SHARE"
    if not session.first(query, id=lease.thread_id, token=lease.token):
        raise LeaseLostError(
            f"Another worker took over thread {lease.thread_id!r}, so this one saved nothing "
            "more. Read the outcome with Runner.get."
        )


def renew(session: Session, lease: Lease) -> None:
    _change_lease(session, lease, "lease_until = DB_NOW + lease_seconds")


def release(session: Session, lease: Lease) -> None:
    _change_lease(session, lease, "lease = NULL")


def _change_lease(session: Session, lease: Lease, change: str) -> None:
    session.execute(
        f"UPDATE agentkit_threads SET {change} WHERE id = :id AND lease = :token",
        id=lease.thread_id,
        token=lease.token,
    )


def stalled(
    session: Session, graph: str | None, now: float, limit: int, include_failed: bool
) -> list[str]:
    """Threads that nobody is running, with work or an expiry outstanding, oldest first."""
    of_graph = "AND graph = :graph" if graph else ""
    statuses = "'running', 'stalled'" + (", 'failed'" if include_failed else "")
    rows = session.execute(
        "SELECT id, updated_at FROM agentkit_threads"
        f" WHERE status IN ({statuses}) {of_graph} AND queued = 0 AND NOT {_LEASED}"
        " UNION SELECT id, updated_at FROM agentkit_threads WHERE id IN (SELECT thread_id"
        f"  FROM agentkit_requests WHERE status = 'open' {of_graph} AND expires_at <= :now)"
        " ORDER BY updated_at LIMIT :limit",
        graph=graph,
        now=now,
        limit=limit,
    )
    return [row["id"] for row in rows]


def continuable(session: Session, graph: str, limit: int) -> list[str]:
    """Threads that any worker may continue by itself, oldest first."""
    query = f"SELECT id FROM agentkit_threads WHERE graph = :graph AND {_MAY_CONTINUE}"
    rows = session.execute(f"{query} ORDER BY updated_at LIMIT :limit", graph=graph, limit=limit)
    return [row["id"] for row in rows]


def claim_to_send(session: Session, graph: str, now: float, gap: float, limit: int) -> list[str]:
    """Threads that a worker should be told of. Each is given to one caller in `gap` seconds."""
    rows = session.execute(
        "UPDATE agentkit_threads SET sent_at = :now WHERE id IN ("
        " SELECT id FROM agentkit_threads WHERE (sent_at IS NULL OR sent_at <= :since) AND id IN ("
        f"  SELECT id FROM agentkit_threads WHERE graph = :graph AND {_MAY_CONTINUE}"
        "   UNION SELECT thread_id FROM agentkit_requests"
        "   WHERE status = 'open' AND graph = :graph AND expires_at <= :now)"
        " ORDER BY updated_at LIMIT :limit FOR UPDATE SKIP LOCKED) RETURNING id",
        graph=graph,
        now=now,
        since=now - gap,
        limit=limit,
    )
    return [row["id"] for row in rows]


def checkpointed(session: Session, graph: str) -> list[str]:
    """The threads with checkpoints that belong to this graph or to none."""
    rows = session.execute(
        "SELECT DISTINCT thread_id FROM checkpoints WHERE NOT EXISTS"
        " (SELECT 1 FROM agentkit_threads WHERE id = thread_id AND graph <> :graph)",
        graph=graph,
    )
    return [row["thread_id"] for row in rows]
