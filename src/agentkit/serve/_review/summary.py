"""An item as one row: what it is about, who decided what, and what came of it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from agentkit._common.changes import changes_between
from agentkit._common.json_data import storable
from agentkit._common.text import clip
from agentkit.runner import Call, calls_in, edits_in, moment
from agentkit.serve._review.outcomes import standing_of
from agentkit.store import Item, Request, parts_of, terms_of, types_in, without_terms

_LONGEST_TITLE = 200
_TITLE_KEYS = ("description", "reason", "question")
_NOTE_KEYS = ("notes", "note", "feedback", "message")
# These lead a row, which may have no room for the rest.
_MONEY = re.compile("amount|total|price|currency", re.IGNORECASE)
_VERDICTS = {"edited": "Approved with changes", "sent_back": "Sent back"}


def summary_of(item: Item, now: float) -> dict[str, Any]:
    thread, request = item.thread, item.request
    row = {
        "id": item.id,
        "thread_id": thread.id,
        "graph": thread.graph,
        "tenant": thread.tenant or None,
        "needs_attention": item.needs_attention,
        "standing": standing_of(item, now)._asdict(),
    }
    if not request:
        about = {"title": f"Thread {thread.id}", "gist": clip(thread.error or "", _LONGEST_TITLE)}
        return row | about | {"is_open": False, "created_at": moment(item.changed_at)}
    is_open = request.status == "open" and not request.is_overdue(now)
    if request.kind == "takeover":
        row["claimed_by"] = request.value["claimed_by"] if is_open else None
    return row | {
        "kind": request.kind,
        "title": clip(" ".join(title_of(request).split()), _LONGEST_TITLE),
        "gist": clip(arguments_in_words(current_calls(request), 40), _LONGEST_TITLE),
        "is_open": is_open,
        "created_at": moment(request.created_at),
        "expires_at": request.expires_at and moment(request.expires_at),
        "requested_by": request.requested_by,
        "votes": [vote["by"] for vote in request.votes],
        "decision": None if is_open else decision_of(request),
    }


def decision_of(closed: Request) -> dict[str, Any]:
    verdict, types = closed.verdict or "expired", types_in(closed.answer)
    label = _VERDICTS.get(verdict, verdict.capitalize())
    if closed.status == "superseded" and closed.answer:
        label = "Edited"
    elif closed.kind == "takeover" and verdict == "answered":
        label = "Handed back"
    elif verdict == "answered" and all(isinstance(each, str) for each in types):
        label = f"Answered {', '.join(map(str, types))}"
    voters = [vote["by"] for vote in closed.votes] if closed.status == "answered" else []
    return {
        "label": clip(label, 80),
        "by": [*filter(None, voters or [closed.answered_by])],
        "types": types,
        "at": moment(closed.closed_at or closed.expires_at or 0),
        "note": None if verdict == "expired" else note_in(closed.answer),
    }


def note_in(answer: Any) -> str | None:
    parts = (part for part in parts_of(answer) if isinstance(part, dict))
    notes = (part.get(key) for part in parts for key in _NOTE_KEYS)
    return "\n".join(note for note in notes if note and isinstance(note, str)) or None


def current_calls(request: Request) -> list[Call]:
    """With the arguments that count: those of the answer, if it is an edit."""
    edits = edits_in(request.answer)
    return [
        call._replace(args=edits[number], description=None) if number in edits else call
        for number, call in enumerate(calls_in(request.value))
    ]


def edited_calls(request: Request, answer: Any) -> Iterator[tuple[str, Any, Any]]:
    """For each call that an answer edits: its name if there are several, and old and new."""
    edits, calls = edits_in(answer), calls_in(request.value)
    for number, call in enumerate(calls):
        if number in edits:
            yield f"{call.name} (call {number + 1})" if calls[1:] else "", call.args, edits[number]


def is_edited(request: Request) -> bool:
    edits = edited_calls(request, request.answer)
    is_changed = any(any(changes_between(before, after)) for _, before, after in edits)
    return is_changed or bool(terms_of(request.value).get("edited"))


def title_key(value: Any) -> str | None:
    keys = _TITLE_KEYS if isinstance(value, dict) else ()
    return next((key for key in keys if isinstance(value.get(key), str) and value[key]), None)


def title_of(request: Request) -> str:
    """The graph's own words, unless an edit has made them untrue."""
    value = without_terms(request.value)
    if request.kind == "takeover":
        return f"Take-over: {value['reason']}"
    names = ", ".join(call.name for call in calls_in(value)) or request.name
    if is_edited(request):
        return f"{names} (edited)"
    if request.effect_id and request.is_about_failure:
        return f"What became of the call to {names}?"
    if (key := title_key(value)) and value[key] != f"Approve {names}?":
        return str(value[key])
    return names or (value if isinstance(value, str) and value else f"A question at {request.node}")


def arguments_in_words(calls: list[Call], longest_value: int | None = None) -> str:
    def in_words(value: Any) -> str:
        if longest_value is None:
            return as_text(value)
        return clip(" ".join(as_text(value)[: 4 * longest_value].split()), longest_value)

    def listed(args: Any) -> str:
        pairs = args.items() if isinstance(args, dict) else [("arguments", args)]
        in_order = sorted(pairs, key=lambda pair: not _MONEY.search(pair[0]))
        return ", ".join(f"{key}: {in_words(value)}" for key, value in in_order)

    return " | ".join(
        f"{call.name} ({listed(call.args)})" if calls[1:] else listed(call.args) for call in calls
    )


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(storable(value), ensure_ascii=False)
