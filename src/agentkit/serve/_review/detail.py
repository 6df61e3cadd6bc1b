"""One item in full: its arguments, what was changed in them, its history and what can be done."""

from collections.abc import Iterator
from typing import Any

from agentkit._common.json_data import leaves
from agentkit.errors import NotAllowedError
from agentkit.runner import AuditEntry, audit_entry_of, calls_in, moment, pending_of
from agentkit.serve._caller import Caller
from agentkit.serve._review import markdown, outcomes
from agentkit.serve._review.summary import (
    current_calls,
    is_edited,
    note_in,
    summary_of,
    title_key,
)
from agentkit.serve._review.versions import changes_to, successor_of
from agentkit.store import (
    Ballot,
    Item,
    Ledger,
    Request,
    check_allowed,
    is_escalation,
    parts_of,
    same_person,
    types_in,
    without_terms,
)

_MOST_HISTORY = 100
_MOST_DOCUMENTS = 8
_MIDDLEWARES_WORDS = "Tool execution requires approval"
_SHOWN_APART = ("name", "args", "requested_by", "tool_call_id")
_NOTE_KEY = "note_to_reviewer"
_EVENTS_OF_A_TAKEOVER = {
    "requested": "person_called",
    "answered": "handed_back",
    "superseded": "call_withdrawn",
}


def detail_of(ledger: Ledger, item: Item, caller: Caller) -> dict[str, Any]:
    thread, request, now = item.thread, item.request, ledger.now()
    requests = [each for each in ledger.requests(thread.id) if not each.is_wait]
    audit = [*map(audit_entry_of, ledger.audit(thread.id, thread.tenant))]
    history = _without_bookkeeping(audit, requests)
    takeovers = {each.id for each in requests if each.kind == "takeover"}
    live = [each.id for each in requests if each.status == "open" and not each.is_overdue(now)]
    asked = [each for each in live if each not in takeovers]
    trouble = str(outcomes.of_run(item)) if can_recover(item) else None
    detail = summary_of(item, now) | {
        "changed_at": moment(item.changed_at),
        "history": [_entry(vars(each), takeovers) for each in history[-_MOST_HISTORY:]],
        "earlier_history": len(history[:-_MOST_HISTORY]),
        "can_recover": can_recover(item),
        "can_dismiss": can_dismiss(item),
        "may_still_run": may_still_run(item),
        "open_requests": len(asked),
        "doubts": [
            effect.action | {"idempotency_key": effect.id, "error": effect.error}
            for effect in item.doubts
        ],
        "run_trouble": trouble,
        "follow_up": next((each for each in asked if each != item.id), None),
        "takeover": next((each for each in live if each in takeovers), None),
    }
    if not request:
        return detail
    if request.kind == "takeover":
        return detail | {
            "calls": [],
            "reason": request.value["reason"],
            "summary": request.value["summary"],
            "is_mine": same_person(request.value["claimed_by"], caller.name),
            "policy": request.policy or None,
            "objection": _objection(request, caller, "claim"),
        }
    own = [each for each in audit if each.pending_id == request.id]
    is_refused = request.status == "open" and own and own[-1].event == "reopened"
    pending, calls, edited = pending_of(request), [*_calls(request)], is_edited(request)
    detail |= {
        "calls": calls,
        "voters": [{key: vote.get(key) for key in ("by", "note")} for vote in request.votes],
        "is_edited": edited,
        "changes": [*changes_to(request, requests)],
        "schema": pending.schema,
        "policy": pending.policy,
        "escalated_to": pending.escalated_to,
        "answer": request.answer if request.verdict == "answered" else None,
        "result": item.effect.result if item.effect else None,
        "objection": _objection(request, caller, "approve"),
        "refusal": own[-1].details.get("error") if is_refused else None,
        "successor": successor_of(request, requests),
        **_content(request, edited),
    }
    shown = leaves([[call["args"] for call in calls], detail["details"]])
    texts = (each for each in shown if isinstance(each, str))
    documents = [*filter(markdown.is_document, dict.fromkeys(texts))][:_MOST_DOCUMENTS]
    return detail | {"documents": [(text, markdown.as_html(text)) for text in documents]}


