"""The lines by which agents say what they are doing."""

from collections.abc import Mapping
from typing import Any

from typing_extensions import TypedDict

from agentkit import merge_by_id
from agentkit.search.text import clip, one_line

_MESSAGE_CHARS = 160


class Message(TypedDict):
    """One line of progress from an agent. Ids count from 0 for each question."""

    id: int
    sender: str
    content: str


def message(number: int, sender: str, content: str) -> Message:
    return Message(id=number, sender=sender, content=clip(one_line(content), _MESSAGE_CHARS))


def said(state: Mapping[str, Any], sender: str, content: str) -> dict[str, Any]:
    """The update that adds one line."""
    return {"messages": [message(len(state["messages"]), sender, content)]}


def merge_messages(current: list[Message], new: list[Message]) -> list[Message]:
    # Not Overwrite, so that a reader of the "updates" stream always gets a list.
    return merge_by_id([] if new and new[0]["id"] == 0 else current, new)
