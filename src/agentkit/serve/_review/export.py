"""A view as CSV that a spreadsheet reads as text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from agentkit._common.changes import changes_in_words
from agentkit._common.text import clip, printable
from agentkit.serve._review.summary import (
    arguments_in_words,
    as_text,
    current_calls,
    edited_calls,
    summary_of,
)
from agentkit.store import Item, Request

_COLUMNS = (
    "request", "thread", "graph", "tenant", "action", "title", "arguments", "requested_by",
    "requested_at", "decision", "decided_by", "decided_at", "note", "changes", "answer",
    "outcome", "outcome_details", "result", "idempotency_key",
)  # fmt: skip
_LONGEST_CELL = 32_000  # Excel holds 32,767 characters.
# Where the list separator is a semicolon, a cell can also begin in the middle of a text.
_BEFORE_A_FORMULA = re.compile(r'(?:^|[;\t\n])[ "]*(?=[=+@-])')
_LIKE_A_VALUE = re.compile(
    r"(?=.*\d)(?:[\d\s.,:/e%$€£()+-]|(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|[ap]m))+"
    r"|true|false|#[\w/]+[!?]?",
    re.IGNORECASE,
)


def as_csv(pages: Iterable[list[Item]], now: float) -> Iterator[bytes]:
    yield _lines([_COLUMNS]).encode("utf-8-sig")  # Excel needs the mark.
    for items in pages:
        rows = (_row(item, now) for item in items)
        yield _lines([_cell(row.get(name)) for name in _COLUMNS] for row in rows).encode()


def _lines(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()


def _row(item: Item, now: float) -> dict[str, Any]:
    summary, request, effect = summary_of(item, now), item.request, item.effect
    row = summary | {
        "thread": item.thread.id,
        "outcome": summary["standing"]["label"],
        "outcome_details": summary["standing"]["text"],
        "result": effect and effect.result,
        "idempotency_key": effect and effect.id,
    }
    if not request:
        return row
    decision = summary["decision"] or {}
    return row | {
        "request": request.id,
        "action": request.name,
        "arguments": arguments_in_words(current_calls(request)),
        "requested_at": summary["created_at"],
        "decision": decision.get("label"),
        "decided_by": ", ".join(decision.get("by", ())),
        "decided_at": decision.get("at"),
        "note": "\n".join(filter(None, [*_voters_notes(request), decision.get("note")])),
        "changes": "\n".join(_changes(request)),
        "answer": request.answer if request.verdict == "answered" else None,
    }


def _voters_notes(request: Request) -> Iterator[str]:
    earlier = request.votes[:-1] if request.status == "answered" else request.votes
    return (f"{vote['by']}: {vote['note']}" for vote in earlier if vote.get("note"))


def _changes(request: Request) -> Iterator[str]:
    for edit in request.edits:
        why = f": {edit['note']}" if edit["note"] else ""
        yield f"{edit['by']} {changes_in_words(edit['before'], edit['after'])}{why}"
    by = request.answered_by or "A reviewer"
    for name, before, after in edited_calls(request, request.answer):
        yield f"{by} {changes_in_words(before, after)}{name and f' in {name}'}"


def _cell(value: Any) -> str:
    """An apostrophe keeps a formula from running, and a long number from being rounded."""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S} UTC"
    text = (
        ""
        if value is None
        else printable("\n".join(as_text(value)[: _LONGEST_CELL + 1].splitlines())).strip()
    )
    text = _BEFORE_A_FORMULA.sub(r"\g<0>'", text)
    return clip(f"'{text}" if _LIKE_A_VALUE.fullmatch(text) else text, _LONGEST_CELL)
