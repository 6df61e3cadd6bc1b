"""Requests in the ledger: each pause, its votes and the one answer that counts."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from agentkit._common.json_data import jsonable
from agentkit._common.text import printable
from agentkit.store import _audit, _words
from agentkit.store._database import Session, dump, load
from agentkit.store._outcomes import Outcome
from agentkit.store._scope import NO_TENANT
from agentkit.store._threads import Thread
from agentkit.store._verdicts import Verdict, verdict_of

Status = Literal["open", "answered", "expired", "superseded"]

TERMS_KEY = "agentkit"
"""Where a block's interrupt payload keeps its version, subject and policy."""

TAKEOVER_TURN = "takeover"
"""In the place of the turn of a take-over, which outlasts turns."""

ASKS_A_PERSON = "status = 'open' AND awaits IS NULL"
IS_LIVE = f"{ASKS_A_PERSON} AND coalesce(expires_at > :now, TRUE)"
ABOUT_AN_EFFECT = ("outcome_unknown", "undo_failed")
DUE_AT = "coalesce(wake_at, expires_at)"

_JSON = ("value", "answer_schema", "votes", "answer", "tool_call", "timers", "notices")
_NOTICES = {"reminder": "remind_after", "escalation": "escalate_after"}
_EVENTS_OF_A_WAIT = {
    "requested": "wait_began",
    "answered": "event_taken",
    "reopened": "event_refused",
    "expired": "wait_timed_out",
    "superseded": "wait_dropped",
}


def terms_of(value: Any) -> dict[str, Any]:
    terms = value.get(TERMS_KEY) if isinstance(value, dict) else None
    return terms if isinstance(terms, dict) and "subject" in terms else {}


def without_terms(value: Any) -> Any:
    return {key: value[key] for key in value if key != TERMS_KEY} if terms_of(value) else value


def effect_in_doubt(value: Any) -> str | None:
    return value.get("idempotency_key") if terms_of(value).get("kind") in ABOUT_AN_EFFECT else None


