"""A thread's past: list its steps, branch from one, and compare the outcomes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from langgraph.types import StateSnapshot

from agentkit._common.secrets import describe
from agentkit._langgraph import namespaces, snapshots, structure
from agentkit._langgraph.saved import Saved
from agentkit._langgraph.snapshots import step_of
from agentkit._langgraph.structure import Graph
from agentkit._langgraph.writes import NO_TASK, TaskWrites
from agentkit.errors import InputError
from agentkit.runner import _reads
from agentkit.runner._settings import Settings
from agentkit.runner._validation import check_input
from agentkit.runner._views import Change, PastStep
from agentkit.store import Checkpointer, Row, RunHandle, RunTerms, writes_to_save


def _past(settings: Settings, thread_id: str) -> Iterator[StateSnapshot]:
    _reads.check_known(settings, thread_id)
    oldest = settings.ledger.oldest_step(thread_id)
    if head := Saved.load(settings.checkpointer, thread_id):
        yield from snapshots.past_steps(settings.facts.release.graph, head, oldest)


def history(settings: Settings, thread_id: str) -> Iterator[PastStep]:
    for snapshot in _past(settings, thread_id):
        yield PastStep(
            number=step_of(snapshot),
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

    checkpointer: Checkpointer
    source: str
    checkpoint_id: str
    step: int
    writes: list[tuple[str, Any]]

    @classmethod
    def find(
        cls, settings: Settings, source: str, before: str | int, values: Mapping[str, Any]
    ) -> "ForkPoint":
        graph, checkpointer = settings.graph, settings.checkpointer
        snapshot = _before(settings, source, before)
        _check_values(graph, snapshot, values)
        checkpoint_id = str(snapshots.checkpoint_id(snapshot))
        saved = Saved.load(checkpointer, source, checkpoint_id=checkpoint_id)
        unchanged = graph.channels.keys() - values.keys()
        inherited = [
            write for write in (saved.own_writes if saved else ()) if write[0] in unchanged
        ]
        writes = [*inherited, *values.items()]
        return cls(checkpointer, source, checkpoint_id, step_of(snapshot), writes)

    def copy_to(self, handle: RunHandle, terms: RunTerms, by: str | None, columns: Row) -> None:
        place = namespaces.address(handle.thread.id, checkpoint_id=self.checkpoint_id)
        save = writes_to_save(self.checkpointer, place, TaskWrites(NO_TASK, self.writes))
        origin = {"by": by, "step": self.step, "changed": [*dict(self.writes)]}
        handle.begin_fork(terms, self.source, self.checkpoint_id, save, columns, **origin)


def _before(settings: Settings, thread_id: str, step: str | int) -> StateSnapshot:
    seen: dict[str, StateSnapshot] = {}
    today = settings.renamed.get
    for snapshot in _past(settings, thread_id):
        # A node that sends to itself, as a fan-out does, began where it was not sent to.
        began = [task.name for task in snapshot.tasks if not snapshots.is_sent(task)]
        if step in (step_of(snapshot), *began, *(today(name, name) for name in began)):
            return snapshot
        seen = {task.name: snapshot for task in snapshot.tasks} | seen
    if isinstance(step, str) and step in seen:
        return seen[step]
    raise InputError(
        f"Thread {thread_id!r} has no step {step!r}. Give a number from its history, or one of "
        f"its nodes: {', '.join(sorted(seen)) or 'none has run'}."
    )


def _check_values(graph: Graph, snapshot: StateSnapshot, values: Mapping[str, Any]) -> None:
    """Once saved, a value that its reducer refuses would fail every read of the new thread."""
    if not isinstance(values, Mapping):
        raise InputError(
            f"A fork's values must map keys to values, not be {type(values).__name__}."
        )
    keys = structure.state_keys(graph)
    for key, value in values.items():
        if key not in keys:
            raise InputError(f"The state has no key {key!r}. Its keys: {', '.join(keys)}.")
        try:
            structure.try_update(graph, snapshot.values, key, value)
        except Exception as error:
            raise InputError(f"The value of {key!r} does not fit: {describe(error)}") from error
    check_input(graph, lambda: snapshot.values, dict(values))
