"""Runs in the ledger: one row for each stretch of work. A killed one ends when the next begins."""

from typing import Any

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


def end(session: Session, run_id: str, now: float, **outcome: Any) -> None:
    session.update("agentkit_runs", run_id, ended_at=now, **outcome)


def end_killed(session: Session, thread_id: str, now: float) -> None:
    session.execute(
        "UPDATE agentkit_runs SET status = 'killed', ended_at = :now"
        " WHERE thread_id = :thread_id AND ended_at IS NULL",
        thread_id=thread_id,
        now=now,
    )


def started_with(session: Session, thread_id: str, key: str) -> str | None:
    """The id of the run that applied the input with this idempotency key."""
    row = session.first(
        "SELECT id FROM agentkit_runs WHERE thread_id = :thread_id AND idempotency_key = :key",
        thread_id=thread_id,
        key=key,
    )
    return row["id"] if row else None
