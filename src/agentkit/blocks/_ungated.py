"""The ticket of an action that has no gate. It fixes the arguments, as an approval would."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from agentkit._langgraph import running
from agentkit.blocks._effect import key_for
from agentkit.blocks._gate import as_proposal
from agentkit.blocks._progress import fingerprint
from agentkit.errors import ConfigurationError
from agentkit.store import Action, RunHandle, Ticket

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
        state_mark=fingerprint(state, None, without={"approvals"}),
        has_undo=has_undo,
    )


@dataclass(frozen=True)
class UngatedTickets:
    """Those of the running action node."""

    handle: RunHandle
    name: str
    key: Callable[[dict[str, Any]], Any] | None

    def of_this_task(self) -> Ticket | None:
        """A task that is replayed has one already."""
        task_id = running.task_id()
        return next((t for t in self._own() if t.taken_by and t.taken_by.task_id == task_id), None)

    def take_or_issue(self, ticket: Ticket) -> Ticket:
        """An error handler runs the node, or a subgraph around it, anew. That is no new effect."""
        tickets, here = self.handle.tickets, ticket.gate
        unfinished = (
            each
            for each in self._own()
            if each.status == "valid" or (each.is_unreported and not each.undone_by)
        )
        for earlier in sorted(unfinished, key=lambda each: each.action != ticket.action):
            if self._repeats(ticket, earlier) and (taken := tickets.take_again(earlier.id, here)):
                return taken[0]
        tickets.issue(ticket, by="policy", asked=False)
        return ticket

    def _own(self) -> list[Ticket]:
        tickets, node = self.handle.tickets, running.position().node
        return [
            ticket
            for ticket in tickets.all()
            if ticket.state_mark and ticket.action["name"] == self.name
            if tickets.is_same_node(ticket.gate.node, node)
        ]

    def _repeats(self, new: Ticket, earlier: Ticket) -> bool:
        if self.key:
            return len({key_for(self.handle, "", t.action, self.key) for t in (new, earlier)}) == 1
        if new.action == earlier.action or new.state_mark == earlier.state_mark:
            return True
        if (
            running.is_sent()
            or earlier.status == "used"
            or not new.gate.shares_graph_with(earlier.gate)
        ):
            return False  # It has other input, so it is another piece of work.
        (effect,) = self.handle.effects.of_tickets([earlier])
        if not effect or effect.has_plainly_failed:
            return False
        logger.warning(
            "%r has new arguments, but its last call may have taken effect, so it goes on with "
            "that one. If the two are different actions, tell them apart with key=.",
            new.gate.node,
        )
        return True
