"""A thread as its graph sees it: the state, the next tasks and the steps behind it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.constants import START
from langgraph.pregel import Pregel
from langgraph.types import PregelTask, StateSnapshot

from agentkit._langgraph import is_reserved
from agentkit._langgraph.namespaces import address, coordinates
from agentkit._langgraph.saved import Saved
from agentkit._langgraph.structure import Graph, all_graphs
from agentkit.errors import StoreError

_MOST_STEPS_BACK = 100


class Breakpoint(NamedTuple):
    checkpoint_id: str
    before: list[str]
    after: list[str]


def snapshot_of(graph: Graph, saver: BaseCheckpointSaver[str], thread_id: str) -> StateSnapshot:
    try:
        return graph.get_state(address(thread_id))
    except StoreError:
        raise
    except Exception:
        # A write that a reducer refused fails every live read. The checkpoint itself is sound.
        if not (saved := Saved.load(saver, thread_id)):
            raise
        return graph.get_state(saved.config)


def along(
    graph: Graph, thread_id: str, at: str, interrupt_id: str | None
) -> Iterator[tuple[str | None, StateSnapshot]]:
    """The state at a checkpoint, then that of each subgraph as it paused, with its node.

    It gives none for a checkpoint that is gone, and none of a subgraph that LangGraph cannot see.
    """

    def has_paused(task: PregelTask) -> bool:
        return any(each.id == interrupt_id for each in task.interrupts)

    node, snapshot = None, graph.get_state(address(thread_id, checkpoint_id=at))
    while snapshot.created_at:
        yield node, snapshot
        # A subgraph's next pause takes the place of this one in its parent's task.
        tasks = [*filter(has_paused, snapshot.tasks)] or [*snapshot.tasks]
        if len(tasks) != 1 or not isinstance(inner := tasks[0].state, dict):
            return
        steps = graph.get_state_history(inner, limit=_MOST_STEPS_BACK)
        if not (paused := next((s for s in steps if any(map(has_paused, s.tasks))), None)):
            return
        node, snapshot = tasks[0].name, paused


def checkpoint_id(snapshot: StateSnapshot) -> str | None:
    return coordinates(snapshot.config)[2] if snapshot.created_at else None


def step_of(snapshot: StateSnapshot) -> int:
    """The number of the step that starts from a checkpoint, as in `langgraph_step`."""
    return (snapshot.metadata or {}).get("step", -1) + 1


def is_sent(task: PregelTask) -> bool:
    return isinstance(task.path[1], int)


def past_steps(graph: Graph, head: Saved, oldest: int) -> Iterator[StateSnapshot]:
    """The state before each step that had work to do, newest first, back to the step `oldest`."""
    snapshot, was_run = graph.get_state(head.config), True
    while snapshot.created_at and step_of(snapshot) >= oldest:
        if was_run and any(not is_reserved(task.name) for task in snapshot.tasks):
            yield snapshot
        was_run = (snapshot.metadata or {}).get("source") != "fork"  # a copy stands in for it
        if not snapshot.parent_config:
            return
        snapshot = graph.get_state(snapshot.parent_config)


def has_breakpoints(graph: Graph) -> bool:
    return any(g.interrupt_before_nodes or g.interrupt_after_nodes for g in all_graphs(graph))


def breakpoints(
    top: Graph, snapshot: StateSnapshot, graph: Graph | None = None
) -> Iterator[Breakpoint]:
    """The static breakpoints at which a graph and its subgraphs stand.

    LangGraph saves no trace of such a stop, so it is worked out from the checkpoints.
    """
    graph = graph or top
    before = _among(graph.interrupt_before_nodes, snapshot)
    after = []
    stepped = (snapshot.metadata or {}).get("source") == "loop"
    if graph.interrupt_after_nodes and stepped and snapshot.parent_config:
        after = _among(graph.interrupt_after_nodes, top.get_state(snapshot.parent_config))
    passed = any(task.interrupts or task.error for task in snapshot.tasks)
    if (before or after) and not passed:
        yield Breakpoint(str(checkpoint_id(snapshot)), before, after)
    subgraphs = dict(graph.get_subgraphs())
    for task in snapshot.tasks:
        if task.name in snapshot.next and isinstance(task.state, dict):
            subgraph = subgraphs[task.name]
            if isinstance(subgraph, Pregel):
                yield from breakpoints(top, top.get_state(task.state), subgraph)


def _among(nodes: str | Sequence[str], snapshot: StateSnapshot) -> list[str]:
    names = dict.fromkeys(task.name for task in snapshot.tasks if task.name != START)
    return [name for name in names if nodes == "*" or name in nodes]
