"""The ticket of an action that has no gate. It fixes the arguments, as an approval would."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from agentkit._langgraph import loop, running
from agentkit._langgraph.namespaces import without_handlers
from agentkit.blocks._action_spec import ActionSpec
from agentkit.blocks._effect import key_for
from agentkit.blocks._gate import as_proposal
from agentkit.blocks._levels import levels_down_to
from agentkit.blocks._node import spec_of
from agentkit.errors import ConfigurationError, NotApprovedError
from agentkit.store import Action, RunHandle, Ticket, parting

logger = logging.getLogger("agentkit")


def as_action(name: str, args: Any) -> Action:
    args = args.model_dump(mode="json") if isinstance(args, BaseModel) else args
    if not isinstance(args, Mapping):
        raise ConfigurationError(
            f"The args function of {name!r} must return a dict, not a {type(args).__name__}."
        )
    return {"name": name, "args": as_proposal({"name": name, "args": dict(args)})["args"]}


def new_ticket(action: Action, state: Any, spec: ActionSpec) -> Ticket:
    here, of_undo = running.position(), spec.of_undo()
    return Ticket(
        id=running.step_id(action["name"]),
        action=action,
        gate=here,
        taken_by=here,
        is_ungated=True,
        levels=levels_down_to(state),
        has_undo=of_undo["has_undo"],
        is_shadowed=of_undo["is_shadowed"],
    )


@dataclass(frozen=True)
class UngatedTickets:
    """Those of the running action node."""

    handle: RunHandle
    name: str
    key: Callable[[dict[str, Any]], Any] | None

    def of_this_task(self) -> Ticket | None:
        """A task that is replayed has one already."""
        return next((t for t in self._own() if t.levels[-1].call == loop.own_call()), None)

    def take_or_issue(self, ticket: Ticket) -> Ticket:
        """A retry runs the node, or a subgraph around it, anew. That is no new effect."""
        tickets = self.handle.tickets
        unfinished = (each for each in self._own() if _may_go_on_with(ticket, each))
        for earlier in sorted(unfinished, key=lambda each: _unlikeness(ticket, each)):
            if self._repeats(ticket, earlier) and (
                taken := tickets.take_again(earlier, ticket.gate, ticket.levels)
            ):
                return taken
        tickets.issue(ticket, by="policy", asked=False)
        return ticket

    def _own(self) -> list[Ticket]:
        tickets, node = self.handle.tickets, running.position().node
        # An error handler may call the failed node's subgraph again.
        found = [
            ticket
            for ticket in tickets.all()
            if ticket.is_ungated
            if tickets.is_same_node(without_handlers(ticket.gate.node), without_handlers(node))
        ]
        others = [t.action["name"] for t in found if t.may_be_retried]
        others = [name for name in others if name != self.name]
        if others and spec_of(loop.nodes().get(running.node_name())):
            raise NotApprovedError(
                f"{node!r} has an unfinished call of {others[0]!r}, and its action is now named "
                f"{self.name!r}. So that it is not made twice, pass name={others[0]!r}."
            )
        return [ticket for ticket in found if ticket.action["name"] == self.name]

    def _repeats(self, new: Ticket, earlier: Ticket) -> bool:
        has_new_args, has_new_state = _unlikeness(new, earlier)
        if has_new_args and has_new_state and self._had_no_effect(earlier):
            return False
        if self.key:
            return len({key_for(self.handle, "", t.action, self.key) for t in (new, earlier)}) == 1
        if not has_new_state:
            return True
        is_repeat = not has_new_args or _is_same_work(new, earlier)
        if (has_new_args or earlier.status == "used") and (is_repeat or not running.is_sent()):
            logger.warning(
                "%r has other input than before a failure, when its call may have taken effect. "
                "It %s. To say whether the two are one action, pass key=.",
                new.gate.node,
                "goes on with that call" if is_repeat else "makes a new call",
            )
        return is_repeat

    def _had_no_effect(self, ticket: Ticket) -> bool:
        (effect,) = self.handle.effects.of_tickets([ticket])
        return not effect or effect.has_plainly_failed


def _may_go_on_with(new: Ticket, earlier: Ticket) -> bool:
    """Whether the earlier one's task, or a call around it that the new one is not in, failed."""
    (was, now), *_ = parting(earlier.levels, new.levels)
    is_other_task = was.task_id != now.task_id and not new.gate.is_within(was.task_id)
    is_beside = is_other_task and earlier.taken_by and new.gate.is_beside(earlier.taken_by)
    if earlier.undone_by or is_beside:
        return False
    # Another call of the same task may be making it at this moment.
    is_left = is_other_task or earlier.levels[-1].has_failed
    return was.may_be_retried_by(now) or (earlier.status == "valid" and is_left)


def _unlikeness(new: Ticket, earlier: Ticket) -> tuple[bool, bool]:
    """Whether the arguments differ, and whether the state does."""
    return new.action != earlier.action, new.levels[-1].input != earlier.levels[-1].input


def _is_same_work(new: Ticket, earlier: Ticket) -> bool:
    """For two whose states and arguments differ, as when a price was fetched again."""
    (was, now), *within = parting(earlier.levels, new.levels)
    if not within:
        return earlier.status == "valid" and not now.is_sent
    return was.input == now.input and all(a.input == b.input for a, b in within if b.is_sent)
