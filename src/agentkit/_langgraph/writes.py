"""What a task saves when it ends, pauses or fails."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self
from uuid import UUID

from langgraph.checkpoint.serde.types import ERROR, INTERRUPT, RESUME
from langgraph.types import Interrupt, Overwrite

NO_TASK = str(UUID(int=0))
"""What is stored under this task counts as part of its checkpoint, as with Command(update=...)."""

HANDLED = "__error_source_node__"
_NO_OUTPUT = (ERROR, INTERRUPT, RESUME, HANDLED)


@dataclass(frozen=True)
class TaskWrites:
    task_id: str
    writes: Sequence[tuple[str, Any]]

    @property
    def is_finished(self) -> bool:
        """A task that ends always saves some output, if only a marker."""
        return any(channel not in _NO_OUTPUT for channel, _ in self.writes)

    @property
    def interrupts(self) -> list[Interrupt]:
        """Those that it waits on. The last ones stay among its writes when it goes on."""
        if self.is_finished or self.is_handled:
            return []
        return [interrupt for raised in self._to(INTERRUPT) for interrupt in raised]

    @property
    def only_pauses(self) -> bool:
        return all(channel == INTERRUPT for channel, _ in self.writes)

    @property
    def error(self) -> Any:
        return next(self._to(ERROR), None)

    @property
    def is_handled(self) -> bool:
        """Whether it failed, and an error handler stands in for it."""
        return any(self._to(HANDLED))

    def overwrites(self, key: str) -> bool:
        return any(map(is_overwrite, self._to(key)))

    def without_partial_output(self) -> Self:
        """A node whose outgoing edge raised would read as finished, and the run would end there."""
        if self.error is None or self.is_handled:
            return self
        return replace(self, writes=[write for write in self.writes if write[0] in _NO_OUTPUT])

    def _to(self, channel: str) -> Iterator[Any]:
        return (value for name, value in self.writes if name == channel)


def is_overwrite(value: Any) -> bool:
    if isinstance(value, dict):  # the two forms that it takes in JSON
        is_tagged = value.get("type") == "__overwrite__" and "value" in value
        return is_tagged or [*value] == ["__overwrite__"]
    return isinstance(value, Overwrite)
