"""The tasks around an action, by which a retry of any of them is told from new work."""

from collections.abc import Sequence
from typing import NamedTuple

Call = tuple[str, str]
"""A task's id, and the namespace of a subgraph or `@task` that it calls, or "" for itself."""


class Level(NamedTuple):
    """A task that calls a subgraph around the action, or the action's own task.

    Attributes:
        input: Stands for what the subgraph was called with, or for the action's state.
        has_failed: An error has come out of the call, or out of what made it.
        after: The subgraphs of this task that had failed before. A replay comes to them again.
    """

    task_id: str
    subgraph: str
    input: str
    is_sent: bool
    has_failed: bool = False
    after: Sequence[str] = ()

    @property
    def call(self) -> Call:
        return self.task_id, self.subgraph

    def may_be_retried_by(self, other: "Level") -> bool:
        return self.has_failed or (self.task_id == other.task_id and other.subgraph in self.after)


def parting(first: Sequence[Level], second: Sequence[Level]) -> list[tuple[Level, Level]]:
    """Their levels in pairs, outermost first, from the first call that they do not share."""
    pairs = [*zip(first, second, strict=False)]
    shared = next((n for n, (a, b) in enumerate(pairs) if a.call != b.call), len(pairs))
    return pairs[shared:]
