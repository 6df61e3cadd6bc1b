"""What a graph has stopped to ask, as the ledger records it."""

from collections.abc import Sequence
from typing import Any

from langgraph.types import Interrupt, StateSnapshot

from agentkit._langgraph import snapshots
from agentkit._langgraph.structure import Graph
from agentkit.blocks import as_request
from agentkit.runner._formats import derived_schema, name_in
from agentkit.runner._settings import Settings
from agentkit.store import Pause, Request, terms_of

_CONTINUE = {
    "type": "object",
    "properties": {"type": {"enum": ["approve", "continue"]}},
    "required": ["type"],
}


def pause_of(interrupt: Interrupt, checkpoint_id: str, settings: Settings, **more: Any) -> Pause:
    return Pause(
        subject=terms_of(interrupt.value).get("subject", interrupt.id),
        value=interrupt.value,
        answer_schema=interrupt.response_schema
        or derived_schema(interrupt.value, settings.facts.tool_schema),
        name=name_in(interrupt.value),
        checkpoint_id=checkpoint_id,
        interrupt_id=interrupt.id,
        **more,
    )


def breakpoint_pause(
    stop: snapshots.Breakpoint, snapshot: StateSnapshot, in_place_of: Sequence[Request] = ()
) -> Pause:
    subject, before, after = stop
    place = f"before {', '.join(before)}" if before else f"after {', '.join(after)}"
    content = {"description": f"Paused {place}. Continue?", "before": before, "after": after}
    value, at = as_request(content, "breakpoint", subject), snapshots.checkpoint_id(snapshot)
    return Pause(subject, value, _CONTINUE, at, in_place_of=in_place_of)


def breakpoint_pauses(
    settings: Settings, graph: Graph, snapshot: StateSnapshot, in_place_of: Sequence[Request] = ()
) -> list[Pause]:
    if not (snapshot.tasks and settings.facts.has_breakpoints):
        return []
    stops = snapshots.breakpoints(graph, snapshot)
    return [breakpoint_pause(stop, snapshot, in_place_of) for stop in stops]
