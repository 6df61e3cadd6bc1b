"""Requests in the ledger: each pause, its votes and the one answer that counts."""

import secrets
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from agentkit._common.text import printable
from agentkit.store import _audit
from agentkit.store._database import Session, dump, jsonable, load
from agentkit.store._threads import Thread

Status = Literal["open", "answered", "expired", "superseded"]

TERMS_KEY = "agentkit"
"""Where a block's interrupt payload keeps its version, subject and policy."""

_JSON = ("value", "answer_schema", "votes", "answer", "tool_call")


def terms_of(value: Any) -> dict[str, Any]:
    terms = value.get(TERMS_KEY) if isinstance(value, dict) else None
    return terms if isinstance(terms, dict) and "subject" in terms else {}


@dataclass(frozen=True)
class Pause:
    """A question that a graph stopped to ask. A static breakpoint has no `interrupt_id`."""

    subject: str
    value: Any
    answer_schema: Any
    interrupt_id: str | None = None
    tool_call: Any = None
    node: str | None = None


@dataclass(frozen=True)
class Request:
    """A pause in the ledger.

    Attributes:
        subject: What is asked about. It stays the same when the node runs again.
        requester: Who asked. In a fork that can be several people, one a line.
        votes: `by` and `roles` of each approval of the current arguments.
    """

    id: str
    thread_id: str
    graph: str
    turn: str
    subject: str
    interrupt_id: str | None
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

    @property
    def policy(self) -> dict[str, Any]:
        return terms_of(self.value).get("policy") or {}

    @property
    def requested_by(self) -> str | None:
        return self.requester and self.requester.replace("\n", ", ")

    def is_overdue(self, now: float) -> bool:
        return self.status == "open" and self.expires_at is not None and self.expires_at <= now


def with_requester(earlier: str | None, another: str | None) -> str | None:
    names = [*(earlier or "").split("\n"), another]
    return "\n".join(dict.fromkeys(filter(None, names))) or None


def _select(session: Session, condition: str, /, **params: Any) -> list[Request]:
    rows = session.execute(f"SELECT * FROM agentkit_requests WHERE {condition}", **params)
    for row in rows:
        del row["seq"]
    return [Request(**load(row, *_JSON)) for row in rows]


def _columns(values: dict[str, Any]) -> dict[str, Any]:
    return {name: dump(value) if name in _JSON else value for name, value in values.items()}


def find(session: Session, request_id: str) -> Request | None:
    return next(iter(_select(session, "id = :id", id=request_id)), None)


def current(session: Session, thread_id: str, subject: str) -> Request | None:
    """The request that stands for a subject now."""
    condition = "thread_id = :thread_id AND subject = :subject AND status <> 'superseded'"
    return next(iter(_select(session, condition, thread_id=thread_id, subject=subject)), None)


def of_turn(session: Session, thread: Thread) -> list[Request]:
    """Every request since the thread's latest input, and so all its open ones."""
    condition = "thread_id = :thread_id AND turn = :turn ORDER BY seq"
    return _select(session, condition, thread_id=thread.id, turn=thread.turn)


def of_thread(session: Session, thread_id: str) -> list[Request]:
    return _select(session, "thread_id = :thread_id ORDER BY seq", thread_id=thread_id)


def inbox(
    session: Session, now: float, *, limit: int, after: str | None = None, **equal: str | None
) -> list[Request]:
    conditions = ["status = 'open' AND (expires_at IS NULL OR expires_at > :now)"]
    conditions += [f"{column} = :{column}" for column, value in equal.items() if value is not None]
    if after is not None:
        conditions.append("seq > (SELECT seq FROM agentkit_requests WHERE id = :after)")
    query = " AND ".join(conditions) + " ORDER BY seq LIMIT :limit"
    return _select(session, query, now=now, limit=limit, after=after, **equal)


def overdue(session: Session, graph: str, now: float) -> list[Request]:
    condition = "status = 'open' AND graph = :graph AND expires_at <= :now ORDER BY seq"
    return _select(session, condition, graph=graph, now=now)


def unannounced(session: Session, graph: str) -> list[Request]:
    condition = "status = 'open' AND graph = :graph AND announced = 0 ORDER BY seq"
    return _select(session, condition, graph=graph)


def ensure(session: Session, thread: Thread, pause: Pause, now: float) -> Request:
    """The request for a pause, opened if it is new. A node that runs again asks nothing new."""
    if known := current(session, thread.id, pause.subject):
        if known.interrupt_id == pause.interrupt_id:
            return known
        return change(session, known, interrupt_id=pause.interrupt_id)
    value = jsonable(pause.value)
    name = value.get("name") if isinstance(value, dict) else None
    terms = terms_of(value)
    lifetime = (terms.get("policy") or {}).get("expires_in")
    return add(
        session,
        Request(
            **vars(pause) | {"value": value},
            id="",
            thread_id=thread.id,
            graph=thread.graph,
            turn=thread.turn,
            name=printable(name) if isinstance(name, str) else None,
            requester=terms.get("requester") or thread.requester,
            created_at=now,
            expires_at=now + lifetime if lifetime else None,
        ),
    )


def add(session: Session, request: Request) -> Request:
    """Open the request under a new id."""
    request = replace(request, id=secrets.token_hex(8), announced=0)
    session.insert("agentkit_requests", **_columns(vars(request)))
    audit(session, request, "requested", request.created_at, by=request.requested_by)
    return request


def change(session: Session, request: Request, /, **changes: Any) -> Request:
    session.update("agentkit_requests", request.id, **_columns(changes))
    return replace(request, **changes)


def mark_announced(session: Session, request: Request) -> None:
    change(session, request, announced=1)


def close(
    session: Session, request: Request, status: Status, now: float, answer: Any, by: str | None
) -> Request:
    audit(session, request, status, now, by=by, answer=answer)
    return change(session, request, status=status, answer=answer, answered_by=by, closed_at=now)


def audit(session: Session, request: Request, event: str, now: float, /, **details: Any) -> None:
    value = request.value
    about = {"args": value["args"]} if request.name and "args" in value else {"value": value}
    details |= about | {"pending_id": request.id, "name": request.name}
    _audit.record(session, request.thread_id, event, now, **details)
