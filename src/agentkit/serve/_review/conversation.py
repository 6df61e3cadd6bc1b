"""The conversation that led to an item, and what was said after its answer."""

import math
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import takewhile
from typing import Any

from langchain_core.messages import BaseMessage

from agentkit._common.text import clip
from agentkit._langgraph import snapshots
from agentkit.blocks import conversations_in
from agentkit.runner import Call, Chat, ChatMessage, Runner, calls_in, ledger_behind, moment
from agentkit.serve._review.summary import as_text
from agentkit.serve._review.takeovers import contacts_in
from agentkit.store import Item, Request

_MOST_MESSAGES = 40
_LONGEST_MESSAGE = 4_000
_MOST_IN_A_CHAT = 200
_LONGEST_IN_A_CHAT = 10_000
_USERS = ("human", "user", "customer")

Said = dict[str, Any]


def conversations_of(runner: Runner, item: Item) -> list[dict[str, Any]]:
    if (request := item.request) and request.kind == "takeover":
        return [_whole_chat(Chat(runner).history(item.thread.id))]
    sections = _in_the_graph(runner, item)
    if request and item.thread.side_turn and (meanwhile := _while_open(runner, request)):
        sections = sections or [_section(None, [], [], [])]
        sections[0]["meanwhile"] = meanwhile[-_MOST_MESSAGES:]
    return sections


def _whole_chat(said: list[ChatMessage]) -> dict[str, Any]:
    return {
        "earlier": len(said[:-_MOST_IN_A_CHAT]),
        "messages": [_in_a_chat(m.role, m.text, m.person, m.at) for m in said[-_MOST_IN_A_CHAT:]],
        "contacts": contacts_in(said),
    }


def _while_open(runner: Runner, request: Request) -> list[Said]:
    """What was said beside the graph. It may be "never mind", which a reviewer needs to read."""
    return [
        _in_a_chat(each.role, each.text, each.person, moment(each.created_at))
        for each in ledger_behind(runner).side_messages(request.thread_id)
        if each.turn == request.turn and each.created_at <= (request.closed_at or math.inf)
    ]


def _in_a_chat(role: str, text: str, person: str | None, at: datetime | None) -> Said:
    return {"role": role, "text": clip(text, _LONGEST_IN_A_CHAT), "person": person, "at": at}


def _in_the_graph(runner: Runner, item: Item) -> list[dict[str, Any]]:
    """The top graph's first. A subgraph on the way to the request may have one of its own."""
    latest = _messages_in(runner.get(item.thread.id).values)
    if not ((request := item.request) and request.checkpoint_id):
        return [_section(None, latest, [], [])] if latest else []
    states = snapshots.along(
        runner.graph, item.thread.id, request.checkpoint_id, request.interrupt_id
    )
    found: list[tuple[str | None, list[Said]]] = []
    for within, state in states:
        said = _messages_in(state.values)
        if found and said[: len(found[-1][1])] == found[-1][1]:
            within, _ = found.pop()  # They share the key, and the subgraph's has gone further.
        if said:
            found.append((within, said))
    is_open, calls = request.status == "open", calls_in(request.value)
    return [
        _section(within, said, [] if is_open else _following(said, latest), calls)
        for within, said in found
    ]


def _section(
    within: str | None, said: list[Said], following: list[Said], calls: list[Call]
) -> dict[str, Any]:
    def shown(messages: list[Said]) -> list[Said]:
        return [each | {"calls": [call["name"] for call in each["calls"]]} for each in messages]

    return {
        "within": within,
        "earlier": len(said[:-_MOST_MESSAGES]),
        "before": shown(said[-_MOST_MESSAGES:]),
        "after": shown(following[:_MOST_MESSAGES]),
        "results": [*_results(calls, said[-1]["calls"] if said else [], following)],
    }


def _results(calls: list[Call], made: list[Any], following: list[Said]) -> Iterator[Said | None]:
    """For each call of the request, the tool's message. A request does not have the calls' ids."""
    made, replies = [*made], {each["call_id"]: each for each in reversed(following)}
    for call in calls:
        own = next((m for m in made if (m["name"], m["args"]) == (call.name, call.args)), None)
        if own:
            made.remove(own)
        yield replies.get(own["id"]) if own else None


def _following(said: list[Said], latest: list[Said]) -> list[Said]:
    """None, unless the latest state goes on from it. An edit may have rewritten the calls."""
    if [each["text"] for each in latest[: len(said)]] != [each["text"] for each in said]:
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
            role, text = getattr(message, "role", message.type), message.text
        case {"role": role, "content": text} | {"type": role, "content": text} | [role, text]:
            pass
        case {"sender": role, "content": text}:
            pass
        case _:
            role, text = "message", message
    return {
        "role": str(role),
        "name": getattr(message, "name", None),
        "text": clip(as_text(text), _LONGEST_MESSAGE),
        "calls": getattr(message, "tool_calls", []),
        "call_id": getattr(message, "tool_call_id", None),
        "has_failed": getattr(message, "status", None) == "error",
    }
