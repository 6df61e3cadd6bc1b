"""Find the approvals that an action's node is to carry out."""

from typing import Any

from agentkit._langgraph import running
from agentkit._langgraph.running import node_name
from agentkit.blocks._action_spec import ActionSpec
from agentkit.blocks._gate import by_id, is_of_this_graph, record_of
from agentkit.blocks._levels import levels_around
from agentkit.blocks.approval import Approval
from agentkit.errors import NotApprovedError
from agentkit.store import RunHandle, is_ticket


def take_approved(handle: RunHandle | None, spec: ActionSpec, shown: list[Any]) -> list[Any] | None:
    """None if nothing is approved. `shown` are the approvals in the node's input."""
    if handle:
        taken = handle.tickets.take(
            spec.name,
            running.position(),
            levels_around() if spec.undo else (),
            is_sent=running.is_sent(),
            shown=by_id(shown),
            **spec.of_undo(),
        )
        return None if taken is None else [*map(record_of, taken)]
    named = [each for each in shown if is_ticket(each) and spec.name in (None, each["name"])]
    # Parallel gates may approve the same action for different nodes.
    routed_here = [each for each in named if each.get("to") == node_name() and _may_be_ours(each)]
    return routed_here or (named if spec.name and named else None)


def not_approved(handle: RunHandle | None, name: str | None, shown: list[Any]) -> NotApprovedError:
    if handle:
        known, ids = handle.tickets.all(), by_id(shown)
        others = {ticket.action["name"] for ticket in known if ticket.status == "valid"}
        voiding = [t.voided_by.node for t in known if t.voided_by and t.id in ids]
    else:
        others, voiding = {each["name"] for each in shown if is_ticket(each)}, []
    if names := ", ".join(sorted(map(repr, others - {name}))):
        hint = f"Approved is {names}; if that is this action, pass it as name=."
    elif voiding:
        hint = f"A later decision at {voiding[-1]!r} made it void."
    else:
        hint = "Route to it from a make_approval gate, and fork before that gate."
        hint += " An action that needs no approval takes args=."
    return NotApprovedError(
        f"{node_name()!r} was reached without an unused approval of {name or 'it'!r}. {hint}"
    )


def _may_be_ours(approval: Approval) -> bool:
    """An approval that 0.2.0 stored does not name its subgraph."""
    return "subgraph" not in approval or is_of_this_graph(approval)
