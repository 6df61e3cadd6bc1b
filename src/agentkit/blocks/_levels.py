"""Where the running action or undo is, in the terms of its tickets."""

from hashlib import sha256
from typing import Any

from langchain_core.messages import BaseMessage

from agentkit._langgraph import loop, running
from agentkit.blocks._progress import work_in
from agentkit.errors import ConfigurationError
from agentkit.store import Level


def levels_around() -> list[Level]:
    """The calls of the subgraphs around the running task, outermost first."""
    return [
        Level(call.task_id, call.namespace, _mark(call.input), call.is_sent)
        for call in loop.calls_around()
    ]


def levels_down_to(state: Any) -> list[Level]:
    """As `levels_around`, and then the running task itself."""
    return [*levels_around(), Level(*loop.own_call(), _mark(state), running.is_sent())]


def check_one_call_a_task(what: str, block: object, state: Any) -> None:
    """A function that calls a block twice would have the second call taken for a replay."""
    call = (block, _mark(state))
    if loop.notes_of_attempt().setdefault(what, call) != call:
        raise ConfigurationError(
            f"{running.node_name()!r} calls {what} a second time, which one task cannot tell from "
            "the first. Make it a node, and reach that by a Send or a loop."
        )


def _mark(state: Any) -> str:
    work = {key: _without_ids(value) for key, value in work_in(state).items() if key != "approvals"}
    return sha256(ascii(work).encode()).hexdigest()[:16]


def _without_ids(value: Any) -> Any:
    """A reducer gives the caller's own messages a random id."""
    if isinstance(value, list):
        return [*map(_without_ids, value)]
    return value.model_copy(update={"id": None}) if isinstance(value, BaseMessage) else value
