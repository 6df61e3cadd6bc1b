"""What `start` and `resume` do on a thread whose conversation a person is called into."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any
from uuid import NAMESPACE_OID, uuid4, uuid5

from agentkit.errors import ThreadWaitingError
from agentkit.runner._held_thread import HeldThread
from agentkit.runner._transcript import ChatMessage, end_of, messages_in, shown, with_earlier
from agentkit.store import Ballot, Request, SideMessage


def message_id(thread_id: str, idempotency_key: str | None) -> str:
    if idempotency_key is None:
        return str(uuid4())
    return str(uuid5(NAMESPACE_OID, f"{thread_id}\n{idempotency_key}"))


def answer(thread: HeldThread, request: Request, ballot: Ballot) -> None:
    follows = end_of(thread.snapshot.values, _beside(thread))
    thread.handle.takeovers.answer(request.id, ballot, follows, str(uuid4()))


def is_kept_for_a_person(
    thread: HeldThread, input: Any, key: str | None, said: ChatMessage | None
) -> bool:
    """Give the input to the person who has the conversation, if it is not the graph's to answer."""
    own_id = said.id if said and said.id else message_id(thread.id, key)
    if key and any(each.id == own_id for each in _beside(thread)):
        return True
    if not ((takeover := thread.handle.takeovers.current) and takeover.value["is_silent"]):
        return False
    if not (text := said.text if said else _text_in(input)):
        raise ThreadWaitingError(
            f"A person has the conversation of thread {thread.id!r}, and this input has no text "
            "for them under 'messages' or 'message'. Send it with Chat, or hand the thread back.",
            pending_ids=(takeover.id,),
        )
    follows = end_of(thread.snapshot.values, _beside(thread))
    thread.handle.takeovers.keep([SideMessage(id=own_id, role="user", text=text, follows=follows)])
    return True


def with_what_was_missed(thread: HeldThread, input: Any) -> Any:
    """Tell the graph what was said beside it since its last input."""
    row = thread.handle.thread
    if row.side_turn != row.turn:
        return input
    return with_earlier(input, shown(each for each in _beside(thread) if each.turn == row.turn))


def _beside(thread: HeldThread) -> list[SideMessage]:
    has_any = thread.handle.thread.side_turn is not None
    return thread.settings.ledger.side_messages(thread.id) if has_any else []


def _text_in(input: Any) -> str:
    if isinstance(input, Mapping) and isinstance(input.get("message"), str):
        return str(input["message"]).strip()
    latest = [*takewhile(lambda each: each.role == "user", reversed(messages_in(input)))]
    return "\n\n".join(each.text for each in reversed(latest))