def is_escalation(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") == "escalation"


def is_about_failure(value: Any) -> int:
    return int(bool(effect_in_doubt(value) or (is_escalation(value) and value.get("errors"))))


@dataclass(frozen=True)
class Pause:
    """A question that a graph stopped to ask. A static breakpoint has no `interrupt_id`.

    Attributes:
        checkpoint_id: That of the top graph's step which it holds up.
        in_place_of: Requests that have lost their pause. One that asks the same is taken over.
    """

    subject: str
    value: Any
    answer_schema: Any
    checkpoint_id: str | None
    interrupt_id: str | None = None
    tool_call: Any = None
    node: str | None = None
    name: str | None = None
    in_place_of: Sequence["Request"] = ()


@dataclass(frozen=True)
class Request:
    """A pause in the ledger: a question to a person, or a wait for an event or a time.

    Attributes:
        subject: What is asked about. It stays the same when the node runs again.
        requester: Who asked. In a fork that can be several people, one a line.
        votes: `by` and `roles` of each approval of the current arguments.
        awaits: For a wait: its event, or empty if only time ends it.
        wake_at: When something is due before the expiry: a notice, or an event that has come.
        timers: By notice, when it is due.
        notices: Those that were given, oldest first.
        outcome: For an approval that an action is to carry out: what has come of it.
        effect_id: The effect that it led to, or that it asks about.
        ticket_id: The later ticket for the same call, if one has taken the place of its own.
    """

    id: str
    thread_id: str
    graph: str
    turn: str
    subject: str
    interrupt_id: str | None
    checkpoint_id: str | None
    tool_call: Any
    node: str | None
    name: str | None
    value: Any
    answer_schema: Any
    requester: str | None
    created_at: float
    expires_at: float | None
    status: Status = "open"
    votes: list[dict[str, Any]] = field(default_factory=list)
    answer: Any = None
    answered_by: str | None = None
    announced: int = 0
    closed_at: float | None = None
    tenant: str = NO_TENANT
    awaits: str | None = None
    wake_at: float | None = None
    timers: dict[str, float] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    is_about_failure: int = 0
    verdict: Verdict | None = None
    outcome: Outcome | None = None
    effect_id: str | None = None
    ticket_id: str | None = None

    @property
    def ticket(self) -> str:
        return self.ticket_id or self.subject

    @property
    def is_wait(self) -> bool:
        return self.awaits is not None

    @property
    def escalated_to(self) -> list[str]:
        """The roles that may answer beside the policy's own."""
        return self.policy.get("escalate_to", []) if "escalation" in self.notices else []

    @property
    def policy(self) -> dict[str, Any]:
        return terms_of(self.value).get("policy") or {}

    @property
    def requested_by(self) -> str | None:
        return self.requester and self.requester.replace("\n", ", ")

    @property
    def kind(self) -> str:
        return str(terms_of(self.value).get("kind", "interrupt"))

    @property
    def edits(self) -> list[dict[str, Any]]:
        """Those of earlier voters: `by`, `at`, `note`, and the arguments `before` and `after`."""
        edits = terms_of(self.value).get("edits", [])
        later = [*(edit["before"] for edit in edits[1:]), *([self.value["args"]] if edits else [])]
        return [edit | {"after": after} for edit, after in zip(edits, later, strict=True)]

    @property
    def words(self) -> str:
        people = [self.requester, self.answered_by, *(vote["by"] for vote in self.votes)]
        notes = [vote.get("note") for vote in self.votes]
        about = [self.id, self.thread_id, self.name, *people]
        return _words.words_in(about, without_terms(self.value), [self.answer, notes])

    @property
    def resume_value(self) -> Any:
        """What the graph is given. Arguments that an earlier voter edited go as an edit, so that
        the graph's own validators see them. A wait reads its payload from the ledger."""
        if self.is_wait:
            return {"type": self.answer["type"]}
        if terms_of(self.value).get("edited") and self.answer["type"] == "approve":
            return self.answer | {"type": "edit", "edited_action": {"args": self.value["args"]}}
        return self.answer

    def is_overdue(self, now: float) -> bool:
        return self.status == "open" and self.expires_at is not None and self.expires_at <= now

    def is_ending(self, now: float) -> bool:
        """Whether its time is up or its event has come, and nobody has applied that yet."""
        return self.is_overdue(now) or (self.is_wait and self._is_woken(now))

    def needs_notice(self, now: float) -> bool:
        return self._is_woken(now) and not self.is_ending(now)

    def _is_woken(self, now: float) -> bool:
        return self.status == "open" and self.wake_at is not None and self.wake_at <= now


class Standing(NamedTuple):
    """A thread's row, the requests since its latest input, and its open take-over."""

    thread: Thread
    requests: list[Request]
    takeover: Request | None = None

    @property
    def open(self) -> list[Request]:
        return [request for request in self.requests if request.status == "open"]

    def ending(self, now: float) -> list[Request]:
        return [request for request in self.requests if request.is_ending(now)]


def with_requester(earlier: str | None, another: str | None) -> str | None:
    names = [*(earlier or "").split("\n"), another]
    return "\n".join(dict.fromkeys(filter(None, names))) or None


def select(session: Session, condition: str, /, **params: Any) -> list[Request]:
    rows = session.execute(f"SELECT * FROM agentkit_requests WHERE {condition}", **params)
    for row in rows:
        del row["seq"]
    return [Request(**load(row, *_JSON)) for row in rows]


def _columns(values: dict[str, Any]) -> dict[str, Any]:
    return {name: dump(value) if name in _JSON else value for name, value in values.items()}


def find(session: Session, request_id: str) -> Request | None:
    return next(iter(select(session, "id = :id", id=request_id)), None)


def current(session: Session, thread_id: str, subject: str) -> Request | None:
    """The request that stands for a subject now."""
    condition = "thread_id = :thread_id AND subject = :subject AND status <> 'superseded'"
    return next(iter(select(session, condition, thread_id=thread_id, subject=subject)), None)


def of_turn(session: Session, thread: Thread) -> list[Request]:
    """Every request since the thread's latest input, and so all its open ones."""
    condition = "thread_id = :thread_id AND turn = :turn ORDER BY seq"
    return select(session, condition, thread_id=thread.id, turn=thread.turn)


def of_thread(session: Session, thread_id: str) -> list[Request]:
    return select(session, "thread_id = :thread_id ORDER BY seq", thread_id=thread_id)


def allowances(session: Session, thread_id: str, name: str) -> list[Request]:
    condition = "thread_id = :thread_id AND name = :name AND status = 'answered' ORDER BY seq"
    answered = select(session, condition, thread_id=thread_id, name=name)
    return [r for r in answered if r.kind == "approval" and r.answer["type"] == "always"]


def standing(session: Session, thread: Thread | None) -> Standing | None:
    if not thread:
        return None
    condition = "thread_id = :id AND turn IN (:turn, :takeover) ORDER BY seq"
    found = select(session, condition, id=thread.id, turn=thread.turn, takeover=TAKEOVER_TURN)
    takeovers = (r for r in found if r.turn == TAKEOVER_TURN and r.status == "open")
    return Standing(thread, [r for r in found if r.turn == thread.turn], next(takeovers, None))


def ensure(session: Session, thread: Thread, pause: Pause, now: float) -> Request:
    """The request for a pause, opened if it is new. A node that runs again asks nothing new."""
    value = jsonable(pause.value)
    place = {"interrupt_id": pause.interrupt_id, "checkpoint_id": pause.checkpoint_id}
    if known := current(session, thread.id, pause.subject):
        is_there = place.items() <= vars(known).items()
        return known if is_there else change(session, known, **place)
    for lost in pause.in_place_of:
        is_same = lost.node == pause.node and without_terms(lost.value) == without_terms(value)
        # Another pause may have taken it over already.
        if is_same and (known := current(session, thread.id, lost.subject)) and known.id == lost.id:
            moved = {"subject": pause.subject, "value": value, "tool_call": pause.tool_call}
            return change(session, known, **place, **moved)
    # An aside asks nobody. Its pause is a wait for nothing, which the chat then cancels.
    terms = {} if thread.is_aside else terms_of(value)
    policy, is_wait = terms.get("policy") or {}, terms.get("kind") == "wait"
    lifetime = terms.get("timeout", policy.get("expires_in"))
    timers = {notice: now + policy[after] for notice, after in _NOTICES.items() if after in policy}
    return add(
        session,
        Request(
            id="",
            subject=pause.subject,
            interrupt_id=pause.interrupt_id,
            checkpoint_id=pause.checkpoint_id,
            tool_call=pause.tool_call,
            node=pause.node,
            value=value,
            answer_schema=pause.answer_schema,
            thread_id=thread.id,
            graph=thread.graph,
            tenant=thread.tenant,
            turn=thread.turn,
            name=pause.name and printable(pause.name),
            requester=terms.get("requester") or thread.requester,
            created_at=now,
            expires_at=None if lifetime is None else now + lifetime,
            awaits=(value["event"] or "") if is_wait else "" if thread.is_aside else None,
            wake_at=min(timers.values(), default=None),
            timers=timers,
            is_about_failure=is_about_failure(value),
            effect_id=effect_in_doubt(value),
        ),
    )


def add(session: Session, request: Request) -> Request:
    """Open the request under a new id."""
    request = replace(request, id=secrets.token_hex(8), announced=int(request.is_wait))
    session.insert("agentkit_requests", **_columns(vars(request)))
    index(session, request)
    audit(session, request, "requested", request.created_at, by=request.requested_by)
    return request


def change(session: Session, request: Request, /, **changes: Any) -> Request:
    session.update("agentkit_requests", request.id, **_columns(changes))
    return replace(request, **changes)


def close(
    session: Session, request: Request, status: Status, now: float, answer: Any, by: str | None
) -> Request:
    audit(session, request, status, now, by=by, answer=answer)
    closed: dict[str, Any] = {"status": status, "answer": answer, "answered_by": by}
    verdict = verdict_on(replace(request, **closed))
    request = change(session, request, **closed, verdict=verdict, closed_at=now)
    index(session, request)
    return request


def verdict_on(closed: Request) -> Verdict:
    was_edited = bool(terms_of(closed.value).get("edited"))
    return verdict_of(closed.status, closed.answer, was_edited=was_edited)


def index(session: Session, request: Request) -> None:
    """Let a search find the request as it now stands."""
    if not request.is_wait:
        _words.save(session, {request.id: request.words})


def audit(session: Session, request: Request, event: str, now: float, /, **details: Any) -> None:
    value = request.value
    if request.is_wait:
        event = _EVENTS_OF_A_WAIT[event]
        if event == "wait_began" and request.expires_at is not None:
            details["until"] = datetime.fromtimestamp(request.expires_at, UTC).isoformat()
        details |= {"name": request.awaits or None, "node": request.node}
    else:
        about = {"args": value["args"]} if request.name and "args" in value else {"value": value}
        details |= about | {"pending_id": request.id, "name": request.name}
    _audit.record(session, request.thread_id, event, now, **details)
