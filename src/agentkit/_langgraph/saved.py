"""A saved checkpoint, read without the graph that wrote it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import filterfalse
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.types import TASKS
from langgraph.types import Interrupt, Send

from agentkit._langgraph import is_reserved, namespaces
from agentkit._langgraph.writes import NO_TASK, TaskWrites

TRIGGER = "branch:to:"
"""With a node's name, the channel whose value makes that node run."""

JOIN = "join:"
"""Begins the channel of an edge that waits for several nodes, as in `join:a+b:c`."""


class Saved:
    """A checkpoint, with what the tasks of the step that starts from it have saved so far."""

    def __init__(self, saved: CheckpointTuple) -> None:
        self.config = saved.config
        self.id = saved.checkpoint["id"]
        self.thread_id, self.namespace, _ = namespaces.coordinates(saved.config)
        parent = saved.parent_config
        self.parent_id = namespaces.coordinates(parent)[2] if parent else None
        self.is_update = saved.metadata.get("source") == "update"
        self.channels = {*saved.checkpoint["channel_versions"]}
        self.nodes_run = [*filterfalse(is_reserved, saved.checkpoint["versions_seen"])]
        self._values = saved.checkpoint["channel_values"]
        self._pending = saved.pending_writes or []
        # Now, since the run that loads a checkpoint goes on to change it.
        self.scheduled = [*_scheduled(self._values)]

    @classmethod
    def load(
        cls,
        saver: BaseCheckpointSaver[Any],
        thread_id: str,
        namespace: str = namespaces.TOP,
        checkpoint_id: str | None = None,
    ) -> "Saved | None":
        found = saver.get_tuple(namespaces.address(thread_id, namespace, checkpoint_id))
        return cls(found) if found else None

    @cached_property
    def tasks(self) -> dict[str, TaskWrites]:
        """The tasks that have saved anything, by id."""
        writes = defaultdict(list)
        for task_id, channel, value in self._pending:
            writes[task_id].append((channel, value))
        return {task: TaskWrites(task, writes[task]) for task in writes if task != NO_TASK}

    @property
    def own_writes(self) -> list[tuple[str, Any]]:
        """Those that belong to no task, and so count as part of the checkpoint."""
        return [(channel, value) for task, channel, value in self._pending if task == NO_TASK]

    @cached_property
    def interrupts(self) -> dict[str, Interrupt]:
        """Those that wait, by id. Unlike a `StateSnapshot`, this has those of error handlers."""
        return {each.id: each for task in self.tasks.values() for each in task.interrupts}

    def nodes_ahead(self) -> set[str]:
        """The nodes that run in this step, that its finished tasks lead to, or that are put off."""
        ahead = {name.removeprefix(TRIGGER) for name in self._in_use() if name.startswith(TRIGGER)}
        sends = (send for _, channel, send in self._pending if channel == TASKS)
        return ahead | {*self.scheduled} | {send.node for send in sends if isinstance(send, Send)}

    def joins_begun(self) -> set[str]:
        """The channels of the joins at which some node has arrived."""
        return {name for name in self._in_use() if name.startswith(JOIN)}

    def edge_forms(self) -> dict[str, bool]:
        """For each edge's channel that holds a value, whether it led to a deferred node."""
        edges = (name for name in self._values if name.startswith((TRIGGER, JOIN)))
        return {name: _is_pair(self._values[name]) for name in edges}

    def _in_use(self) -> Iterator[str]:
        yield from (channel for _, channel, _ in self._pending)
        for channel, value in self._values.items():
            # The join before a deferred node keeps a flag beside its arrivals.
            if not channel.startswith(JOIN) or (value[0] if _is_pair(value) else value):
                yield channel


def _scheduled(values: dict[str, Any]) -> Iterator[str]:
    """A node for each task that an edge, a `goto` or a `Send` starts from here."""
    for channel, value in values.items():
        if channel.startswith(TRIGGER) and value is None:  # A deferred node's is a pair.
            yield channel.removeprefix(TRIGGER)
    yield from (send.node for send in values.get(TASKS) or () if isinstance(send, Send))


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2 and isinstance(value[1], bool)
