"""Whether a graph has all that a thread's saved work needs.

LangGraph skips a task whose node it does not find, and then reads the thread as finished.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.types import PregelTask, StateSnapshot

from agentkit._langgraph import namespaces
from agentkit._langgraph.adapting import Path, adapted, is_deferring, renames_in
from agentkit._langgraph.durability import allow_unsaved_subgraphs
from agentkit._langgraph.saved import JOIN, Saved
from agentkit._langgraph.snapshots import snapshot_of
from agentkit._langgraph.structure import Graph, has_memory, subgraph_nodes
from agentkit._langgraph.vocabulary import check_channel_names, check_checkpoint_names


@dataclass
class Fit:
    """A graph set against a thread.

    Attributes:
        begun: The namespaces that have saved in the current step, with their latest checkpoints.
        lacks: What the saved work needs and the graph does not have, in words.
        misfits: The saved channels that the graph does not have, or has in another form.
        updated: The graphs whose latest checkpoint is one of `update_state`.
    """

    graph: Graph
    saver: BaseCheckpointSaver[str]
    thread_id: str
    begun: Mapping[str, str]
    lacks: list[str] = field(default_factory=list)
    misfits: set[tuple[Path, str]] = field(default_factory=set)
    updated: list[tuple[Saved, Graph]] = field(default_factory=list)

    @cached_property
    def snapshot(self) -> StateSnapshot:
        return snapshot_of(self.graph, self.saver, self.thread_id)

    def snapshot_at(self, saved: Saved, graph: Graph) -> StateSnapshot:
        lent = {**saved.config["configurable"], "__pregel_checkpointer": self.saver}
        return graph.get_state({"configurable": lent})

    def survey(self, saved: Saved, graph: Graph, path: Path = ()) -> None:
        """It stops at a graph with misfits, which cannot be read until it is adapted."""
        self.misfits |= (misfits := {(path, name) for name in _misfits(saved, graph)})
        self.updated += [(saved, graph)] if saved.is_update else []
        prefix = "".join(f"{name}/" for name in path)
        self.lacks += _lacking(saved, graph, prefix)
        since = (namespace for namespace, latest in self.begun.items() if latest > saved.id)
        begun = namespaces.tasks_below(saved.namespace, since)
        if self.lacks or misfits or not (saved.interrupts or begun):
            return
        snapshot = self.snapshot_at(saved, graph) if path else self.snapshot
        if _has_lost_a_task(saved, graph, snapshot, begun):
            nodes = [prefix + name for name in dict.fromkeys(snapshot.next)]
            self.lacks.append(f"the edges that led to {nodes}" if nodes else "the node that waits")
        subgraphs = subgraph_nodes(graph)
        for task in snapshot.tasks:
            subgraph, writes = subgraphs.get(task.name), saved.tasks.get(task.id)
            if subgraph and not (writes and (writes.is_finished or writes.is_handled)):
                self._survey_subgraph(saved.namespace, task, subgraph, (*path, task.name))

    def _survey_subgraph(self, outer: str, task: PregelTask, subgraph: Graph, path: Path) -> None:
        namespace, otherwise = (
            namespaces.of_subgraph(outer, task.name, task.id, has_memory=memory)
            for memory in (has_memory(subgraph), not has_memory(subgraph))
        )
        if namespace in self.begun and subgraph.checkpointer is not False:
            if inner := Saved.load(self.saver, self.thread_id, namespace):
                self.survey(inner, subgraph, path)
        elif namespace in self.begun or otherwise in self.begun:
            self.lacks.append(f"the `checkpointer` that {'/'.join(path)!r} was compiled with")


def _misfits(saved: Saved, graph: Graph) -> set[str]:
    channels: Mapping[str, Any] = graph.channels
    forms = saved.edge_forms().items()
    changed = {
        n for n, deferred in forms if n in channels and is_deferring(channels[n]) != deferred
    }
    return changed | (saved.channels - channels.keys())


def _lacking(saved: Saved, graph: Graph, prefix: str) -> Iterator[str]:
    for node in sorted(saved.nodes_ahead() - graph.nodes.keys()):
        yield f"the node {prefix + node!r}"
    for join in sorted(saved.joins_begun() - graph.channels.keys()):
        starts, _, end = join.removeprefix(JOIN).rpartition(":")
        yield f"the edge from {starts.split('+')} to {prefix + end!r}"


def _has_lost_a_task(
    saved: Saved, graph: Graph, snapshot: StateSnapshot, begun: Collection[tuple[str, str]]
) -> bool:
    """A task's id depends on the joins that lead to its node. With a new one, it starts over."""
    ids = {task.id for task in snapshot.tasks}
    if any(node in graph.nodes and task_id and task_id not in ids for node, task_id in begun):
        return True
    # A snapshot leaves out the pause of an error handler.
    lost = saved.interrupts.keys() - {interrupt.id for interrupt in snapshot.interrupts}
    return bool(lost) and not any(task.is_handled for task in saved.tasks.values())


class Release:
    """A user's graph, with the node names that it had in earlier releases."""

    def __init__(
        self, graph: Graph, saver: BaseCheckpointSaver[str], renamed: Mapping[str, str]
    ) -> None:
        check_checkpoint_names()
        check_channel_names(graph)
        allow_unsaved_subgraphs()
        self._saver, self._renamed = saver, renamed
        self._adapted = lru_cache(32)(partial(adapted, graph, renamed))
        self.graph = self._adapted()

    def fit(self, thread_id: str, head: Saved | None, begun: Mapping[str, str]) -> Fit:
        """The form of the graph that suits a thread, and what it lacks all the same."""
        fits = []
        for old_joins in (False, True) if self._renamed else (False,):
            fits.append(fit := self._surveyed(thread_id, head, begun, old_joins))
            if not fit.lacks:
                return fit
        return min(fits, key=lambda fit: len(fit.lacks))

    def _surveyed(
        self, thread_id: str, head: Saved | None, begun: Mapping[str, str], old_joins: bool
    ) -> Fit:
        kept: frozenset[tuple[Path, str]] = frozenset()
        while True:
            fit = Fit(self._adapted(kept, old_joins=old_joins), self._saver, thread_id, begun)
            if head:
                fit.survey(head, fit.graph)
            if fit.misfits <= kept:
                return fit
            kept |= fit.misfits
            if fit.lacks:
                return replace(fit, graph=self._adapted(kept, old_joins=old_joins))


def renames_that_apply(graph: Graph, renamed: Mapping[str, str]) -> set[str]:
    """The old names that some graph, at any depth, has replaced as `renamed` says."""
    inner = (renames_that_apply(each, renamed) for each in subgraph_nodes(graph).values())
    return {*renames_in(graph, renamed)}.union(*inner)
