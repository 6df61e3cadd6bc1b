"""What the tasks of a step have spent, which the state holds only once that step has ended."""

from typing import Any

from agentkit.store._database import Session, dump, load


def save(session: Session, thread_id: str, checkpoint_id: str, record: dict[str, Any]) -> None:
    session.execute(
        "INSERT INTO agentkit_spending (thread_id, checkpoint_id, id, record)"
        " VALUES (:thread_id, :checkpoint_id, :id, :record)"
        " ON CONFLICT (thread_id, checkpoint_id, id) DO UPDATE SET record = :record",
        thread_id=thread_id,
        checkpoint_id=checkpoint_id,
        id=record["id"],
        record=dump(record),
    )


def of_step(session: Session, thread_id: str, checkpoint_id: str) -> list[dict[str, Any]]:
    rows = session.execute(
        "SELECT record FROM agentkit_spending WHERE thread_id = :id AND checkpoint_id = :step",
        id=thread_id,
        step=checkpoint_id,
    )
    return [load(row, "record")["record"] for row in rows]
