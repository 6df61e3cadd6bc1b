"""The audit trail. An entry is written in the transaction of what it describes."""

from typing import Any

from agentkit.store._database import Row, Session, dump, load


def record(session: Session, thread_id: str, event: str, now: float, /, **details: Any) -> None:
    known = {name: value for name, value in details.items() if value is not None}
    session.insert(
        "agentkit_audit", thread_id=thread_id, event=event, details=dump(known), created_at=now
    )


def entries(session: Session, thread_id: str) -> list[Row]:
    query = "SELECT * FROM agentkit_audit WHERE thread_id = :thread_id ORDER BY seq"
    return [load(row, "details") for row in session.execute(query, thread_id=thread_id)]
