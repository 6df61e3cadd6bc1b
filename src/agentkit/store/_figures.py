"""The rows that a monitor sums up, each with its `graph` and its `seconds`."""

from agentkit.store._database import Row, Session
from agentkit.store._requests import ASKS_A_PERSON

_QUERIES = {
    "runs": "SELECT graph, status, error, tokens, cost, unknown, cap_used,"
    " ended_at - started_at AS seconds FROM agentkit_runs"
    " WHERE ended_at >= :since AND status <> 'deferred'",
    "answered": "SELECT graph, closed_at - created_at AS seconds FROM agentkit_requests"
    " WHERE status = 'answered' AND awaits IS NULL AND closed_at >= :since",
    "open": "SELECT graph, :now - created_at AS seconds FROM agentkit_requests"
    f" WHERE {ASKS_A_PERSON} AND (expires_at IS NULL OR expires_at > :now)",
    "idle": "SELECT graph, :now - coalesce((SELECT max(started_at + seconds) FROM agentkit_spans"
    "  WHERE thread_id = t.id AND started_at + seconds > t.updated_at), updated_at) AS seconds"
    " FROM agentkit_threads t WHERE status = 'running'",
}


def since(session: Session, start: float, now: float, tenant: str | None) -> dict[str, list[Row]]:
    def of_tenant(name: str) -> str:
        column = "(SELECT tenant FROM agentkit_threads WHERE id = thread_id)"
        return "" if tenant is None else f" AND {column if name == 'runs' else 'tenant'} = :tenant"

    return {
        name: session.execute(query + of_tenant(name), since=start, now=now, tenant=tenant)
        for name, query in _QUERIES.items()
    }
