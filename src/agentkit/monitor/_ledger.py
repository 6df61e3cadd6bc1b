"""Read the figures from the ledger."""

from collections import defaultdict

from agentkit.monitor._summary import Ended, Records
from agentkit.store._database import Session

_RUNS = (
    "SELECT graph, status, error, tokens, cost, unknown, cap_used,"
    " ended_at - started_at AS seconds FROM agentkit_runs"
    " WHERE ended_at >= :since AND status <> 'deferred'"
)
_SECONDS = {
    "answered": "SELECT graph, closed_at - created_at AS seconds FROM agentkit_requests"
    " WHERE status = 'answered' AND closed_at >= :since",
    "open": "SELECT graph, :now - created_at AS seconds FROM agentkit_requests"
    " WHERE status = 'open' AND (expires_at IS NULL OR expires_at > :now)",
    "idle": "SELECT graph, :now - coalesce((SELECT max(started_at + seconds) FROM agentkit_spans"
    "  WHERE thread_id = t.id AND started_at + seconds > t.updated_at), updated_at) AS seconds"
    " FROM agentkit_threads t WHERE status = 'running'",
}


def records(session: Session, since: float, now: float) -> dict[str, Records]:
    by_graph: dict[str, Records] = defaultdict(Records)
    for row in session.execute(_RUNS, since=since):
        # A killed run, and one from before these columns, recorded no usage.
        unknown = "tokens cost" if row["unknown"] is None else row["unknown"]
        run = Ended(
            failed=row["status"] == "killed" or row["error"] is not None,
            seconds=None if row["status"] == "killed" else row["seconds"],
            tokens=row["tokens"] or 0,
            cost=row["cost"] or 0.0,
            unknown=unknown.split(),
            cap_used=row["cap_used"] or 0.0,
        )
        by_graph[row["graph"]].runs.append(run)
    for name, query in _SECONDS.items():
        for row in session.execute(query, since=since, now=now):
            getattr(by_graph[row["graph"]], name).append(row["seconds"])
    return by_graph