def can_recover(item: Item) -> bool:
    is_open = item.request and item.request.status == "open"
    if is_open or item.is_at_work or not item.is_of_this_turn:
        return False
    is_unfinished = item.thread.status in ("failed", "stalled", "running")
    return is_unfinished or (not item.request and item.needs_attention and not item.doubts)


def can_dismiss(item: Item) -> bool:
    return item.needs_attention and not (item.request and item.request.status == "open")


def may_still_run(item: Item) -> bool:
    """Then only a cancel makes sure that what a person settles by hand is not done again."""
    return item.is_of_this_turn and not item.thread.has_ended


def _calls(request: Request) -> Iterator[dict[str, Any]]:
    """The middleware's own description only repeats the arguments."""
    parts = parts_of(request.answer) if request.status == "answered" else []
    answers = {number: part for number, part in enumerate(parts) if isinstance(part, dict)}
    both = zip(calls_in(request.value), current_calls(request), strict=True)
    for number, (asked, call) in enumerate(both):
        is_telling = (
            isinstance(call.description, str) and _MIDDLEWARES_WORDS not in call.description
        )
        part = answers.get(number, {})
        decided = {"asked": asked.args, "answer": part.get("type"), "note": note_in(part)}
        yield call._asdict() | decided | ({} if is_telling else {"description": None})


def _content(request: Request, edited: bool) -> dict[str, Any]:
    """The payload's words, and whatever else it has beside its calls."""
    value = without_terms(request.value)
    if calls_in(value) and "args" not in value:  # The other formats have nothing but their calls.
        return {"details": None}
    if not isinstance(value, dict):
        return (
            {"description": value, "details": None}
            if isinstance(value, str)
            else {"details": value}
        )
    key = title_key(value)
    note = {_NOTE_KEY: value[_NOTE_KEY]} if isinstance(value.get(_NOTE_KEY), str) else {}
    apart = {key, *note, *(_SHOWN_APART if calls_in(value) else ())}
    if is_escalation(value):
        apart |= {"type", "options", "errors"}
    rest = {name: each for name, each in value.items() if name not in apart and each is not None}
    is_told = key and value[key] != f"Approve {request.name}?"
    words = "earlier_description" if edited else "description"
    return {"details": rest or None} | note | ({words: value[key]} if is_told else {})


def _objection(request: Request, caller: Caller, answer: str) -> str | None:
    """Why the policy would refuse this caller's answer."""
    try:
        check_allowed(request, Ballot(None, caller.name, frozenset(caller.roles)), answer)
    except NotAllowedError as error:
        return str(error)
    return None


def _without_bookkeeping(audit: list[AuditEntry], requests: list[Request]) -> list[AuditEntry]:
    """A voter's edit also closes one request and opens another, which is no news beside it."""
    closed = {("superseded", each.id) for each in requests if each.answer}
    opened = {("requested", each.id) for each in requests if each.edits}
    left_out = closed | opened
    return [each for each in audit if (each.event, each.pending_id) not in left_out]


def _entry(entry: dict[str, Any], takeovers: set[str]) -> dict[str, Any]:
    """Without the arguments, which a long report would repeat in every entry."""
    details = entry["details"]
    answer = details.get("answer")
    kept = {key: details.get(key) for key in ("error", "note")}
    if entry["pending_id"] in takeovers:
        event = _EVENTS_OF_A_TAKEOVER.get(entry["event"], entry["event"])
        kept |= {"event": event, "note": note_in(answer)}
    elif entry["event"] in ("answered", "voted"):
        types = filter(None, types_in(answer))
        kept |= {"answer": ", ".join(map(str, types)), "note": note_in(answer)}
    return {key: entry[key] for key in ("at", "event", "by", "name")} | kept
