"""Decide on one call of an action tool, and give it a ticket."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from langgraph.prebuilt import ToolRuntime

from agentkit._common.drivers import Driver
from agentkit._langgraph import running
from agentkit.blocks._answers import answer_type
from agentkit.blocks._gate import (
    Decision,
    as_proposal,
    as_request,
    as_terms,
    decide,
    deciders,
    needs_runner,
    ticket_for,
    unasked,
)
from agentkit.blocks._tools.arguments import Arguments
from agentkit.blocks._tools.calls import Origin
from agentkit.blocks._tools.repeats import key_in_doubt, key_unreported
from agentkit.blocks._tools.terms import Terms
from agentkit.store import Action, RunHandle, Ticket, terms_of


@dataclass
class ToolGate:
    """`sent` is the call as it came, and `args` its arguments as the tool would see them."""

    io: Driver
    handle: RunHandle | None
    runtime: ToolRuntime[Any, Any]
    terms: Terms
    arguments: Arguments
    origin: Origin | None
    sent: Action
    args: dict[str, Any]
    _allowed_in: str | None = None
    _repeats: str | None = None

    @cached_property
    def ticket_id(self) -> str:
        """Not from the task's id, which changes when an error handler sends a call round again."""
        handle, origin = self.handle, self.origin
        call = (self.runtime.tool_call_id, self.sent["name"], self.sent["args"])
        turn = handle.thread.turn if handle else ""
        # 0.2.0 went by this alone, and a thread that it left may still hold such a call.
        by_id = str(uuid5(NAMESPACE_OID, ascii((turn, *call))))
        if handle and (handle.request_about(by_id) or handle.tickets.get(by_id) or not origin):
            return by_id
        place = (origin.name, origin.twin) if origin else running.step_id()
        return str(uuid5(NAMESPACE_OID, ascii((running.thread_id(), turn, place, *call))))

    async def decide(self) -> Decision:
        if self.ticket_id not in self._decided:
            self._decided[self.ticket_id] = await self._decide()
        return self._decided[self.ticket_id]

    def was_edited(self, decision: Decision) -> bool:
        """Not by comparing with `args`, whose generated defaults differ on each pass."""
        if not self.handle:
            return decision["args"] != self.args
        if not (request := self.handle.request_about(self.ticket_id)):
            return False
        return (
            bool(terms_of(request.value).get("edited")) or decision["args"] != request.value["args"]
        )

    def issue(self, handle: RunHandle, action: Action) -> Ticket:
        if known := handle.tickets.get(self.ticket_id):
            return known
        decision = self._decided[self.ticket_id]
        # Used from the start, since no other action may take it.
        ticket = ticket_for(self.ticket_id, decision, self.args, self.terms.policy, status="used")
        call = self.origin.name if self.origin else ""
        ticket = replace(ticket, call=call, key=self._repeats or key_in_doubt(handle, action))
        handle.tickets.issue(ticket, by=deciders(decision), allowed_in=self._allowed_in)
        return ticket

    @property
    def _decided(self) -> dict[str, Decision]:
        """Middleware that retries comes here again, and LangGraph hands out each answer once."""
        decided: dict[str, Decision] = vars(self.runtime).setdefault("_agentkit_decided", {})
        return decided

    async def _decide(self) -> Decision:
        name, call_id, handle = self.sent["name"], self.runtime.tool_call_id, self.handle
        proposal = as_proposal({"name": name, "args": self.args, "tool_call_id": call_id})
        # On resume, nothing may overrule a request that was made.
        if not (handle and handle.request_about(self.ticket_id)):
            if decision := await self._without_asking(proposal):
                return decision
            if (
                not (handle or running.is_sent())
                and self.origin
                and self.origin.reply.tool_calls[1:]
            ):
                raise needs_runner(f"The answer for {name!r} could reach another call of its node")
        request = as_request(proposal, "approval", self.ticket_id, self.terms.policy)
        can_allow = self.terms.allow_always and bool(handle)
        return decide(request, answer_type(name, self.arguments.type, False, can_allow))

    async def _without_asking(self, proposal: dict[str, Any]) -> Decision | None:
        handle, terms = self.handle, self.terms
        if handle and (ticket := handle.tickets.get(self.ticket_id)):
            return unasked(ticket.action)
        if handle and (key := await self.io.call(key_unreported, handle, proposal)):
            self._repeats = key
            return unasked(proposal)  # It is done, so this call only fetches its result.
        if terms.when and not await self.io.call(terms.when, self.args):
            return unasked(proposal)
        if handle and terms.allow_always:
            policy = as_terms(terms.policy)
            if allowance := await self.io.call(handle.allowance, proposal["name"], policy):
                self._allowed_in = allowance.id
                return unasked(proposal, allowance.answered_by)
        return None
