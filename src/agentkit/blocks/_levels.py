"""Where the running action or undo is, in the terms of its tickets."""

from typing import Any

from agentkit._langgraph import loop, running
from agentkit.blocks._progress import fingerprint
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
    return fingerprint(state, None, without={"approvals"})
