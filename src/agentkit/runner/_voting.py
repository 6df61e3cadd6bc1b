"""Apply a request's policy to one answer."""

from dataclasses import dataclass, replace
from typing import Any

from agentkit.errors import NotAllowedError, NotPendingError
from agentkit.runner._views import moment
from agentkit.store import _requests
from agentkit.store._database import Session
from agentkit.store._requests import TERMS_KEY, Request, terms_of

_EXPIRED = {"type": "reject", "message": "The request expired without an answer."}


@dataclass(frozen=True)
class Ballot:
    answer: Any
    by: str | None
    roles: frozenset[str]


def check_open(request: Request) -> None:
    if request.status == "open":
        return
    when = f"{moment(request.closed_at or 0):%Y-%m-%d %H:%M:%S} UTC"
    who = f" by {request.answered_by}" if request.answered_by else ""
    verdict = request.answer.get("type") if isinstance(request.answer, dict) else None
    what = {
        "answered": f"was already answered{f' with {verdict}' if verdict else ''}{who} at {when}",
        "expired": f"expired and was rejected at {when}",
        "superseded": f"was superseded{who} at {when}; the inbox has whatever took its place",
    }[request.status]
    raise NotPendingError(
        f"Request {request.id} {what}.",
        outcome=request.status,
        answer=request.answer,
        by=request.answered_by,
    )


def expire(session: Session, request: Request, now: float) -> Request:
    request = _requests.change(session, request, votes=[])
    return _requests.close(session, request, "expired", now, _EXPIRED, None)


def cast(session: Session, request: Request, ballot: Ballot, now: float) -> Request:
    """Record an answer, and return the request as it then stands: answered, or still open."""
    is_gate = terms_of(request.value).get("kind") == "approval"
    kind = ballot.answer["type"] if is_gate else None
    _check_allowed(request, ballot, kind)
    earlier = request.votes if kind == "approve" else []
    votes = [*earlier, {"by": ballot.by, "roles": sorted(ballot.roles)}]
    if kind not in ("approve", "edit") or _carries(request.policy, votes):
        request = _requests.change(session, request, votes=votes)
        return _requests.close(session, request, "answered", now, ballot.answer, ballot.by)
    if kind == "approve":
        request = _requests.change(session, request, votes=votes)
    else:
        # A new id, so that nobody approves arguments that they have not seen.
        _requests.close(session, request, "superseded", now, ballot.answer, ballot.by)
        terms = terms_of(request.value) | {"edited": True}
        value = request.value | {"args": ballot.answer["edited_action"]["args"], TERMS_KEY: terms}
        request = _requests.add(session, replace(request, value=value, votes=votes, created_at=now))
    _requests.audit(session, request, "voted", now, **votes[-1], answer=ballot.answer)
    return request


def resume_value(request: Request) -> Any:
    """What the graph is given. Arguments that an earlier voter edited go as an edit, so that the
    graph's own validators see them."""
    if terms_of(request.value).get("edited") and request.answer["type"] == "approve":
        return request.answer | {"type": "edit", "edited_action": {"args": request.value["args"]}}
    return request.answer


def reopen(session: Session, request: Request, reason: str, now: float) -> None:
    """Take back an answer that the graph itself refused."""
    votes = request.votes[:-1]
    _requests.audit(session, request, "reopened", now, error=reason)
    _requests.change(
        session, request, status="open", votes=votes, answer=None, answered_by=None, closed_at=None
    )


def _carries(policy: dict[str, Any], votes: list[dict[str, Any]]) -> bool:
    held = {role for vote in votes for role in vote["roles"]}
    return len(votes) >= policy.get("approvers", 1) and held >= set(policy.get("roles", ()))


def _check_allowed(request: Request, ballot: Ballot, kind: str | None) -> None:
    if not (policy := request.policy):
        return
    requester = None if policy["allow_self_approval"] else request.requester
    barred = requester.split("\n") if requester else []
    if not ballot.by and (policy["approvers"] > 1 or policy["roles"] or barred):
        raise NotAllowedError("This request's policy needs to know who answers. Pass by=.")
    if policy["roles"] and ballot.roles.isdisjoint(policy["roles"]):
        needed = " or ".join(policy["roles"])
        raise NotAllowedError(f"{ballot.by} cannot answer this request without the role {needed}.")
    if kind in ("approve", "edit") and any(_same_person(ballot.by, name) for name in barred):
        raise NotAllowedError(f"{ballot.by} made this request, so someone else must approve it.")
    if kind == "approve" and any(_same_person(ballot.by, vote["by"]) for vote in request.votes):
        raise NotAllowedError(f"{ballot.by} has already approved. It needs someone else too.")


def _same_person(one: str | None, other: str | None) -> bool:
    return bool(one and other and one.strip().casefold() == other.strip().casefold())
