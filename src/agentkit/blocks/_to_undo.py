"""Find the actions that the running undo is to take back, and the node of each."""

import logging
from collections.abc import Container

from agentkit._langgraph import loop, running
from agentkit._langgraph.namespaces import node_path
from agentkit.blocks._action_spec import ActionSpec
from agentkit.blocks._levels import levels_around
from agentkit.blocks._node import specs_in
from agentkit.store import Effect, Level, RunHandle, Ticket, parting

logger = logging.getLogger("agentkit")


def to_undo(
    handle: RunHandle, shown: Container[str]
) -> list[tuple[Ticket, Effect, ActionSpec | None]]:
    """The latest is first. `shown` has the ids of the approvals in the state."""
    here, specs = running.position(), specs_in(loop.graphs_around(), ActionSpec)
    scope = _scope([path for path, spec in specs if spec.undo], handle.tickets.all())
    found, beside = [], loop.paths_beside()
    for ticket, effect in handle.outcomes():
        place, (path, spec) = ticket.taken_by, _node_of(handle, ticket, specs)
        has_undo = ticket.has_undo or (spec and spec.undo and ticket.call is None)
        if not (effect and has_undo and _is_in(scope, ticket, path, shown)):
            continue
        is_being_retried = ticket.may_be_retried and f"{path}/".startswith(beside)
        if is_being_retried or (place and here.is_beside(place)):
            logger.warning("%r does not undo %r, which runs beside it.", here.node, path)
            continue
        # Checkpoint ids are in order whatever the clocks say.
        step = ticket.used_in or (place.steps[-1][1] if place else "")
        found.append(((step, effect.key_sent_at), (ticket, effect, spec)))
    return [made for _, made in sorted(found, key=lambda pair: pair[0])][::-1]


def _scope(undoable: list[str], tickets: list[Ticket]) -> list[Level]:
    """The calls down to that of the innermost subgraph around the undo with something to undo."""
    # An action that a function hides shows only in its tickets.
    paths = undoable + [t.taken_by.node for t in tickets if t.taken_by and t.has_undo]
    levels = levels_around()
    while levels and not any(p.startswith(f"{node_path(levels[-1].subgraph)}/") for p in paths):
        levels.pop()
    return levels


def _is_in(scope: list[Level], ticket: Ticket, path: str, shown: Container[str]) -> bool:
    """Whether it was taken within those calls, or within a failed one which they repeat."""
    if scope and not (ticket.has_undo or ticket.is_ungated):
        # A later release gave its action the undo, so it has no levels; from ledger 2, no taker.
        subgraph = scope[-1].subgraph
        if ticket.taken_by:
            return ticket.taken_by.is_in_graph(subgraph)
        return ticket.id in shown and path.startswith(f"{node_path(subgraph)}/")
    pairs = parting(ticket.levels, scope)
    return (
        len(ticket.levels) >= len(scope)
        and all(was.may_be_retried_by(now) for was, now in pairs[:1])
        and all(_name_and_input(was) == _name_and_input(now) for was, now in pairs)
    )


def _name_and_input(level: Level) -> tuple[str, str]:
    return node_path(level.subgraph), level.input


def _node_of(
    handle: RunHandle, ticket: Ticket, specs: list[tuple[str, ActionSpec]]
) -> tuple[str, ActionSpec | None]:
    name, place = ticket.action["name"], ticket.taken_by
    if place and ticket.is_shadowed and not running.position().is_within_graph_of(place):
        return place.node, None
    matching = (
        (path, spec)
        for path, spec in specs
        if spec.name == name or (place and spec.name is None)
        if not place or handle.tickets.is_same_node(path, place.node)
    )
    return next(matching, (place.node if place else name, None))
