"""A model that never heard how a call ended makes it again. That is no second effect."""

from agentkit._langgraph import running
from agentkit.store import Action, RunHandle


def key_in_doubt(handle: RunHandle, action: Action) -> str | None:
    """That of an equal call on this thread whose outcome nobody knows."""
    here = running.position()
    for effect in handle.effects.in_doubt(action):
        earlier = handle.tickets.get(effect.ticket_id)
        if not earlier or earlier.is_unreported or here.follows(earlier.gate):
            return effect.id
    return None


def key_unreported(handle: RunHandle, action: Action) -> str | None:
    """That of an equal call of this turn which was done, by a subagent that then failed."""
    if not any(ticket.is_unreported for ticket in handle.tickets.all()):
        return None
    here, outcomes = running.position(), handle.outcomes()
    for ticket, effect in outcomes:
        is_equal = action["args"] in (ticket.proposed, ticket.action["args"])
        if (
            effect
            and effect.status == "done"
            and effect.action["name"] == action["name"]
            and is_equal
        ):
            *_, last_told = ticket, *(each for each, _ in outcomes if each.key == effect.id)
            if last_told.is_unreported and not here.shares_graph_with(last_told.gate):
                return effect.id
    return None
