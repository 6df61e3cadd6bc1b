"""How a request came to be as it is, through revisions and edits, and which one followed it."""

import math
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from agentkit.runner import calls_in, moment
from agentkit.serve._review.differences import differences
from agentkit.serve._review.summary import edited_calls
from agentkit.store import Request


def changes_by(request: Request, answer: Any) -> Iterator[dict[str, Any]]:
    """For each call that an answer edits: its name, and the differences."""
    for name, before, after in edited_calls(request, answer):
        yield {"call": name, "fields": differences(before, after)}


def changes_to(request: Request, requests: list[Request]) -> Iterator[dict[str, Any]]:
    """Oldest first: the revision that led to it, earlier voters' edits, and its own answer's."""
    edits = request.edits
    if (sent_back := _sent_back_before(request, requests)) and calls_in(request.value):
        proposed = edits[0]["before"] if edits else request.value["args"]
        fields = differences(sent_back.value["args"], proposed)
        yield _by(sent_back, "revision", "feedback") | {"fields": fields}
    for edit in edits:
        who = {"kind": "edit", "by": edit["by"], "at": moment(edit["at"]), "note": edit["note"]}
        yield who | {"fields": differences(edit["before"], edit["after"])}
    for change in changes_by(request, request.answer):
        yield _by(request, "edit") | change


def _by(closed: Request, kind: str, note_key: str | None = None) -> dict[str, Any]:
    note = closed.answer.get(note_key) if note_key else None
    return {
        "kind": kind,
        "by": closed.answered_by,
        "at": moment(closed.closed_at or 0),
        "note": note,
    }


def _at_same_gate(request: Request, requests: list[Request]) -> list[Request]:
    place = (request.turn, request.node, request.name, request.kind)
    return [each for each in requests if (each.turn, each.node, each.name, each.kind) == place]


def _sent_back_before(request: Request, requests: list[Request]) -> Request | None:
    """With several at one gate at once, as after a `Send`, nothing says which one it follows."""
    series = _at_same_gate(request, requests)
    before = takewhile(lambda each: each.id != request.id, series)
    earlier = [each for each in before if each.subject != request.subject]
    last = earlier[-1] if earlier else None
    if not (last and last.kind == "approval" and last.verdict == "sent_back"):
        return None
    beside = (each for each in series if each.subject != last.subject)
    began, ended = last.created_at, last.closed_at or 0
    has_peers = any(r.created_at < ended and began < (r.closed_at or math.inf) for r in beside)
    return None if has_peers else last


def successor_of(request: Request, requests: list[Request]) -> str | None:
    """The request that an edit or a revision of this one has led to."""
    if request.status == "superseded":
        latest = [each for each in requests if each.subject == request.subject][-1]
        return latest.id if latest.id != request.id else None
    if request.verdict != "sent_back":
        return None
    series = _at_same_gate(request, requests)
    later = series[series.index(request) + 1 :] if request in series else []
    return later[0].id if later and _sent_back_before(later[0], requests) == request else None
