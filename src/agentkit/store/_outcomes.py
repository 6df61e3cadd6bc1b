"""What came of each approval that a person gave, kept on its request.

It is written in the transaction of the ticket or the effect that it follows, and is only shown:
nothing is paid or refused by it.
"""

from typing import Literal

from agentkit.store._database import Session

Outcome = Literal["owed", "done", "duplicate", "replaced", "given_up", "dismissed"]
"""`owed` is still to be carried out. `duplicate` was, under another approval."""

_OF_TICKET = "thread_id = :thread_id AND subject = :ticket_id AND status = 'answered'"


def note_effect(
    session: Session, thread_id: str, ticket_id: str, effect_id: str, outcome: Outcome
) -> None:
    """A node that runs again claims its effect again, also one that a person has given up."""
    session.execute(
        "UPDATE agentkit_requests SET effect_id = :effect, outcome ="
        " CASE WHEN outcome = 'given_up' AND :outcome = 'owed' THEN outcome ELSE :outcome END"
        f" WHERE {_OF_TICKET}",
        thread_id=thread_id,
        ticket_id=ticket_id,
        effect=effect_id,
        outcome=outcome,
    )


def note_done(session: Session, thread_id: str, ticket_id: str, effect_id: str) -> None:
    """`ticket_id` made the call. Other approvals of the thread may have led to it too."""
    session.execute(
        "UPDATE agentkit_requests"
        " SET outcome = CASE WHEN subject = :ticket_id THEN 'done' ELSE 'duplicate' END"
        " WHERE thread_id = :thread_id AND effect_id = :effect AND outcome IS NOT NULL",
        thread_id=thread_id,
        ticket_id=ticket_id,
        effect=effect_id,
    )


def note_replaced(session: Session, thread_id: str, ticket_id: str) -> None:
    """A later decision stands for this one. A call that was made on it stays to be looked into."""
    query = f"UPDATE agentkit_requests SET outcome = 'replaced' WHERE {_OF_TICKET}"
    session.execute(f"{query} AND effect_id IS NULL", thread_id=thread_id, ticket_id=ticket_id)


def note_given_up(
    session: Session, thread_id: str, ticket_id: str, outcome: Literal["given_up", "dismissed"]
) -> bool:
    query = f"UPDATE agentkit_requests SET outcome = :outcome WHERE {_OF_TICKET}"
    given = {"thread_id": thread_id, "ticket_id": ticket_id, "outcome": outcome}
    return bool(session.execute(f"{query} AND outcome = 'owed' RETURNING 1", **given))
