"""Where the running action or undo is, in the terms of its tickets."""

from typing import Any

from agentkit._langgraph import loop, running
from agentkit.blocks._progress import fingerprint
from agentkit.store import Level


def levels_around() -> list[Level]:
    """The calls of the subgraphs around the running task, outermost first."""
    return [
        Level(call.task_id, call.namespace, _mark(call.input), call.is_sent)
        for call in loop.calls_around()
    ]


def levels_down_to(state: Any) -> list[Level]:
    """As `levels_around`, and then the running task itself."""
    return [*levels_around(), Level(running.task_id(), "", _mark(state), running.is_sent())]


def _mark(state: Any) -> str:
    return fingerprint(state, None, without={"approvals"})
