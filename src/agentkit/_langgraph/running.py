"""What the running task can learn of itself."""

from collections.abc import Mapping
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from langgraph.channels import EphemeralValue, LastValue, UntrackedValue
from langgraph.config import get_config
from langgraph.runtime import ExecutionInfo, get_runtime

from agentkit._langgraph import namespaces
from agentkit._langgraph.assumptions import assuming, broken
from agentkit._langgraph.position import Position
from agentkit.errors import ConfigurationError


def node_name() -> str:
    """The name under which the running node was added."""
    return str(_metadata("langgraph_node"))


def namespace() -> str:
    return str(_metadata("langgraph_checkpoint_ns"))


def graph_namespace(*, in_handler: bool = False) -> str:
    """That of the graph around the task. An error handler runs within the task that failed."""
    return namespaces.enclosing(namespace(), 2 if in_handler else 1)


def graph_path() -> str:
    """The nodes that lead to the task's graph, as in `outer/`. Empty in the top graph."""
    return namespaces.node_path(namespace()).removesuffix(node_name())


def is_sent() -> bool:
    """Whether the task came from a `Send`, and so sees only its own input."""
    return isinstance(_metadata("langgraph_path")[1], int)


def send_number() -> int | None:
    """The task's place among the `Send`s of its step."""
    return int(_metadata("langgraph_path")[1]) if is_sent() else None


def step_number() -> int:
    return int(_metadata("langgraph_step"))


def checkpoint_id() -> str:
    """The checkpoint that the running step started from."""
    return _info().checkpoint_id


def thread_id() -> str | None:
    """As text, since a caller may give a UUID at one time and its digits at another."""
    return None if (given := _info().thread_id) is None else str(given)


def task_id() -> str:
    return _info().task_id


def step_id(*parts: str) -> str:
    """An id for this run of this node, which a retry or a resume of it gets again."""
    return str(uuid5(NAMESPACE_OID, ascii((thread_id(), _info().task_id, *parts))))


def position() -> Position:
    with assuming("a task's config maps the graphs around it to their checkpoints"):
        around = get_config()["configurable"]["checkpoint_map"]
    steps = sorted(([*step] for step in around.items()), key=lambda step: len(step[0]))
    return Position(namespaces.node_path(namespace()), _info().task_id, steps)


def has_called_a_graph() -> bool:
    """Whether the task has started a subgraph, as a tool does that hands work to an agent."""
    with assuming("a task counts the subgraphs that it calls, from the first one on"):
        counter = get_config()["configurable"]["__pregel_scratchpad"].subgraph_counter
        return counter._counter is not None


def is_retry() -> bool:
    """Whether a `RetryPolicy` is running the task again."""
    return attempt_number() > 1


def attempt_number() -> int:
    return _info().node_attempt


def first_step_of_call() -> int:
    """The step at which the task's graph was last called from outside: with input, or to resume."""
    config, assumption = get_config(), "each call of a graph gets the whole recursion limit"
    with assuming(assumption):
        stop: int = config["configurable"]["__pregel_scratchpad"].stop
    first = stop - recursion_limit(config) - 1
    if not -1 <= first <= step_number():
        raise broken(assumption)
    return first


def recursion_limit(config: Mapping[str, Any]) -> int:
    """A config leaves the default out."""
    with assuming("the default recursion limit is a constant that can be read"):
        from langgraph._internal import _config

        return int(config.get("recursion_limit") or _config.DEFAULT_RECURSION_LIMIT)


def takes_one_value_a_step(key: str) -> bool:
    """Whether this key of the running graph's state has no reducer."""
    with assuming("a task reads the state through a partial function of its channels"):
        channel = get_config()["configurable"]["__pregel_read"].args[1].get(key)
    return isinstance(channel, LastValue | EphemeralValue | UntrackedValue)


def _metadata(key: str) -> Any:
    with assuming(f"a task's metadata has {key}"):
        return get_config()["metadata"][key]


def _info() -> ExecutionInfo:
    if (info := get_runtime().execution_info) is None:
        raise ConfigurationError("A block runs only as a node of a compiled graph.")
    return info
