"""Try changes of state before a node returns them.

LangGraph saves a node's writes before a reducer or the state's class sees them. What those refuse
then fails every later run of the thread.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from langgraph.config import get_config
from pydantic import ValidationError

from agentkit._langgraph.assumptions import assuming
from agentkit._langgraph.loop import current_loop
from agentkit._langgraph.structure import value_after


def try_changes(changes: Mapping[str, Any], readers: Iterable[str | None]) -> None:
    """Raise what the running graph's reducers would, or the classes that these nodes read it as."""
    with assuming("a loop keeps its channels, and a node the keys and the class of its input"):
        loop, read = current_loop(), get_config()["configurable"]["__pregel_read"]
        channels = {key: loop.channels[key] for key in changes if key in loop.channels}
        nodes = [loop.nodes[name] for name in readers if name in loop.nodes]
        classes = {node.mapper: node.channels for node in nodes if node.mapper}
    now = read([*channels])
    changed = {key: value_after(each, now, key, changes[key]) for key, each in channels.items()}
    for build, keys in classes.items():
        _try_class(build, read(keys), {key: changed[key] for key in keys if key in changed})


def _try_class(
    build: Callable[[Any], Any], before: dict[str, Any], changed: dict[str, Any]
) -> None:
    """A state that is still incomplete is not the fault of the changes."""
    try:
        build(before | changed)
    except Exception as error:
        problems = error.errors() if isinstance(error, ValidationError) else []
        if any(each["loc"] and each["loc"][0] in changed for each in problems):
            raise
        try:
            build(before)
        except Exception:
            return
        raise
