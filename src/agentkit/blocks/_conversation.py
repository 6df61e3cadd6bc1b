"""Read a state's `messages`, in whichever form a chat is kept there."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages

from agentkit._langgraph.running import takes_one_value_a_step

from ._node import read


def conversation_in(state: Any) -> list[BaseMessage]:
    """Empty also when the state keeps something other than a chat under that key."""
    entries = read(state, "messages")
    if not isinstance(entries, list) or not all(map(_may_be_a_message, entries)):
        return []
    try:
        return convert_to_messages(entries)
    except (ValueError, TypeError, KeyError, NotImplementedError):
        return []


def _may_be_a_message(entry: Any) -> bool:
    if isinstance(entry, Mapping):
        return "role" in entry or "type" in entry
    return isinstance(entry, BaseMessage | tuple | list)


def mark_of(conversation: list[BaseMessage], index: int) -> str | int:
    """Finds a message again. By its id if it has one, since earlier ones may be trimmed away."""
    return conversation[index].id or index


def index_of(conversation: list[BaseMessage], mark: str | int | None) -> int | None:
    indexes = reversed(range(len(conversation)))
    return next((index for index in indexes if mark_of(conversation, index) == mark), None)


def after(conversation: list[BaseMessage], mark: str | int | None) -> list[BaseMessage]:
    index = index_of(conversation, mark)
    return conversation if index is None else conversation[index + 1 :]


def speaker(message: BaseMessage) -> str:
    name = message.name or {"human": "user", "ai": "assistant"}.get(message.type, message.type)
    return " ".join(name[:64].split())


def is_tool_traffic(message: BaseMessage) -> bool:
    return message.type == "tool" or bool(getattr(message, "tool_calls", None))


def appending(state: Any, text: str, *, name: str | None, message_id: str) -> dict[str, Any]:
    """The update that adds a reply in the form of the other messages, if there is such a chat."""
    if not conversation_in(state) or takes_one_value_a_step("messages"):
        return {}
    if isinstance(read(state, "messages")[-1], BaseMessage):
        return {"messages": [AIMessage(text, name=name, id=message_id)]}
    named = {"name": name} if name else {}
    return {"messages": [{"role": "assistant", "content": text, **named, "id": message_id}]}
