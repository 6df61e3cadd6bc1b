"""What the running task can learn from the loop that runs its graph."""

from inspect import getclosurevars, isfunction
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.config import get_config
from langgraph.constants import START

from agentkit._langgraph import namespaces, running
from agentkit._langgraph.assumptions import assuming
from agentkit._langgraph.events import is_from_a_send, node_task_id, task_around
from agentkit._langgraph.structure import Graph, Nodes
from agentkit.errors import ConfigurationError


class SubgraphCall(NamedTuple):
    """`task_id` and `is_sent` are those of the node that made it."""

    task_id: str
    is_sent: bool
    namespace: str
    input: Any


def current_loop() -> Any:
    return _loop_of(get_config())


def _loop_of(config: RunnableConfig) -> Any:
    with assuming("a task's config leads to the loop that runs it"):
        call = config["configurable"]["__pregel_call"]
        if isfunction(call):  # The node has a timeout.
            call = getclosurevars(call).nonlocals["call"]
        return call.keywords["schedule_task"].__self__


def saves_checkpoints() -> bool:
    """False within a subgraph that was compiled with `checkpointer=False`."""
    with assuming("a loop keeps its checkpointer, its namespace and its config"):
        loop = current_loop()
        while loop.checkpointer is not None and loop.checkpoint_ns:
            loop = _loop_of(loop.config)
        return loop.checkpointer is not None


def checkpointer() -> BaseCheckpointSaver[Any] | None:
    with assuming("a loop keeps its checkpointer"):
        saver: BaseCheckpointSaver[Any] | None = current_loop().checkpointer
        return saver


def state_of(subgraph: Graph) -> dict[str, Any]:
    """What a subgraph that the task has called would have given, as far as it got."""
    config = namespaces.address(str(running.thread_id()), running.namespace())
    config["configurable"]["__pregel_checkpointer"] = checkpointer()
    values = subgraph.get_state(config).values
    return {key: values[key] for key in subgraph.output_channels if key in values}


def nodes() -> dict[str, Any]:
    """What each node of the task's own graph runs."""
    with assuming("a loop keeps the nodes of its graph"):
        return {name: node.bound for name, node in current_loop().nodes.items()}


def nodes_at_all_levels() -> list[Any]:
    """What each node runs, in the task's own graph and in those around it."""
    return [node.bound for _, nodes in graphs_around() for node in nodes.values()]


def graphs_around() -> list[tuple[str, Nodes]]:
    """The nodes of the task's graph and of those around it, each with a path such as `outer/`."""
    with assuming("a loop keeps the nodes of its graph"):
        return [(path, loop.nodes) for path, loop in _loops_around()]


def calls_around() -> list[SubgraphCall]:
    """Those of the subgraphs around the running task, outermost first."""
    loops = _loops_around()[-2::-1]
    if not all(task_around(loop.config) for _, loop in loops):
        raise ConfigurationError(
            f"A subgraph around {running.node_name()!r} was called without its node's metadata, "
            "so a retry could not be told from new work. Pass it the node's whole config."
        )
    with assuming("a subgraph's loop keeps its input, and the metadata of the task that called it"):
        return [
            SubgraphCall(
                node_task_id(loop.config),
                is_from_a_send(loop.config),
                "|".join(loop.checkpoint_ns),
                loop.input,
            )
            for _, loop in loops
        ]


def own_call() -> tuple[str, str]:
    """The task of the running node, and the namespace of the `@task` in it that is running."""
    task_id, namespace = node_task_id(get_config()), running.namespace()
    return task_id, "" if task_id == namespaces.task_id(namespace) else namespace


def notes_of_attempt() -> dict[str, Any]:
    """A dict that lasts as long as this attempt at the running task."""
    notes: dict[tuple[str, int], dict[str, Any]] = vars(current_loop()).setdefault(
        "_agentkit_notes", {}
    )
    return notes.setdefault((running.task_id(), running.attempt_number()), {})


def is_an_entrypoint() -> bool:
    with assuming("only an entrypoint has a channel for its previous result"):
        return "__previous__" in current_loop().channels


def merges_by(key: str, records: Any) -> bool:
    """Whether this key of the state is such a list of records, or has just its reducer."""
    with assuming("a loop keeps its channels"):
        return bool(records == current_loop().channels.get(key))


def _loops_around() -> list[tuple[str, Any]]:
    with assuming("a loop keeps its namespace and its config"):
        loops = [current_loop()]
        while loops[-1].checkpoint_ns:
            loops.append(_loop_of(loops[-1].config))
        paths = (namespaces.node_path("|".join(loop.checkpoint_ns)) for loop in loops)
        return [(path and f"{path}/", loop) for path, loop in zip(paths, loops, strict=True)]


def calling_node() -> str:
    """The node of the graph above that runs the task's graph. Empty in the top graph."""
    return namespaces.node_path(running.graph_namespace()).rpartition("/")[2]


def failed_task_id() -> str:
    """In an error handler, which runs within the task that failed."""
    return namespaces.task_id(running.graph_namespace())


def nodes_beside() -> set[str]:
    """The other nodes that have a task in this step, finished or not."""
    with assuming("a loop keeps the tasks of its step"):
        return {task.name for task in [*current_loop().tasks.values()]} - {running.node_name()}


def nodes_reached_by_edges(config: RunnableConfig) -> set[str]:
    """Those in the step of the task with this config which no `Send` has started."""
    with assuming("a loop keeps the tasks of its step, each with a path that has its node's name"):
        return {t.name for t in [*_loop_of(config).tasks.values()] if t.path[1:] == (t.name,)}


def paths_beside() -> tuple[str, ...]:
    """As `nodes_beside`, in the graphs around the task's too, as paths such as `outer/inner/`."""
    own = f"{running.position().node}/"
    with assuming("a loop keeps the tasks of its step"):
        tasks = [(path, task) for path, loop in _loops_around() for task in [*loop.tasks.values()]]
    paths = (f"{path}{task.name}/" for path, task in tasks)
    return tuple(path for path in paths if not own.startswith(path))


def has_edges() -> bool:
    """Whether the running node has an edge or a branch, other than a plain one to the end."""
    with assuming("a node has one writer for its result, and one for each edge or branch"):
        return len(current_loop().nodes[running.node_name()].writers) > 1


def runnable_name(node: str) -> str | None:
    """The `name` of what was added to the running graph as this node."""
    return getattr(nodes().get(node), "name", None)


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
