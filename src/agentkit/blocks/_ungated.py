"""The ticket of an action that has no gate. It fixes the arguments, as an approval would."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from agentkit._langgraph import running
from agentkit.blocks._effect import key_for
from agentkit.blocks._gate import as_proposal
from agentkit.blocks._levels import levels_down_to
from agentkit.errors import ConfigurationError
from agentkit.store import Action, RunHandle, Ticket, parting

logger = logging.getLogger("agentkit")


def as_action(name: str, args: Any) -> Action:
    args = args.model_dump(mode="json") if isinstance(args, BaseModel) else args
    if not isinstance(args, Mapping):
        raise ConfigurationError(
            f"The args function of {name!r} must return a dict, not a {type(args).__name__}."
        )
    return {"name": name, "args": as_proposal({"name": name, "args": dict(args)})["args"]}


def new_ticket(action: Action, state: Any, *, has_undo: bool) -> Ticket:
    here = running.position()
    return Ticket(
        id=running.step_id(action["name"]),
        action=action,
        gate=here,
        taken_by=here,
        is_ungated=True,
        levels=levels_down_to(state),
        has_undo=has_undo,
    )


@dataclass(frozen=True)
class UngatedTickets:
    """Those of the running action node."""

    handle: RunHandle
    name: str
    key: Callable[[dict[str, Any]], Any] | None

    def of_this_task(self, state: Any) -> Ticket | None:
        """A task that is replayed has one already."""
        here = levels_down_to(state)[-1]
        ticket = next((t for t in self._own() if t.levels[-1].task_id == here.task_id), None)
        is_second_call = ticket and self.handle.tickets.was_used_under_this_lease(ticket.id)
        if ticket and is_second_call and ticket.levels[-1].input != here.input:
            raise ConfigurationError(
                f"{running.node_name()!r} calls the action {self.name!r} again with other input, "
                "but a task has one effect for each action. Reach the action by a Send or a loop."
            )
        return ticket

    def take_or_issue(self, ticket: Ticket) -> Ticket:
        """A retry runs the node, or a subgraph around it, anew. That is no new effect."""
        tickets = self.handle.tickets
        unfinished = (each for each in self._own() if _may_go_on_with(ticket, each))
        for earlier in sorted(unfinished, key=lambda each: _unlikeness(ticket, each)):
            if self._repeats(ticket, earlier) and (
                taken := tickets.take_again(earlier.id, ticket.gate, ticket.levels)
            ):
                return taken[0]
        tickets.issue(ticket, by="policy", asked=False)
        return ticket

    def _own(self) -> list[Ticket]:
        tickets, node = self.handle.tickets, running.position().node
        return [
            ticket
            for ticket in tickets.all()
            if ticket.is_ungated and ticket.action["name"] == self.name
            if tickets.is_same_node(ticket.gate.node, node)
        ]

    def _repeats(self, new: Ticket, earlier: Ticket) -> bool:
        is_all_new = all(_unlikeness(new, earlier))
        if is_all_new and self._had_no_effect(earlier):
            return False
        if self.key:
            return len({key_for(self.handle, "", t.action, self.key) for t in (new, earlier)}) == 1
        if not is_all_new:
            return True
        is_repeat = _is_same_work(new, earlier)
        if is_repeat or not running.is_sent():
            logger.warning(
                "%r has other arguments than before a failure, when its call may have taken "
                "effect. It %s. To say whether the two are one action, pass key=.",
                new.gate.node,
                "goes on with that call" if is_repeat else "makes a new call",
            )
        return is_repeat

    def _had_no_effect(self, ticket: Ticket) -> bool:
        (effect,) = self.handle.effects.of_tickets([ticket])
        return not effect or effect.has_plainly_failed


def _may_go_on_with(new: Ticket, earlier: Ticket) -> bool:
    """Whether the earlier one's task, or a call around it that the new one is not in, failed."""
    if earlier.undone_by:
        return False
    outermost = parting(earlier.levels, new.levels)[:1]
    return earlier.status == "valid" or any(was.may_be_retried_by(now) for was, now in outermost)


def _unlikeness(new: Ticket, earlier: Ticket) -> tuple[bool, bool]:
    """Whether the arguments differ, and whether the state does."""
    return new.action != earlier.action, new.levels[-1].input != earlier.levels[-1].input


def _is_same_work(new: Ticket, earlier: Ticket) -> bool:
    """For two whose states and arguments differ, as when a price was fetched again."""
    (was, now), *within = parting(earlier.levels, new.levels)
    if not within:
        return earlier.status == "valid" and not now.is_sent
    return was.input == now.input and all(a.input == b.input for a, b in within if b.is_sent)
