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


def is_silent(thread: HeldThread) -> bool:
    return bool((takeover := thread.handle.takeovers.current) and takeover.value["is_silent"])


def is_claimed(thread: HeldThread) -> bool:
    return bool((takeover := thread.handle.takeovers.current) and takeover.value["claimed_by"])


def is_kept_for_a_person(
    thread: HeldThread, input: Any, key: str | None, said: ChatMessage | None
) -> bool:
    """Give the input to the person who has the conversation, if it is not the graph's to answer."""
    takeover, beside = thread.handle.takeovers.current, _beside(thread) if key else []
    if not (beside or is_silent(thread)):
        return False
    new = [said] if said else _new_messages(input)
    ids = [
        each.id or message_id(thread.id, key) + "+" * (len(new) - number)
        for number, each in enumerate(new, 1)
    ]
    if ids and any(each.id == ids[-1] for each in beside):
        return True
    if not (takeover and is_silent(thread)):
        return False
    if not new:
        raise ThreadWaitingError(
            f"A person has the conversation of thread {thread.id!r}, and this input has no text "
            "for them under 'messages' or 'message'. Send it with Chat, or hand the thread back.",
            pending_ids=(takeover.id,),
        )
    values = thread.snapshot.values
    follows, held = end_of(values, _beside(thread)), {each.id for each in messages_in(values)}
    thread.handle.takeovers.keep(
        [
            SideMessage(id=id_, role="user", text=each.text, follows=follows)
            for id_, each in zip(ids, new, strict=True)
            if id_ not in held
        ]
    )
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


def _new_messages(input: Any) -> list[ChatMessage]:
    """A client may send the whole conversation again, which ends with what is new."""
    text = input.get("message") if isinstance(input, Mapping) else None
    if isinstance(text, str) and text.strip():
        return [ChatMessage(role="user", text=text.strip())]
    return [*takewhile(lambda each: each.role == "user", reversed(messages_in(input)))][::-1]
