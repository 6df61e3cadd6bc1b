"""Node timings in the ledger."""

from agentkit.store._database import Row, Session


def add(session: Session, thread_id: str, span: Row) -> None:
    session.insert("agentkit_spans", thread_id=thread_id, **span)


def of_thread(session: Session, thread_id: str) -> list[Row]:
    query = "SELECT node, status, started_at, seconds FROM agentkit_spans WHERE thread_id = :id"
    return session.execute(query, id=thread_id)
