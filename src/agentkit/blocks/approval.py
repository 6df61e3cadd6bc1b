"""A gate at which a person approves, edits, sends back or rejects a proposal."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Annotated, Any, Literal

from langchain_core.runnables import Runnable
from langgraph.constants import END
from langgraph.types import Command, Send
from pydantic import BaseModel
from typing_extensions import TypedDict

from agentkit._common.drivers import Driver
from agentkit._common.settings import check_amount
from agentkit.blocks._answers import answer_type, args_like
from agentkit.blocks._gate import (
    SAVED_REQUEST,
    Decision,
    as_proposal,
    as_request,
    decide,
    is_ticket,
    issue_ticket,
    unasked,
)
from agentkit.blocks._node import Node, check_functions, node_name, read, records_in, step_id
from agentkit.blocks._progress import check_names
from agentkit.blocks.policy import ApprovalPolicy
from agentkit.blocks.state import merge_by_id
from agentkit.errors import ConfigurationError
from agentkit.store._handle import RunHandle
from agentkit.store._requests import terms_of


class Approval(TypedDict):
    """One decision at a gate. While it is `approved` and has no `outcome`, it is a ticket.

    Attributes:
        id: Names this decision for good.
        gate: The node that asked.
        to: The node that it went on to.
        name: The action that was proposed.
        args: Its arguments, after any edit.
        status: `void` is a ticket that was still unused when a gate decided on it again.
        by: Who decided, if known; `["policy"]` when there was no need to ask.
        comment: The reviewer's notes, feedback or reason.
        outcome: What `make_action` made of the ticket. `duplicate` means that another approval
            with the same business key had already been carried out.
        result: What the action's function returned.
    """

    id: str
    gate: str
    to: str
    name: str
    args: dict[str, Any]
    status: Literal["approved", "revise", "rejected", "expired", "void"]
    by: list[str]
    comment: str
    outcome: Literal["done", "duplicate", "aborted"] | None
    result: Any


class ApprovalState(TypedDict, total=False):
    """The state that `make_approval` and `make_action` need."""

    approvals: Annotated[list[Approval], merge_by_id]


def make_approval(
    propose: Callable[[Any], Any],
    *,
    on_approve: str,
    on_reject: str = END,
    on_edit: str | None = None,
    on_revise: str | None = None,
    max_revisions: int = 3,
    on_revision_limit: str | None = None,
    on_expire: str | None = None,
    when: Callable[[Any], Any] | None = None,
    policy: ApprovalPolicy | None = None,
    allow_edit: bool = True,
    args_schema: type[BaseModel] | None = None,
    update: Callable[[Approval], Mapping[str, Any]] | None = None,
) -> Runnable[Any, Any]:
    """Make a node that pauses for a decision and routes on it. Give it no outgoing edge.

    The proposal is saved with the request. `propose` and `when` do not run again on resume, so
    what goes on is what was shown.

    Args:
        propose: From the state to `{"name", "args"}`, and optionally `description`,
            `requested_by` and anything else that the reviewer should see. May be async.
        on_approve: Where an approval goes.
        on_reject: Where a rejection goes.
        on_edit: Where an approval with edited arguments goes; by default `on_approve`.
        on_revise: Where feedback goes. Without it, `revise` is not offered.
        max_revisions: How often in a row the proposal can be sent back.
        on_revision_limit: Where one more `revise` goes, as a rejection. Without it, `revise` is
            no longer offered at the limit.
        on_expire: Where an expired request goes; by default `on_reject`.
        when: From the state to whether to ask. If not, the gate approves in the policy's name.
        policy: Quorum, roles and expiry. Needs the Runner.
        allow_edit: Whether `edit` is offered.
        args_schema: What edited arguments must fit; by default the proposal's names and types.
        update: From the decision to further changes of state.
    """
    check_names(on_approve=on_approve, on_reject=on_reject)
    check_functions(propose=propose, when=when, update=update)
    if not isinstance(policy, ApprovalPolicy | None):
        raise ConfigurationError(f"policy must be an ApprovalPolicy, not {policy!r}.")
    check_amount("max_revisions", max_revisions, allow_zero=True)
    if on_revision_limit and not on_revise:
        raise ConfigurationError("on_revision_limit needs on_revise.")
    routes = {
        "approved": on_approve,
        "edited": on_edit or on_approve,
        "rejected": on_reject,
        "expired": on_expire or on_reject,
        "revise": on_revise,
        "limit": on_revision_limit,
    }
    gate = _Gate(
        propose,
        {outcome: node for outcome, node in routes.items() if node},
        max_revisions,
        when,
        policy,
        allow_edit,
        args_schema,
        update,
    )
    return Node("approval", gate.run, routes.values(), always_routes=True)


@dataclass(frozen=True)
class _Gate:
    propose: Callable[[Any], Any]
    routes: dict[str, str]
    max_revisions: int
    when: Callable[[Any], Any] | None
    policy: ApprovalPolicy | None
    allow_edit: bool
    args_schema: type[BaseModel] | None
    update: Callable[[Approval], Mapping[str, Any]] | None

    async def run(self, io: Driver, state: Any) -> Command[str]:
        if saved := read(state, SAVED_REQUEST):
            return await self._ask(io, **saved)
        approvals = records_in(state, "approvals", ApprovalState)
        earlier = [approval for approval in approvals if approval.get("gate") == node_name()]
        revisions = list(takewhile(lambda past: past["status"] == "revise", reversed(earlier)))
        at_limit = len(revisions) >= self.max_revisions

        handle = RunHandle.current()
        if handle and (asked := await io.call(handle.request_about, step_id())):
            return await self._ask(io, asked.value, at_limit, _voided(approvals, asked.value))
        proposal = as_proposal(await io.call(self.propose, state))
        voided = _voided(approvals, proposal)
        if self.when and not await io.call(self.when, state):
            return await self._conclude(io, step_id(), unasked(proposal), "approved", voided)
        request = as_request(proposal, "approval", step_id(), self.policy)
        if handle:
            return await self._ask(io, request, at_limit, voided)
        # With no ledger, a checkpoint saves the request, and a second step asks about it.
        # A @task would do too, but a few parallel gates then deadlock LangGraph's threads.
        saved = {"request": request, "at_limit": at_limit, "voided": voided}
        return Command(goto=Send(node_name(), {SAVED_REQUEST: saved}))

    async def _ask(
        self, io: Driver, request: dict[str, Any], at_limit: bool, voided: list[Any]
    ) -> Command[str]:
        editable = (self.args_schema or args_like(request["args"])) if self.allow_edit else None
        can_revise = ("limit" if at_limit else "revise") in self.routes
        decision = await decide(io, request, answer_type(request["name"], editable, can_revise))
        route: str = decision["status"]
        # Under a quorum, an earlier voter's edit has already changed the request itself.
        edited = decision["args"] != request["args"] or terms_of(request).get("edited")
        if route == "approved" and edited:
            route = "edited"
        elif route == "revise" and at_limit:
            route, decision["status"] = "limit", "rejected"
        return await self._conclude(io, terms_of(request)["subject"], decision, route, voided)

    async def _conclude(
        self, io: Driver, ticket_id: str, decision: Decision, route: str, voided: list[Any]
    ) -> Command[str]:
        to = self.routes[route]
        approval = Approval(
            id=ticket_id, gate=node_name(), to=to, **decision, outcome=None, result=None
        )
        if is_ticket(approval) and (handle := RunHandle.current()):
            await issue_ticket(io, handle, ticket_id, decision)
        changes = await io.call(self.update, approval) if self.update else {}
        return Command(update={**(changes or {}), "approvals": [*voided, approval]}, goto=to)


def _voided(approvals: list[Any], proposal: dict[str, Any]) -> list[Any]:
    """The unused tickets that this decision replaces: the gate's own, and earlier sign-offs."""

    def is_replaced(ticket: Approval) -> bool:
        # Two gates in a row approve one effect, not two.
        signed_off = ticket.get("to") == node_name() or ticket.get("args") == proposal["args"]
        same_action = ticket.get("name") == proposal["name"]
        return ticket.get("gate") == node_name() or (same_action and signed_off)

    return [
        {**each, "status": "void"} for each in approvals if is_ticket(each) and is_replaced(each)
    ]
