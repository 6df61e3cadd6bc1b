"""What a subgraph leaves behind when one of its tasks hands over with `Command.PARENT`.

LangGraph lets the handoff win, and drops the pauses and the results of the tasks beside it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.types import Interrupt


def pause_instead(handoff: ParentCommand, interrupts: Sequence[Interrupt]) -> None:
    """Change the exception as it leaves the subgraph. The task that raised it runs again later."""
    handoff.__class__ = GraphInterrupt  # type: ignore[assignment]
    handoff.args = (tuple(interrupts),)  # type: ignore[assignment]


def update_of(handoff: ParentCommand) -> Any:
    return handoff.args[0].update


def replace_update(handoff: ParentCommand, update: Any) -> None:
    handoff.args = (replace(handoff.args[0], update=update),)
