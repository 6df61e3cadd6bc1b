"""A thread's past: list its steps, branch from one, and compare the outcomes."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from langgraph.types import StateSnapshot

from agentkit._common.secrets import describe
from agentkit.errors import InputError
from agentkit.runner._desk import NO_TASK, Desk, checkpoint_id
from agentkit.runner._validation import check_input
from agentkit.runner._views import Change, PastStep
from agentkit.store import _lineage, _threads
from agentkit.store._database import Session


def _step_of(snapshot: StateSnapshot) -> int:
    """The number of the step that starts from a checkpoint, as in `langgraph_step`."""
    return (snapshot.metadata or {}).get("step", -1) + 1


def _past(desk: Desk, thread_id: str) -> Iterator[StateSnapshot]:
    """The state before each step that had work to do, newest first."""
    desk.check_known(thread_id)
    oldest = desk.store.database.read(partial(_lineage.oldest_step, thread_id=thread_id))
    head = desk.saver.get_tuple({"configurable": {"thread_id": thread_id}})
    config, was_run = head.config if head else None, True
    while config and (snapshot := desk.graph.get_state(config)).created_at:
        if _step_of(snapshot) < oldest:
            return
        if was_run and any(not task.name.startswith("__") for task in snapshot.tasks):
            yield snapshot
        was_run = (snapshot.metadata or {}).get("source") != "fork"  # a copy stands in for it
        config = snapshot.parent_config


def history(desk: Desk, thread_id: str) -> Iterator[PastStep]:
    for snapshot in _past(desk, thread_id):
        yield PastStep(
            number=_step_of(snapshot),
            nodes=[task.name for task in snapshot.tasks],
            at=datetime.fromisoformat(str(snapshot.created_at)),
            values=snapshot.values,
        )


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Change]:
    pairs = {key: Change(before.get(key), after.get(key)) for key in (*before, *after)}
    return {key: change for key, change in pairs.items() if change.before != change.after}


@dataclass(frozen=True)
class ForkPoint:
    """Where a new thread branches off, and what is written there."""

    desk: Desk
    source: str
    checkpoint_id: str
    step: int
    writes: list[tuple[str, Any]]

    @classmethod
    def find(
        cls, desk: Desk, source: str, before: str | int, values: Mapping[str, Any]
    ) -> "ForkPoint":
        snapshot = _before(desk, source, before)
        _check_values(desk, snapshot, values)
        saved = desk.saver.get_tuple(snapshot.config)
        inherited = [
            (key, value)
            for task, key, value in (saved and saved.pending_writes) or ()
            if task == NO_TASK and key in desk.graph.channels and key not in values
        ]
        writes = [*inherited, *values.items()]
        return cls(desk, source, str(checkpoint_id(snapshot)), _step_of(snapshot), writes)

    def copy_to(self, session: Session, thread_id: str) -> None:
        _threads.hold(session, self.source)
        if not _lineage.copy(session, self.source, thread_id, self.checkpoint_id):
            raise InputError(f"Step {self.step} of thread {self.source!r} has just been pruned.")
        place = {"thread_id": thread_id, "checkpoint_ns": "", "checkpoint_id": self.checkpoint_id}
        saver = session.saver(self.desk.saver.serde)
        saver.put_writes({"configurable": place}, self.writes, NO_TASK)


def _before(desk: Desk, thread_id: str, step: str | int) -> StateSnapshot:
    seen: dict[str, StateSnapshot] = {}
    for snapshot in _past(desk, thread_id):
        # A node that sends to itself, as a fan-out does, began where it was not sent to.
        began = (task.name for task in snapshot.tasks if not isinstance(task.path[1], int))
        if step in (_step_of(snapshot), *began):
            return snapshot
        seen = {task.name: snapshot for task in snapshot.tasks} | seen
    if isinstance(step, str) and step in seen:
        return seen[step]
    raise InputError(
        f"Thread {thread_id!r} has no step {step!r}. Give a number from its history, or one of "
        f"its nodes: {', '.join(sorted(seen)) or 'none has run'}."
    )


def _check_values(desk: Desk, snapshot: StateSnapshot, values: Mapping[str, Any]) -> None:
    """Once saved, a value that its reducer refuses would fail every read of the new thread."""
    if not isinstance(values, Mapping):
        raise InputError(
            f"A fork's values must map keys to values, not be {type(values).__name__}."
        )
    keys = [*desk.graph.stream_channels_list]
    for key, value in values.items():
        if key not in keys:
            raise InputError(f"The state has no key {key!r}. Its keys: {', '.join(keys)}.")
        channel: Any = desk.graph.channels[key]
        try:
            if key in snapshot.values:
                channel = channel.from_checkpoint(deepcopy(snapshot.values[key]))
            channel.copy().update([deepcopy(value)])
        except Exception as error:
            raise InputError(f"The value of {key!r} does not fit: {describe(error)}") from error
    check_input(desk.graph, snapshot.values, dict(values))
