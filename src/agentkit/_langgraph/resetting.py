"""The writes that leave a thread's state as its latest input would have left a new thread's."""

from collections.abc import Collection, Mapping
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
from agentkit.errors import ConfigurationError

_REDUCED = (BinaryOperatorAggregate, DeltaChannel, TranscriptChannel)
_NEVER_OUTLAST_A_RUN = (AnyValue, EphemeralValue, UntrackedValue)
_STEPS_TO_FIRST_NODE = 2


async def input_writes(io: Driver) -> list[tuple[str, Any]]:
    """What the input wrote just before the running task, which must be of the first node."""
    loop, steps = current_loop(), running.step_number() - running.first_step_of_call()
    with assuming("a loop keeps its input, and START's first writer turns that into writes"):
        given, as_writes = loop.input, loop.nodes[START].writers[0].writes[0].mapper
    is_input = given is not None and not isinstance(given, Command)
    if steps != _STEPS_TO_FIRST_NODE or not is_input:
        given = await _saved_input(io, loop) if steps <= _STEPS_TO_FIRST_NODE else None
    if given is None:
        raise ConfigurationError(
            f"{running.node_name()!r} starts a new job, but no input came just before it. Make it "
            "the first node after START, lead no other edge to it, and send the input again."
        )
    return [*(as_writes(given) or ())]


async def _saved_input(io: Driver, loop: Any) -> Any:
    """For a recovery or a fork: that of the nearest input, if only START has run since."""
    with assuming("a loop keeps the address of the checkpoint that it loaded"):
        saver, config = loop.checkpointer, loop._initial_checkpoint_config
    steps = 0
    while saver and config and steps < _STEPS_TO_FIRST_NODE:
        address = namespaces.address(*namespaces.coordinates(config))
        if not (saved := await io.either(saver.get_tuple, saver.aget_tuple, address)):
            break
        if saved.metadata["source"] == "input":
            return saved.checkpoint["channel_values"].get(START)
        steps += saved.metadata["source"] == "loop"
        config = saved.parent_config
        if not (config or steps) and saved.metadata["source"] == "update":
            # The thread began with update_state, so all that it holds is its input.
            return {k: loop.channels[k].get() for k in loop.stream_keys if k in _written(loop)}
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

    def __init__(self, given: list[tuple[str, Any]], keep: Collection[str]) -> None:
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
                self._fresh[key].update([value for name, value in given if name == key])
            elif not isinstance(self._now[key], (LastValue, *_NEVER_OUTLAST_A_RUN)):
                raise ConfigurationError(
                    f"A new job cannot empty {key!r}, which is a {type(self._now[key]).__name__}. "
                    "Name it in keep, or give it a reducer instead."
                )
        plain = {key for key in self._stale if isinstance(self._now[key], LastValue)}
        self._unset = plain - {key for key, _ in given}

    def applied_to(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """What a node that read `values` would read on a new thread."""
        gone = self._unset | {key for key, each in self._fresh.items() if not each.is_available()}
        return {
            key: self._fresh[key].get() if key in self._fresh else value
            for key, value in values.items()
            if key not in gone
        }

    def writes(self, then: Mapping[str, Any]) -> dict[str, Any]:
        """The reset and `then` as one update, since an `Overwrite` drops the writes beside it."""
        writes = {key: unset() for key in sorted(self._unset) if self._now[key].is_available()}
        # LangGraph reports new values only after a write that leaves an output key with one.
        # Without it, `invoke` could return those from before the reset.
        left = (key for key in self.keys if key in self._output and key not in self._unset)
        plain = (key for key in left if isinstance(self._now[key], LastValue))
        if writes and (key := next((k for k in plain if self._now[k].is_available()), None)):
            writes[key] = self._now[key].get()
        update: dict[str, Any] = {**writes, **then}
        for key, fresh in self._fresh.items():
            if key in self._stale and self._now[key].is_available():
                fresh.update([then[key]] if key in then else [])
                is_set = fresh.is_available()
                update[key] = Overwrite(fresh.get() if is_set else _emptied(self._now[key].get()))
        return update


def _emptied(value: Any) -> Any:
    """For a key with a reducer whose type has no empty value, such as `list[str] | None`."""
    return type(value)() if type(value) in (list, dict, set, str, int, float) else None
