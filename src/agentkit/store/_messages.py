"""What is said in a conversation beside its graph: with a person, or while the thread waits."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from agentkit.store._database import Session, dump, load

Mark = str
"""A place among the graph's own messages: how many came before, and what the last one was."""


@dataclass(frozen=True, kw_only=True)
class SideMessage:
    """One such message.

    Attributes:
        person: The reviewer who wrote it.
        details: Its other keys, where a graph keeps its messages as dicts.
        is_aside: Whether it went through the conversation's second thread.
        turn: The thread's turn at the time. The next input tells the graph of it.
    """

    id: str
    role: Literal["user", "assistant"]
    text: str
    follows: Mark
    person: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    is_aside: bool = False
    turn: str = ""
    created_at: float = 0


def add(session: Session, thread_id: str, messages: Iterable[SideMessage], now: float) -> None:
    """A message that is there already is left as it is."""
    query = "UPDATE agentkit_threads SET side_turn = turn, updated_at = :now WHERE id = :id"
    if not (thread := session.first(f"{query} RETURNING turn", id=thread_id, now=now)):
        return  # It was pruned meanwhile.
    for message in messages:
        fields = vars(message) | {"turn": thread["turn"], "created_at": now}
        session.insert_if_new(
            "agentkit_messages", thread_id=thread_id, id=message.id, message=dump(fields)
        )


def of_thread(session: Session, thread_id: str) -> list[SideMessage]:
    query = "SELECT message FROM agentkit_messages WHERE thread_id = :id ORDER BY seq"
    rows = session.execute(query, id=thread_id)
    return [SideMessage(**load(row, "message")["message"]) for row in rows]
