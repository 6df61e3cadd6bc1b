"""Read the figures from the ledger."""

from collections import defaultdict
from datetime import UTC, datetime

from agentkit.monitor._summary import Ended, Records, Waits
from agentkit.store import Ledger


def records(ledger: Ledger, seconds: float, tenant: str | None) -> dict[str, Records]:
    by_graph: dict[str, Records] = defaultdict(Records)
    figures = ledger.figures(seconds, tenant)
    for row in figures.pop("runs"):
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
    for row in figures.pop("waits"):
        until = None if row["until"] is None else datetime.fromtimestamp(row["until"], UTC)
        waits = Waits(node=row["node"], event=row["event"] or None, count=row["count"], until=until)
        by_graph[row["graph"]].waits.append(waits)
    figures["idle"] += figures.pop("overslept")
    figures["open"] += figures.pop("unclaimed")
    for name, rows in figures.items():
        for row in rows:
            getattr(by_graph[row["graph"]], name).append(row["seconds"])
    return by_graph
