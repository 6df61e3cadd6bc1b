"""The rows that a monitor sums up, each with its `graph`. All but `waits` have `seconds`."""

from agentkit.store._database import Row, Session
from agentkit.store._requests import IS_LIVE, TAKEOVER_TURN

_WAITS = "status = 'open' AND awaits IS NOT NULL"
# A take-over waits only while nobody has it, and how long a person then talks is no wait.
_PAUSES = f"turn <> '{TAKEOVER_TURN}'"
_LAST_CHANGE_OF_HANDS = (
    "FROM agentkit_audit a WHERE a.thread_id = r.thread_id AND a.created_at >= r.created_at"
    " AND a.event IN ('claimed', 'released') ORDER BY a.seq DESC LIMIT 1"
)
_QUERIES = {
    "runs": "SELECT graph, status, error, tokens, cost, unknown, cap_used,"
    " ended_at - started_at AS seconds FROM agentkit_runs"
    " WHERE ended_at >= :since AND status <> 'deferred'",
    "answered": "SELECT graph, closed_at - created_at AS seconds FROM agentkit_requests"
    f" WHERE status = 'answered' AND awaits IS NULL AND {_PAUSES} AND closed_at >= :since",
    "open": "SELECT graph, :now - created_at AS seconds FROM agentkit_requests"
    f" WHERE {IS_LIVE} AND {_PAUSES}",
    "unclaimed": f"SELECT graph, :now - coalesce((SELECT a.created_at {_LAST_CHANGE_OF_HANDS}),"
    f" r.created_at) AS seconds FROM agentkit_requests r WHERE {IS_LIVE} AND NOT {_PAUSES}"
    f" AND coalesce((SELECT a.event {_LAST_CHANGE_OF_HANDS}), '') <> 'claimed'",
    "idle": "SELECT graph, :now - coalesce((SELECT max(started_at + seconds) FROM agentkit_spans"
    "  WHERE thread_id = t.id AND started_at + seconds > t.updated_at), updated_at) AS seconds"
    " FROM agentkit_threads t WHERE status = 'running'",
    # A thread that sleeps past its time has no sweep, and is as stuck as a stalled one.
    "overslept": "SELECT graph, :now - min(expires_at) AS seconds FROM agentkit_requests"
    f" WHERE {_WAITS} AND expires_at <= :now"
    " AND (SELECT t.status FROM agentkit_threads t WHERE t.id = thread_id) = 'waiting'",
    "waits": "SELECT graph, node, count(*) AS count, min(expires_at) AS until,"
    " CASE WHEN min(awaits) = max(awaits) THEN min(awaits) END AS event FROM agentkit_requests"
    f" WHERE {_WAITS} AND (expires_at IS NULL OR expires_at > :now)",
}
_GROUPS = {
    "overslept": " GROUP BY graph, thread_id",
    "waits": " GROUP BY graph, node ORDER BY node",
}


def since(session: Session, start: float, now: float, tenant: str | None) -> dict[str, list[Row]]:
    def of_tenant(name: str) -> str:
        column = "(SELECT tenant FROM agentkit_threads WHERE id = thread_id)"
        return "" if tenant is None else f" AND {column if name == 'runs' else 'tenant'} = :tenant"

    return {
        name: session.execute(
            query + of_tenant(name) + _GROUPS.get(name, ""), since=start, now=now, tenant=tenant
        )
        for name, query in _QUERIES.items()
    }
