"""Runs in the ledger: one row for each stretch of work. A killed run's row never ends."""

from agentkit.store._database import Session
from agentkit.store._threads import Thread


def begin(
    session: Session, run_id: str, thread: Thread, kind: str, key: str | None, now: float
) -> None:
    session.insert(
        "agentkit_runs",
        id=run_id,
        thread_id=thread.id,
        graph=thread.graph,
        kind=kind,
        idempotency_key=key,
        status="running",
        started_at=now,
    )


def end(session: Session, run_id: str, status: str, error: str | None, now: float) -> None:
    session.update("agentkit_runs", run_id, status=status, error=error, ended_at=now)


def started_with(session: Session, thread_id: str, key: str) -> str | None:
    """The id of the run that applied the input with this idempotency key."""
    row = session.first(
        "SELECT id FROM agentkit_runs WHERE thread_id = :thread_id AND idempotency_key = :key",
        thread_id=thread_id,
        key=key,
    )
    return row["id"] if row else None
