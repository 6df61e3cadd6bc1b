"""Take a thread's unfinished step off its checkpoints, so that nothing of it can run.

New input alone would drop the results of the tasks that had finished, and would still run the
deferred nodes and the joins that the step had begun.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any

from langgraph.channels import BinaryOperatorAggregate, DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, copy_checkpoint
from langgraph.checkpoint.base.id import uuid6
from langgraph.checkpoint.serde.types import TASKS
from langgraph.constants import START
from langgraph.graph import MessagesState, StateGraph
from langgraph.pregel import Pregel
from langgraph.types import Overwrite

from agentkit._langgraph import namespaces, ordering
from agentkit._langgraph.saved import JOIN, TRIGGER, Saved
from agentkit._langgraph.structure import Graph, has_memory
from agentkit._langgraph.writes import NO_TASK

Writes = list[tuple[str, Any]]


class EndedStep:
    """The latest checkpoint of one graph, as it is to be saved with nothing left to run.

    Attributes:
        values: The state, with what the finished tasks wrote.
        written: The keys that they wrote.
    """

    def __init__(
        self, channels: Mapping[str, Any], head: CheckpointTuple, values: dict[str, Any]
    ) -> None:
        self._channels, self._head, self._saved = channels, head, Saved(head)
        ordering.sort_after(self._saved.id)
        self.id, self.values = str(uuid6()), {**values}
        self._writes: Writes = self._saved.own_writes
        finished = defaultdict(list)
        for task in self._saved.tasks.values():
            for key, value in task.writes if task.is_finished else ():
                if key in channels and not _starts_tasks(key):
                    finished[key].append(value)
        self.written = {*finished}
        for key, written in finished.items():
            self._write(key, written)

    def _write(self, key: str, written: list[Any]) -> None:
        """Add to the state, unless the key's reducer refuses: that would fail every later run."""
        with suppress(Exception):
            channel = self._channels[key].copy()
            if key in self.values:
                channel = channel.from_checkpoint(deepcopy(self.values[key]))
            channel.update(deepcopy(written))
            self.set(key, channel.get())

    def set(self, key: str, value: Any) -> None:
        merges = isinstance(self._channels[key], BinaryOperatorAggregate | DeltaChannel)
        others = (write for write in self._writes if write[0] != key)
        self._writes = [*others, (key, Overwrite(value) if merges else value)]
        self.values[key] = value

    def save(self, saver: BaseCheckpointSaver[Any]) -> None:
        """Beside the head and not after it, or a `DeltaChannel` would replay the head's writes."""
        checkpoint = copy_checkpoint(self._head.checkpoint)
        values, versions = checkpoint["channel_values"], checkpoint["channel_versions"]
        version = saver.get_next_version(max(versions.values(), default=None), None)
        emptied = dict.fromkeys(filter(_starts_tasks, values), version)
        checkpoint["channel_values"] = {key: values[key] for key in values.keys() - emptied}
        versions.update(emptied)
        checkpoint["id"], checkpoint["ts"] = self.id, datetime.now(UTC).isoformat()
        beside = namespaces.address(
            self._saved.thread_id, self._saved.namespace, self._saved.parent_id
        )
        place = saver.put(beside, checkpoint, {**self._head.metadata, "source": "loop"}, emptied)
        saver.put_writes(place, self._writes, NO_TASK)


def ended_steps(
    top: Graph, saver: BaseCheckpointSaver[Any], thread_id: str, begun: Iterable[str]
) -> Iterator[EndedStep]:
    """That of the top graph first, then those of its subgraphs that have a memory.

    Args:
        begun: The namespaces of the subgraphs that the unfinished step has called.
    """
    subgraphs = top.get_subgraphs(recurse=True)
    graphs = {ns: sub for ns, sub in subgraphs if isinstance(sub, Pregel) and has_memory(sub)}
    graphs = {namespaces.TOP: top} | graphs
    for namespace in dict.fromkeys([*graphs, *filter(namespaces.is_memory, begun)]):
        if not (head := saver.get_tuple(namespaces.address(thread_id, namespace))):
            continue
        if graph := graphs.get(namespace):
            values = top.get_state(head.config).values
            yield EndedStep(graph.channels, head, values if isinstance(values, dict) else {})
        elif _is_merged_by_id(messages := head.checkpoint["channel_values"].get("messages")):
            # A tool has called it, so there is no graph to say how its other keys merge.
            yield EndedStep(StateGraph(MessagesState).channels, head, {"messages": messages})


def _is_merged_by_id(messages: Any) -> bool:
    return isinstance(messages, list) and all(getattr(each, "id", None) for each in messages)


def _starts_tasks(channel: str) -> bool:
    return channel in (START, TASKS) or channel.startswith((TRIGGER, JOIN))
