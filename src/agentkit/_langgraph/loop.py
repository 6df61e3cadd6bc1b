"""What the running task can learn from the loop that runs its graph."""

from inspect import getclosurevars, isfunction
from typing import Any

from langgraph.config import get_config
from langgraph.constants import START

from agentkit._langgraph.assumptions import assuming
from agentkit._langgraph.running import node_name


def current_loop() -> Any:
    with assuming("a task's config leads to the loop that runs it"):
        call = get_config()["configurable"]["__pregel_call"]
        if isfunction(call):  # The node has a timeout.
            call = getclosurevars(call).nonlocals["call"]
        return call.keywords["schedule_task"].__self__


def nodes_beside() -> set[str]:
    """The other nodes that have a task in this step, finished or not."""
    with assuming("a loop keeps the tasks of its step"):
        return {task.name for task in [*current_loop().tasks.values()]} - {node_name()}


def runnable_name(node: str) -> str | None:
    """The `name` of what was added to the running graph as this node."""
    with assuming("a loop keeps the nodes of its graph"):
        found = current_loop().nodes.get(node)
        return getattr(found.bound, "name", None) if found else None


def input_mark() -> str:
    """Names the graph's latest input on its thread. A resume and a fork keep it."""
    return str(_input_version())


def keys_older_than_input() -> set[str]:
    """The keys that neither the graph's latest input has written, nor any node since."""
    if (began := _input_version()) is None:
        return set()
    with assuming("each write gives its key a version above all others"):
        versions = current_loop().checkpoint["channel_versions"]
    return {key for key, version in versions.items() if version <= began}


def _input_version() -> Any:
    with assuming("a checkpoint has the version of the input that START last took"):
        return current_loop().checkpoint["versions_seen"].get(START, {}).get(START)
