"""The writes that leave a thread's state as its latest input would have left a new thread's."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from langgraph.channels import (
    AnyValue,
    BaseChannel,
    BinaryOperatorAggregate,
    DeltaChannel,
    EphemeralValue,
    LastValue,
    UntrackedValue,
)
from langgraph.channels.transcript import TranscriptChannel
from langgraph.constants import START
from langgraph.types import Command, Overwrite

from agentkit._common.drivers import Driver
from agentkit._langgraph import namespaces, running
from agentkit._langgraph.assumptions import assuming
from agentkit._langgraph.loop import current_loop
from agentkit._langgraph.unsetting import unset
from agentkit._langgraph.writes import NO_TASK
from agentkit.errors import ConfigurationError

_REDUCED = (BinaryOperatorAggregate, DeltaChannel, TranscriptChannel)
_NEVER_OUTLAST_A_RUN = (AnyValue, EphemeralValue, UntrackedValue)
_STEPS_TO_FIRST_NODE = 2

_Writes = list[tuple[str, Any]]


async def input_writes(io: Driver) -> _Writes:
    """What the input wrote just before the running task, which must be of the first node.

    The values of a fork that was made in between count as input too.
    """
    loop, steps = current_loop(), running.step_number() - running.first_step_of_call()
    with assuming("a loop keeps its input, and START's first writer turns that into writes"):
        given, as_writes = loop.input, loop.nodes[START].writers[0].writes[0].mapper
    if steps == _STEPS_TO_FIRST_NODE and given is not None and not isinstance(given, Command):
        return [*(as_writes(given) or ())]
    saved = await _saved_input(io, loop, as_writes) if steps <= _STEPS_TO_FIRST_NODE else None
    if saved is None:
        raise ConfigurationError(
            f"{running.node_name()!r} starts a new job, but no input came just before it. Make it "
            "the first node after START, lead no other edge to it, and send the input again."
        )
    return saved


async def _saved_input(io: Driver, loop: Any, as_writes: Callable[[Any], Any]) -> _Writes | None:
    """For a recovery or a fork: that of the nearest input, if only START has run since."""
    with assuming("a loop keeps the address of the checkpoint that it loaded"):
        saver, config = loop.checkpointer, loop._initial_checkpoint_config
    steps = 0
    forked: _Writes = []
    while saver and config and steps < _STEPS_TO_FIRST_NODE:
        address = namespaces.address(*namespaces.coordinates(config))
        if not (saved := await io.either(saver.get_tuple, saver.aget_tuple, address)):
            break
        if saved.metadata["source"] == "input":
            given = saved.checkpoint["channel_values"].get(START)
            return None if given is None else [*(as_writes(given) or ()), *forked]
        forked[:0] = [(k, v) for task, k, v in saved.pending_writes or () if task == NO_TASK]
        steps += saved.metadata["source"] == "loop"
        config = saved.parent_config
        if not (config or steps) and saved.metadata["source"] == "update":
            # The thread began with update_state, so all that it holds is its input.
            return [(k, loop.channels[k].get()) for k in loop.stream_keys if k in _written(loop)]
    return None


def _written(loop: Any) -> Collection[str]:
    with assuming("a checkpoint has a version for each key that was ever written"):
        versions: Collection[str] = loop.checkpoint["channel_versions"]
    return versions


class Reset:
    """The running graph's state, without what earlier inputs left in it.

    Attributes:
        keys: All the keys of the state, those of a single node's schema included.
    """

    def __init__(self, given: _Writes, keep: Collection[str]) -> None:
        loop = current_loop()
        with assuming("a loop keeps its channels, and names those of the state"):
            self.keys: list[str] = [*loop.stream_keys]
            self._now: Mapping[str, Any] = loop.channels
            specs, self._output = loop.specs, loop.output_keys
        dropped = [key for key in self.keys if key not in keep]
        self._stale = {key for key in dropped if key in _written(loop)}
        self._fresh: dict[str, BaseChannel[Any, Any, Any]] = {}
        for key in dropped:
            if isinstance(self._now[key], _REDUCED):
                self._fresh[key] = specs[key].from_checkpoint(LastValue(Any).checkpoint())
                for value in (value for name, value in given if name == key):
                    self._fresh[key].update([value])
            elif not isinstance(self._now[key], (LastValue, *_NEVER_OUTLAST_A_RUN)):
                raise ConfigurationError(
                    f"A new job cannot empty {key!r}, which is a {type(self._now[key]).__name__}. "
                    "Name it in keep, or give it a reducer instead."
                )
        plain = {key for key in self._stale if isinstance(self._now[key], LastValue)}
        self._unset = plain - {key for key, _ in given}

    def applied_to(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """What a node that read `values` would be given on a new thread, before any validation."""
        channels = {**self._now, **self._fresh}
        return {
            key: channels[key].get() if key in channels else value
            for key, value in values.items()
            if key not in channels or (key not in self._unset and channels[key].is_available())
        }

    def writes(self, then: Mapping[str, Any]) -> dict[str, Any]:
        """The reset and `then` as one update, since an `Overwrite` drops the writes beside it."""
        update = {**then}
        for key, fresh in self._fresh.items():
            if key in self._stale and self._now[key].is_available():
                fresh.update([then[key]] if key in then else [])
                is_set = fresh.is_available()
                update[key] = Overwrite(fresh.get() if is_set else _emptied(self._now[key].get()))
        gone = {key: unset() for key in sorted(self._unset) if self._now[key].is_available()}
        # LangGraph reports new values only after a write that leaves an output key with one.
        # Without it, `invoke` could return those from before the reset. It is the last resort,
        # since a kept key that is written looks as if this input had set it.
        if gone and not any(key in self._output for key in update):
            left = (key for key in self.keys if key in self._output and key not in self._unset)
            plain = (key for key in left if isinstance(self._now[key], LastValue))
            if key := next((k for k in plain if self._now[k].is_available()), ""):
                update[key] = self._now[key].get()
        return {**gone, **update}


def _emptied(value: Any) -> Any:
    """For a key with a reducer whose type has no empty value, such as `list[str] | None`."""
    return type(value)() if type(value) in (list, dict, set, str, int, float) else None
