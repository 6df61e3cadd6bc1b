"""Namespaces, such as `outer:ID|1|inner:ID`: the tasks that lead from the top graph to a task.

A bare number counts the subgraphs that one task has called. A subgraph with a memory
(`checkpointer=True`) leaves the ids out.
"""

from collections.abc import Iterable, Mapping

from langchain_core.runnables import RunnableConfig

TOP = ""


def address(
    thread_id: str, namespace: str = TOP, checkpoint_id: str | None = None
) -> RunnableConfig:
    """The config of a checkpoint; without an id, of the namespace's latest."""
    place = {"thread_id": thread_id, "checkpoint_ns": namespace}
    return {"configurable": place | ({"checkpoint_id": checkpoint_id} if checkpoint_id else {})}


def coordinates(config: RunnableConfig) -> tuple[str, str, str | None]:
    """The thread, namespace and checkpoint that a config addresses."""
    place = config["configurable"]
    return str(place["thread_id"]), place.get("checkpoint_ns", TOP), place.get("checkpoint_id")


def of_subgraph(parent: str, node: str, task_id: str, *, has_memory: bool) -> str:
    namespace = f"{parent}|{node}:{task_id}".removeprefix("|")
    parts = namespace.split("|")
    return "|".join(part.partition(":")[0] for part in parts) if has_memory else namespace


def tasks_below(outer: str, namespaces: Iterable[str]) -> set[tuple[str, str]]:
    """The node and the id of each task of the graph `outer` that these namespaces lie in."""
    below = (each for each in namespaces if each != outer and is_within(each, outer))
    parts = (each.removeprefix(outer).removeprefix("|").partition("|")[0] for each in below)
    return {(node, task) for node, _, task in (part.partition(":") for part in parts)}


def node_path(namespace: str) -> str:
    """The nodes alone, as in `outer/inner`."""
    return "/".join(part.partition(":")[0] for part in namespace.split("|") if not part.isdigit())


def as_renamed(path: str, renamed: Mapping[str, str]) -> str:
    """A `node_path` of an earlier release, with today's names."""
    return "/".join(renamed.get(name, name) for name in path.split("/"))


def without_handlers(path: str) -> str:
    """A `node_path` in which an error handler stands for the node that failed."""
    handlers = ("__error_handler__", "__default_error_handler__")
    return "/".join(node for node in path.split("/") if not node.startswith(handlers))


def task_id(namespace: str) -> str:
    return namespace.rpartition(":")[2]


def enclosing(namespace: str, levels: int = 1) -> str:
    return "|".join(namespace.split("|")[:-levels])


def without_call_number(namespace: str) -> str:
    """The task that called the subgraph which has this namespace."""
    task, _, number = namespace.rpartition("|")
    return task if number.isdigit() else namespace


def is_within(namespace: str, outer: str) -> bool:
    return outer in (TOP, namespace) or namespace.startswith(f"{outer}|")


def is_part_of_call(namespace: str, outer: str) -> bool:
    """As `is_within`, but without the later subgraphs of the task that called `outer`."""
    next_part = namespace.removeprefix(outer).removeprefix("|").partition("|")[0]
    return is_within(namespace, outer) and not next_part.isdigit()


def is_memory(namespace: str) -> bool:
    return namespace != TOP and ":" not in namespace
