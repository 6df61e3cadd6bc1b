"""Apply a request's policy to one answer."""

from dataclasses import dataclass, replace
from typing import Any

from agentkit.errors import NotAllowedError
from agentkit.store import _outcomes, _requests, _tickets
from agentkit.store._database import Session
from agentkit.store._effects import ticket_in_doubt
from agentkit.store._requests import ABOUT_AN_EFFECT, TERMS_KEY, Request, terms_of


@dataclass(frozen=True)
class Ballot:
    """`has_action` says whether the graph has an action that would carry an approval out."""

    answer: Any
    by: str | None
    roles: frozenset[str]
    has_action: bool = False


def cast(session: Session, request: Request, ballot: Ballot, now: float) -> Request:
    """Record an answer, and return the request as it then stands: answered, or still open."""
    kind = ballot.answer["type"] if request.kind == "approval" else None
    if kind == "always":
        check_allowed(request, ballot, kind := "approve")
        _requests.audit(session, request, "allowed", now, by=ballot.by)
    if request.kind in ABOUT_AN_EFFECT:
        _check_role_of_approval(session, request, ballot)
        give_up_if_aborted(session, request, ballot.answer)
    check_allowed(request, ballot, kind)
    earlier = request.votes if kind == "approve" else []
    stands_in = {"stands_in": True} if ballot.roles.intersection(request.escalated_to) else {}
    vote = {"by": ballot.by, "roles": sorted(ballot.roles), **stands_in}
    note = ballot.answer.get("notes") if kind == "approve" else None
    votes = [*earlier, vote | ({"note": note} if note else {})]
    if kind not in ("approve", "edit") or _carries(request.policy, votes):
        outcome = "owed" if kind in ("approve", "edit") and ballot.has_action else None
        request = _requests.change(session, request, votes=votes, outcome=outcome)
        return _requests.close(session, request, "answered", now, ballot.answer, ballot.by)
    if kind == "approve":
        request = _requests.change(session, request, votes=votes)
        _requests.index(session, request)
    else:
        # A new id, so that nobody approves arguments that they have not seen.
        closed = _requests.close(session, request, "superseded", now, ballot.answer, ballot.by)
        terms = {"proposed": request.value["args"], **terms_of(request.value), "edited": True}
        terms["edits"] = [*terms_of(request.value).get("edits", ()), edit_in(closed)]
        value = request.value | {"args": ballot.answer["edited_action"]["args"], TERMS_KEY: terms}
        notices = [notice for notice in request.notices if notice != "reminder"]
        edited = replace(request, value=value, votes=votes, created_at=now, notices=notices)
        request = _requests.add(session, edited)
    _requests.audit(session, request, "voted", now, **vote, answer=ballot.answer)
    return request


def give_up_if_aborted(session: Session, doubt: Request, answer: Any) -> None:
    """An undo that is given up leaves its effect standing, and so still needs attention."""
    if answer["type"] == "abort" and not terms_of(doubt.value).get("is_undo"):
        _outcomes.give_up(session, doubt.thread_id, ticket_in_doubt(doubt.subject), "given_up")


def edit_in(closed: Request) -> dict[str, Any]:
    """What the request that follows an edit keeps of it."""
    who = {"by": closed.answered_by, "at": closed.closed_at, "note": closed.answer.get("notes")}
    return who | {"before": closed.value["args"]}


def allows(allowance: Request, policy: dict[str, Any], requester: str | None) -> bool:
    """Whether whoever allowed an action for the thread could approve this call of it as well."""
    barred = (requester or "").split("\n") if policy and not policy["allow_self_approval"] else []
    is_own = any(same_person(allowance.answered_by, name) for name in barred)
    # An escalation was about that one request.
    votes = [{"roles": vote["roles"]} for vote in allowance.votes]
    return _carries(policy, votes) and not is_own


def reopen(session: Session, request: Request, reason: str, now: float) -> None:
    """Take back an answer that the graph could not take."""
    votes = request.votes[:-1]
    _requests.audit(session, request, "reopened", now, error=reason)
    unset = dict.fromkeys(("answer", "answered_by", "closed_at", "verdict", "outcome"))
    _requests.index(
        session, _requests.change(session, request, status="open", votes=votes, **unset)
    )


def _carries(policy: dict[str, Any], votes: list[dict[str, Any]]) -> bool:
    """Each voter to whom the request was escalated stands in for one role that is missing."""
    missing = set(policy.get("roles", ())) - {role for vote in votes for role in vote["roles"]}
    stand_ins = sum("stands_in" in vote for vote in votes)
    return len(votes) >= policy.get("approvers", 1) and len(missing) <= stand_ins


def check_allowed(request: Request, ballot: Ballot, kind: str | None) -> None:
    if not (policy := request.policy):
        return
    requester = None if policy["allow_self_approval"] else request.requester
    barred = requester.split("\n") if requester else []
    if not ballot.by and (policy["approvers"] > 1 or policy["roles"] or barred):
        raise NotAllowedError("This request's policy needs to know who answers. Pass by=.")
    roles = [*dict.fromkeys([*policy["roles"], *request.escalated_to])]
    if policy["roles"] and ballot.roles.isdisjoint(roles):
        needed = " or ".join(roles)
        raise NotAllowedError(f"{ballot.by} cannot answer this request without the role {needed}.")
    if kind in ("approve", "edit") and any(same_person(ballot.by, name) for name in barred):
        raise NotAllowedError(f"{ballot.by} made this request, so someone else must approve it.")
    if kind == "approve" and any(same_person(ballot.by, vote["by"]) for vote in request.votes):
        raise NotAllowedError(f"{ballot.by} has already approved. It needs someone else too.")


def _check_role_of_approval(session: Session, request: Request, ballot: Ballot) -> None:
    """A retry makes a call, as the approval did. Any answer about an undo decides on a refund."""
    if terms_of(request.value).get("is_undo"):
        reason = "This decides whether an approved action is undone"
    elif ballot.answer["type"] == "retry":
        reason = "A retry makes the call again"
    else:
        return
    ticket = _tickets.find(session, request.thread_id, ticket_in_doubt(request.subject))
    if ticket and ticket.roles and ballot.roles.isdisjoint(ticket.roles):
        needed = " or ".join(ticket.roles)
        raise NotAllowedError(f"{reason}, so it needs the role {needed}.")


def same_person(one: str | None, other: str | None) -> bool:
    return bool(one and other and one.strip().casefold() == other.strip().casefold())
