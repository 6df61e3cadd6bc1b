"""What a tool writes to the state past its return value, as the file tools of deepagents do."""

from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config

from agentkit._langgraph import is_reserved
from agentkit._langgraph.assumptions import assuming

Writes = list[tuple[str, Any]]

_SEND = "__pregel_send"


def recording(config: RunnableConfig | None) -> tuple[RunnableConfig, Writes]:
    """A config for the tool, and the list that its writes will be added to."""
    config, send, written = config or get_config(), _send(), Writes()

    def record_and_send(writes: Sequence[tuple[str, Any]]) -> None:
        written.extend(write for write in writes if not is_reserved(write[0]))
        send(writes)

    return config | {"configurable": config["configurable"] | {_SEND: record_and_send}}, written


def repeat(written: Sequence[Sequence[Any]]) -> None:
    if written:
        _send()([(key, value) for key, value in written])


def _send() -> Any:
    with assuming("a task's config has a function that adds to its writes"):
        return get_config()["configurable"][_SEND]
