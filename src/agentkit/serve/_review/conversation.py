"""The conversation that led to an item, and what was said after its answer."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from langchain_core.messages import BaseMessage

from agentkit._common.text import clip
from agentkit._langgraph import snapshots
from agentkit.blocks import conversations_in
from agentkit.runner import Runner
from agentkit.serve._review.summary import as_text
from agentkit.store import Item

_MOST_MESSAGES = 40
_LONGEST_MESSAGE = 4_000
_USERS = ("human", "user", "customer")

Said = dict[str, Any]


def conversations_of(runner: Runner, item: Item) -> list[dict[str, Any]]:
    """The top graph's first. A subgraph on the way to the request may have one of its own."""
    request = item.request
    latest = _messages_in(runner.get(item.thread.id).values)
    if not (request and request.checkpoint_id):
        return [_section(None, latest, [])] if latest else []
    nodes = (request.node or "").split("/")
    states = snapshots.along(runner.graph, item.thread.id, request.checkpoint_id, "/".join(nodes))
    found: list[tuple[str | None, list[Said]]] = []
    for within, state in zip([None, *nodes], states, strict=False):
        said = _messages_in(state.values)
        if found and said[: len(found[-1][1])] == found[-1][1]:
            within, _ = found.pop()  # They share the key, and the subgraph's has gone further.
        if said:
            found.append((within, said))
    return [
        _section(within, said, _following(said, latest) if request.status != "open" else [])
        for within, said in found
    ]


def _section(within: str | None, said: list[Said], following: list[Said]) -> dict[str, Any]:
    return {
        "within": within,
        "earlier": len(said[:-_MOST_MESSAGES]),
        "before": said[-_MOST_MESSAGES:],
        "after": following[:_MOST_MESSAGES],
    }


def _following(said: list[Said], latest: list[Said]) -> list[Said]:
    """An edit rewrites the last message's calls, so that one is known by its id."""
    if len(latest) < len(said) or latest[len(said) - 1]["id"] != said[-1]["id"]:
        return []
    return [*takewhile(lambda each: each["role"] not in _USERS, latest[len(said) :])]


def _messages_in(state: Any) -> list[Said]:
    own = state.get("messages") if isinstance(state, Mapping) else None
    messages = own or next(iter(conversations_in(state).values()), [])
    found = map(_said, messages if isinstance(messages, list) else [])
    return [each for each in found if each["role"] != "system"]


def _said(message: Any) -> Said:
    match message:
        case BaseMessage():
            role, text, message_id = message.type, message.text, message.id
        case {"role": role, "content": text} | {"sender": role, "content": text} | [role, text]:
            message_id = None
        case _:
            role, text, message_id = "message", message, None
    return {
        "id": message_id,
        "role": str(role),
        "name": getattr(message, "name", None),
        "text": clip(as_text(text), _LONGEST_MESSAGE),
        "calls": [call["name"] for call in getattr(message, "tool_calls", ())],
        "has_failed": getattr(message, "status", None) == "error",
    }
