"""Lists across threads: the inbox, and the work that nobody is doing.

Each query has an index of its own, so that its time follows its result and not the table.
"""

from collections.abc import Mapping

from agentkit._langgraph import tables
from agentkit.errors import InputError
from agentkit.store import _requests
from agentkit.store._database import Session
from agentkit.store._requests import DUE_AT, IS_LIVE, Request
from agentkit.store._scope import Scope
from agentkit.store._threads import LEASED

_DUE = f"status = 'open' AND {DUE_AT} <= :now"
_ENDING = f"{_DUE} AND (expires_at <= :now OR awaits IS NOT NULL)"
# What a deferring call has ended at the thread's present step is still to be given to the graph.
_HAS_ENDED_A_PAUSE = (
    "EXISTS (SELECT 1 FROM agentkit_requests r WHERE r.thread_id = t.id"
    " AND r.checkpoint_id = t.checkpoint_id"
    " AND (r.status = 'expired' OR (r.status = 'answered' AND r.awaits IS NOT NULL)))"
)
_MAY_CONTINUE = f"status = 'running' AND (queued = 1 OR recoveries > 0) AND NOT {LEASED}"


def inbox(
    session: Session, now: float, limit: int, after: str | None, equal: Mapping[str, str | None]
) -> list[Request]:
    given = [c for c in ("thread_id", "tenant", "name", "graph") if equal.get(c) is not None]
    # Only the narrowest column may use an index. A planner without statistics cannot tell which.
    indexed = given[:1] if "thread_id" in given or equal.get("tenant") else {*given} - {"tenant"}
    conditions = [
        f"{IS_LIVE} AND seq > :seq",
        *(f"{name}{'' if name in indexed else ' || :nothing'} = :{name}" for name in given),
    ]
    query = " AND ".join(conditions) + " ORDER BY seq LIMIT :limit"
    seq = 0 if after is None else _place_of(session, after, equal.get("tenant"))
    return _requests.select(session, query, now=now, limit=limit, seq=seq, nothing="", **equal)


def _place_of(session: Session, request_id: str, tenant: str | None) -> int:
    if not (
        row := session.first(
            f"SELECT seq FROM agentkit_requests WHERE id = :id AND {Scope(tenant).condition}"
            " UNION ALL SELECT seq FROM agentkit_dropped_requests WHERE id = :id",
            id=request_id,
            tenant=tenant,
        )
    ):
        raise InputError(f"There is no request {request_id!r} to list after. Start from the top.")
    return int(row["seq"])


def due(session: Session, graph: str, now: float) -> list[str]:
    """The threads with an expiry, a notice or the end of a wait to apply."""
    query = f"SELECT thread_id FROM agentkit_requests WHERE graph = :graph AND {_DUE}"
    rows = session.execute(f"{query} ORDER BY {DUE_AT}", graph=graph, now=now)
    return [*dict.fromkeys(row["thread_id"] for row in rows)]


def stalled(
    session: Session,
    graph: str | None,
    now: float,
    limit: int,
    include_failed: bool,
    tenant: str | None,
) -> list[str]:
    """Threads that nobody is running, with work, an expiry or an event due, oldest first."""
    of_graph = "AND graph = :graph" if graph else ""
    of_graph += f" AND {Scope(tenant).condition}"
    statuses = "'running', 'stalled'" + (", 'failed'" if include_failed else "")
    rows = session.execute(
        f"SELECT id, updated_at FROM agentkit_threads t WHERE status IN ({statuses}) {of_graph}"
        f" AND (queued = 0 OR {_HAS_ENDED_A_PAUSE}) AND NOT {LEASED}"
        " UNION SELECT id, updated_at FROM agentkit_threads WHERE id IN"
        f"  (SELECT thread_id FROM agentkit_requests WHERE {_ENDING} {of_graph})"
        " ORDER BY updated_at LIMIT :limit",
        graph=graph,
        tenant=tenant,
        now=now,
        limit=limit,
    )
    return [row["id"] for row in rows]


def continuable(session: Session, graph: str) -> list[str]:
    """Threads that any worker may continue by itself, oldest first."""
    return _threads_where(session, graph, _MAY_CONTINUE)


def to_cancel(session: Session, graph: str) -> list[str]:
    """Threads whose worker died before it could apply a cancel."""
    return _threads_where(session, graph, f"cancel_by IS NOT NULL AND NOT {LEASED}")


def unfinished(session: Session, graph: str) -> list[str]:
    return _threads_where(session, graph, "status IN ('running', 'waiting', 'failed', 'stalled')")


def _threads_where(session: Session, graph: str, condition: str) -> list[str]:
    query = f"SELECT id FROM agentkit_threads WHERE graph = :graph AND {condition}"
    return [row["id"] for row in session.execute(f"{query} ORDER BY updated_at", graph=graph)]


def claim_to_send(session: Session, graph: str, now: float, gap: float, limit: int) -> list[str]:
    """Threads that a worker should be told of. Each is given to one caller in `gap` seconds."""
    rows = session.execute(
        "UPDATE agentkit_threads SET sent_at = :now WHERE id IN ("
        " SELECT id FROM agentkit_threads WHERE (sent_at IS NULL OR sent_at <= :since) AND id IN ("
        f"  SELECT id FROM agentkit_threads WHERE graph = :graph AND {_MAY_CONTINUE}"
        f"   UNION SELECT thread_id FROM agentkit_requests WHERE graph = :graph AND {_DUE})"
        " ORDER BY updated_at LIMIT :limit FOR UPDATE SKIP LOCKED) RETURNING id",
        graph=graph,
        now=now,
        since=now - gap,
        limit=limit,
    )
    return [row["id"] for row in rows]


def checkpointed(session: Session, graph: str) -> list[str]:
    """The threads with checkpoints that belong to this graph or to none."""
    rows = session.execute("SELECT id FROM agentkit_threads WHERE graph <> :graph", graph=graph)
    foreign = {row["id"] for row in rows}
    return [thread_id for thread_id in tables.thread_ids(session) if thread_id not in foreign]
