"""What a round of work is for, and the state around it, as a model reads them."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

from langchain_core.messages import BaseMessage
from typing_extensions import TypedDict

from agentkit._common.secrets import redact, secret_values
from agentkit._common.text import clip, printable
from agentkit._langgraph.loop import keys_older_than_input
from agentkit.errors import ConfigurationError

from ._conversation import conversation_in, is_tool_traffic, mark_of, speaker
from ._excerpts import excerpt, labelled, sections, sharing, without_our_secrets
from ._node import read
from ._progress import work_in

_MAX_GOAL = 6_000
_MAX_EARLIER = 2_000
_EARLIER_MESSAGES = 8
_MAX_VALUE = 400


class Goal(TypedDict):
    """It is settled as a round begins, so that no worker's message or write can replace it.

    Attributes:
        text: What is asked.
        earlier: The end of the conversation before that.
        message: Marks the message after which the work began.
        handoffs: The length of the handoff log at that time.
    """

    text: str
    earlier: str
    message: str | int | None
    handoffs: int


def goal_of(state: Any, given: Callable[[Any], str] | None = None) -> Goal:
    """By default the user's latest message, and the text that this input has put in the state."""
    conversation, older = conversation_in(state), keys_older_than_input()
    asked = [index for index, message in enumerate(conversation) if message.type == "human"]
    at = asked[-1] if asked and "messages" not in older else len(conversation)
    if given:
        if not isinstance(text := given(state), str):
            raise ConfigurationError(f"goal must return text, not a {type(text).__name__}.")
        text, earlier = excerpt(text, _MAX_GOAL), ""
    else:
        texts = {
            key: value
            for key, value in work_in(state).items()
            if value and isinstance(value, str | Mapping) and _is_for_workers(key, older)
        }
        parts = [*(each.text for each in conversation[at : at + 1]), *_lines(texts, _MAX_GOAL)]
        text, earlier = "\n".join(sharing(parts, _MAX_GOAL)), _earlier(conversation[:at])
    return Goal(
        text=printable(without_our_secrets(text)),
        earlier=without_our_secrets(earlier),
        message=mark_of(conversation, min(at, len(conversation) - 1)) if conversation else None,
        handoffs=len(read(state, "handoffs") or ()),
    )


def told(goal: Goal) -> str:
    return sections(
        ("Earlier conversation, only as background", goal["earlier"]), ("Goal", goal["text"])
    )


def _earlier(conversation: list[BaseMessage]) -> str:
    """What the user said, and the last reply to each."""
    spoken = [each for each in conversation if not is_tool_traffic(each)]
    kept = [
        each for each, then in pairwise(spoken) if (each.type, then.type) != ("ai", "ai")
    ] + spoken[-1:]
    latest = kept[-_EARLIER_MESSAGES:]
    texts = sharing([each.text for each in latest], _MAX_EARLIER)
    return "\n".join(map(labelled, map(speaker, latest), texts))


def outline(state: Any) -> str:
    """Each key of the state with the start of its value, or a list's latest entries."""
    older = keys_older_than_input()
    # What an earlier input left comes last, and so is the first to be cut.
    values = dict(sorted(_beside_the_chat(state).items(), key=lambda item: item[0] in older))
    return "\n".join(
        f"(from an earlier input) {line}" if key in older else line
        for key, line in zip(values, _lines(values, _MAX_VALUE), strict=True)
    )


def outline_of_job(state: Any, goal: Goal, room: int) -> str:
    """The keys that were written since the latest input, unless the goal shows them."""
    older = keys_older_than_input()
    values = {k: value for k, value in _beside_the_chat(state).items() if _is_for_workers(k, older)}
    lines = beyond(goal, "\n".join(_lines(values, _MAX_GOAL))).splitlines()
    return "\n".join(sharing(lines, room))


def beyond(goal: Goal, text: str) -> str:
    """The lines of a text that the goal does not have."""
    known = {*goal["text"].splitlines()}
    return "\n".join(line for line in text.splitlines() if line not in known)


def _beside_the_chat(state: Any) -> dict[str, Any]:
    has_chat = read(state, "messages") == [] or conversation_in(state)
    return {k: value for k, value in work_in(state).items() if not (k == "messages" and has_chat)}


def _lines(values: Mapping[str, Any], limit: int) -> list[str]:
    secrets = secret_values()
    shown = {key: redact(excerpt(_shown(each), 2 * limit), secrets) for key, each in values.items()}
    return [
        labelled(key, (clip if isinstance(values[key], list) else excerpt)(text, limit))
        for key, text in shown.items()
    ]


def _is_for_workers(key: str, older: set[str]) -> bool:
    """Not what an earlier input left, and no key whose name says that it holds a credential."""
    return key not in older and redact(line := f"{key}: value", []) == line


def _shown(value: Any) -> str:
    if isinstance(value, list) and value:
        latest = [str(getattr(entry, "content", entry)) for entry in value[:-4:-1]]
        value = f"{len(value)} entries, latest first: {' | '.join(latest)}"
    return str(value)
