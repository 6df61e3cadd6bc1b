"""Where in a thread a task runs, and so which tasks come before it and which beside it."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from agentkit._langgraph.namespaces import without_call_number


class Position(NamedTuple):
    """It survives a trip through JSON, as a list.

    Attributes:
        node: The node's path, as in `outer/inner`.
        steps: For each graph around the task, outermost first: its namespace, and the checkpoint
            that its running step started from.
    """

    node: str
    task_id: str
    steps: Sequence[Sequence[str]]

    def runs_from_any(self, checkpoint_ids: Container[str]) -> bool:
        """Whether its step, or that of a graph around it, started from one of them."""
        return any(checkpoint_id in checkpoint_ids for _, checkpoint_id in self.steps)

    def follows(self, other: "Position") -> bool:
        """Whether the other task's step had ended when this task began."""
        mine, theirs = self._parting(other)
        return mine[0] == theirs[0] and mine[1] > theirs[1]

    def is_beside(self, other: "Position") -> bool:
        """Whether the two belong to different tasks of one step. A task's retries do not."""
        mine, theirs = self._parting(other)
        if mine[0] != theirs[0]:
            return without_call_number(mine[0]) != without_call_number(theirs[0])
        return mine[1] == theirs[1] and self.task_id != other.task_id

    def shares_graph_with(self, other: "Position") -> bool:
        """Whether both are nodes of the top graph, or of one call of a subgraph."""
        return self.steps[-1][0] == other.steps[-1][0]

    def is_within_graph_of(self, other: "Position") -> bool:
        """As `shares_graph_with`, but this task may also run in a subgraph of that graph."""
        return self.is_in_graph(other.steps[-1][0])

    def is_in_graph(self, namespace: str) -> bool:
        return any(each == namespace for each, _ in self.steps)

    def is_within(self, task_id: str) -> bool:
        """Whether this is that task, or runs in a subgraph that it has called."""
        return task_id == self.task_id or f":{task_id}" in self.steps[-1][0]

    def shares_step_with(self, other: "Position") -> bool:
        return self.steps[-1][1] == other.steps[-1][1]

    def _parting(self, other: "Position") -> tuple[Sequence[str], Sequence[str]]:
        """The first of their steps that differ, or else the last that they share."""
        for mine, theirs in zip(self.steps, other.steps, strict=False):
            if [*mine] != [*theirs]:
                break
        return mine, theirs
