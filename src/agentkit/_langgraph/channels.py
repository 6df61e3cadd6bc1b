"""Channels: lists that grow without their checkpoints growing, and a check on a handler's route."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from langgraph.channels import BinaryOperatorAggregate, DeltaChannel, UntrackedValue

from agentkit._langgraph.assumptions import assuming

_SHORT = 64
_NEVER = 10**9
_SNAPSHOT_EVERY = 250


class _SpacedSnapshots(DeltaChannel[Any]):
    """A list that says for itself after how many writes a checkpoint should hold all of it."""

    _given: int

    @property
    def snapshot_frequency(self) -> int:
        return self._spacing(len(self.value)) if self.is_available() else self._given

    @snapshot_frequency.setter
    def snapshot_frequency(self, writes: int) -> None:
        self._given = writes

    def copy(self) -> Self:
        twin = super().copy()
        twin._given = self._given
        return twin

    def _spacing(self, length: int) -> int:
        raise NotImplementedError


class History(_SpacedSnapshots):
    """Snapshots lie further apart as the list grows, or they would add up to its square."""

    def _spacing(self, length: int) -> int:
        return self._given * max(1, length // 1000)


class Records(_SpacedSnapshots):
    """A list that each checkpoint holds whole while it is short, and that is saved as its changes
    once it is long. A short list thus needs none of a checkpoint's ancestors."""

    _last_write = 1

    def update(self, values: Sequence[Any]) -> bool:
        # A subgraph writes the whole list back, which is as dear to replay as a snapshot.
        if values:
            self._last_write = sum(len(each) for each in values if isinstance(each, list)) or 1
        return super().update(values)

    def checkpoint(self) -> Any:
        is_short = self.is_available() and len(self.value) <= _SHORT
        return self.value if is_short else super().checkpoint()

    def _spacing(self, length: int) -> int:
        return _NEVER if length <= _SHORT else max(1, length // (2 * self._last_write))

    def __eq__(self, other: object) -> bool:
        # Another schema of the same graph may declare the key with the bare reducer.
        if isinstance(other, BinaryOperatorAggregate):
            return self.reducer == _Folded(other.operator)
        return isinstance(other, Records) and self.reducer == other.reducer


class _Folded:
    """A reducer of one write, applied to several."""

    def __init__(self, reducer: Callable[[Any, Any], Any]) -> None:
        self.reducer, self.__name__ = reducer, reducer.__name__

    def __call__(self, current: Any, writes: Sequence[Any]) -> Any:
        return self.reducer(current, [record for write in writes for record in write])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Folded) and self.reducer is other.reducer


def records_merged_by(reducer: Callable[[Any, Any], Any]) -> Records:
    return Records(_Folded(reducer))


def changes_merged_by(reducer: Callable[[Any, Any], Any]) -> History:
    """As `records_merged_by`, but not even a short list is in each checkpoint."""
    return History(_Folded(reducer), snapshot_frequency=_SNAPSHOT_EVERY)


def stored_once() -> DeltaChannel[Any]:
    """A list of messages that merges as `add_messages` does, and is saved as its changes."""
    with assuming("there is a reducer of messages for a DeltaChannel"):
        from langgraph.graph.message import _messages_delta_reducer

    reducer: Any = _messages_delta_reducer
    return History(reducer, snapshot_frequency=_SNAPSHOT_EVERY)


class HandlerRoute(dict[str, str]):
    """Where an error handler goes.

    Attributes:
        error: What it handled.
        if_lost: What to raise if the run ends instead.
    """

    error: object = None
    if_lost: Exception | None = None


class RouteCheck(UntrackedValue[Any]):
    """Holds a `HandlerRoute` for one step, unsaved, and raises if the run ends on it.

    LangGraph does not read a handler's destinations at `compile()`, and at run time it drops a jump
    to an unknown node. It does tell each channel when no node is left to run.

    It also keeps each handled error alive until the run ends. LangGraph remembers those by address,
    and would swallow a later error, or a pause, that came to lie at the same one.
    """

    _handled: tuple[object, ...] = ()

    def update(self, values: Sequence[Any]) -> bool:
        # A node that returns its whole state writes the old route back.
        held = self.get() if self.is_available() else None
        fresh = [value for value in values if isinstance(value, HandlerRoute) and value != held]
        self._handled += tuple(route.error for route in fresh)
        if checked := [route for route in fresh if route.if_lost]:
            return super().update(checked[-1:])
        self.value = UntrackedValue(Any).value
        return False

    def finish(self) -> bool:
        if self.is_available():
            raise self.get().if_lost
        return False
