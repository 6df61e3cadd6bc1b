"""Ask a person, and learn what was decided."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from langgraph.types import interrupt
from pydantic import BaseModel
from typing_extensions import TypedDict

from agentkit._common.drivers import Driver
from agentkit.blocks._answers import comment_of
from agentkit.blocks.policy import ApprovalPolicy
from agentkit.errors import ConfigurationError, NotApprovedError
from agentkit.store import _audit, _effects
from agentkit.store._database import Session
from agentkit.store._handle import RunHandle
from agentkit.store._requests import TERMS_KEY, Request, terms_of

SAVED_REQUEST = "agentkit_request"
"""The key under which a gate sends itself its request, when there is no ledger."""

_PAYLOAD_VERSION = 1
_STATUS: dict[str, Literal["approved", "revise", "rejected"]] = {
    "approve": "approved",
    "edit": "approved",
    "revise": "revise",
    "reject": "rejected",
}


class Decision(TypedDict):
    name: str
    args: dict[str, Any]
    status: Literal["approved", "revise", "rejected", "expired", "void"]
    by: list[str]
    comment: str


def as_proposal(proposed: Any) -> dict[str, Any]:
    """Check a proposal, and give it the form in which it will come back from storage."""
    if isinstance(proposed, BaseModel):
        proposed = proposed.model_dump(mode="json")
    if not (
        isinstance(proposed, Mapping)
        and isinstance(proposed.get("name"), str)
        and isinstance(proposed.get("args", {}), Mapping)
    ):
        raise ConfigurationError(
            'A proposal must look like {"name": "refund", "args": {...}, "description": "..."}.'
        )
    try:
        proposal: dict[str, Any] = json.loads(json.dumps(dict(proposed), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise ConfigurationError(
            f"The proposal {proposed['name']!r} must be plain JSON, so that what runs is what "
            f"was shown: {error}."
        ) from error
    proposal.setdefault("args", {})
    return proposal | {"description": proposal.get("description") or f"Approve {proposal['name']}?"}


def as_request(
    content: dict[str, Any], kind: str, subject: str, policy: ApprovalPolicy | None = None
) -> dict[str, Any]:
    """An interrupt payload: the content, with the terms on which the Runner takes answers."""
    terms: dict[str, Any] = {"version": _PAYLOAD_VERSION, "kind": kind, "subject": subject}
    if policy:
        terms["policy"] = vars(policy) | {"roles": list(policy.roles)}
    if requester := content.get("requested_by"):
        terms["requester"] = str(requester)
    return content | {TERMS_KEY: terms}


def unasked(proposal: dict[str, Any]) -> Decision:
    """The decision of a gate whose condition says that there is no need to ask."""
    name, args = proposal["name"], proposal["args"]
    return Decision(name=name, args=args, status="approved", by=["policy"], comment="")


async def ruling(io: Driver, handle: RunHandle, request: dict[str, Any], schema: Any) -> Request:
    """Pause until the ledger holds this request's answer. A resume value alone proves nothing."""
    subject = terms_of(request)["subject"]
    while True:
        interrupt(request, response_schema=schema)
        found: Request | None = await io.call(handle.request_about, subject)
        if found and found.status != "open":
            return found


async def decide(io: Driver, request: dict[str, Any], schema: Any) -> Decision:
    """Pause for the answer to an approval request."""
    if handle := RunHandle.current():
        ruled = await ruling(io, handle, request, schema)
        by = [vote["by"] for vote in ruled.votes if vote["by"]]
        decision = _decision(ruled.value, ruled.answer, by)
        return {**decision, "status": "expired"} if ruled.status == "expired" else decision
    answer = interrupt(request, response_schema=schema)
    if "policy" in terms_of(request):
        raise NotApprovedError(
            f"{request['name']!r} has an approval policy, which a bare Command(resume=...) cannot "
            "meet. Answer with Runner.resume."
        )
    return _decision(request, answer, [])


def _decision(request: dict[str, Any], answer: dict[str, Any], by: list[str]) -> Decision:
    return Decision(
        name=request["name"],
        args=answer.get("edited_action", request)["args"],
        status=_STATUS[answer["type"]],
        by=by,
        comment=comment_of(answer),
    )


def is_ticket(approval: Mapping[str, Any]) -> bool:
    return approval.get("status") == "approved" and not approval.get("outcome")


async def issue_ticket(io: Driver, handle: RunHandle, ticket_id: str, decision: Decision) -> None:
    """Put an approval in the ledger, where no input can forge it."""
    action = {"name": decision["name"], "args": decision["args"]}
    by = ", ".join(decision["by"]) or None

    def issue(session: Session) -> None:
        if _effects.issue_ticket(session, handle.thread, ticket_id, action):
            _audit.record(session, handle.thread.id, "approved", handle.clock(), **action, by=by)

    await io.call(handle.write, issue)
