"""Find what a graph has stopped to ask."""

from collections.abc import Iterator, Sequence
from typing import Any

from langgraph.constants import START
from langgraph.pregel import Pregel
from langgraph.types import Interrupt, StateSnapshot

from agentkit.blocks._gate import as_request
from agentkit.runner._validation import derived_schema
from agentkit.store._requests import Pause, terms_of

Graph = Pregel[Any, Any, Any, Any]

_CONTINUE = {
    "type": "object",
    "properties": {"type": {"enum": ["approve", "continue"]}},
    "required": ["type"],
}


def has_breakpoints(graph: Graph) -> bool:
    graphs = [graph, *(subgraph for _, subgraph in graph.get_subgraphs(recurse=True))]
    return any(
        isinstance(each, Pregel) and (each.interrupt_before_nodes or each.interrupt_after_nodes)
        for each in graphs
    )


def pause_of(interrupt: Interrupt, node: str | None = None, tool_call: Any = None) -> Pause:
    return Pause(
        subject=terms_of(interrupt.value).get("subject", interrupt.id),
        value=interrupt.value,
        answer_schema=interrupt.response_schema or derived_schema(interrupt.value),
        interrupt_id=interrupt.id,
        tool_call=tool_call,
        node=node,
    )


def breakpoint_at(subject: str, before: list[str], after: list[str]) -> Pause:
    place = f"before {', '.join(before)}" if before else f"after {', '.join(after)}"
    content = {"description": f"Paused {place}. Continue?", "before": before, "after": after}
    return Pause(subject, as_request(content, "breakpoint", subject), _CONTINUE)


def breakpoints(
    root: Graph, snapshot: StateSnapshot, graph: Graph | None = None
) -> Iterator[Pause]:
    """The static breakpoints at which a graph and its subgraphs stand.

    LangGraph saves no trace of such a stop, so it is worked out from the checkpoints.
    """
    graph = graph or root
    before = _among(graph.interrupt_before_nodes, snapshot)
    after = []
    stepped = (snapshot.metadata or {}).get("source") == "loop"
    if graph.interrupt_after_nodes and stepped and snapshot.parent_config:
        after = _among(graph.interrupt_after_nodes, root.get_state(snapshot.parent_config))
    passed = any(task.interrupts or task.error for task in snapshot.tasks)
    if (before or after) and not passed:
        yield breakpoint_at(snapshot.config["configurable"]["checkpoint_id"], before, after)
    subgraphs = dict(graph.get_subgraphs())
    for task in snapshot.tasks:
        if task.name in snapshot.next and isinstance(task.state, dict):
            subgraph = subgraphs[task.name]
            if isinstance(subgraph, Pregel):
                yield from breakpoints(root, root.get_state(task.state), subgraph)


def _among(nodes: str | Sequence[str], snapshot: StateSnapshot) -> list[str]:
    names = dict.fromkeys(task.name for task in snapshot.tasks if task.name != START)
    return [name for name in names if nodes == "*" or name in nodes]
