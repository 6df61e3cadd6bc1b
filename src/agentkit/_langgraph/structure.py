"""What a compiled graph is made of."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any, TypeAlias

from langchain_core.runnables import Runnable
from langchain_core.runnables.retry import RunnableRetry
from langgraph.channels import LastValue
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel
from pydantic import BaseModel

Graph: TypeAlias = Pregel[Any, Any, Any, Any]
Nodes: TypeAlias = Mapping[str, Any]


def all_graphs(graph: Graph) -> list[Graph]:
    """The graph, and each subgraph that LangGraph finds in it at any depth."""
    found = (subgraph for _, subgraph in graph.get_subgraphs(recurse=True))
    return [graph, *(subgraph for subgraph in found if isinstance(subgraph, Pregel))]


def nodes_at_any_depth(graph: Graph) -> list[Runnable[Any, Any]]:
    """What each node runs."""
    return [node.bound for each in all_graphs(graph) for node in each.nodes.values()]


def parts_with_paths(nodes: Nodes, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """What each node runs or wraps, at any depth, with a path such as `outer/inner`."""
    for name, node in nodes.items():
        parts = [node.bound]
        while (inner := _wrapped_by(parts[-1])) is not None:
            parts.append(inner)
        yield from ((prefix + name, part) for part in parts)
        subgraphs = {id(g): g for g in (*parts, *node.subgraphs) if isinstance(g, Pregel)}
        for subgraph in subgraphs.values():
            yield from parts_with_paths(subgraph.nodes, f"{prefix}{name}/")


def retried_nodes(graph: Graph) -> Iterator[tuple[str, Nodes]]:
    """Each node, at any depth, that is retried within its task; and a graph of it alone."""
    for each in all_graphs(graph):
        for name, node in each.nodes.items():
            policies = node.retry_policy or each.retry_policy or ()
            is_wrapped = isinstance(node.bound, RunnableRetry)
            if is_wrapped or any(policy.max_attempts > 1 for policy in policies):
                yield name, {name: node}


def _wrapped_by(part: Any) -> Any:
    bound = getattr(part, "bound", None)
    return getattr(part, "_agentkit_called", None) if bound is None else bound


def subgraph_nodes(graph: Graph) -> dict[str, Graph]:
    """The nodes that are graphs themselves. Which graphs a function calls is only a guess."""
    return {name: n.bound for name, n in graph.nodes.items() if isinstance(n.bound, Pregel)}


def has_memory(subgraph: Graph) -> bool:
    return subgraph.checkpointer is True


def fixed_edges(graph: Graph) -> Iterator[tuple[str, Runnable[Any, Any], str]]:
    """Each plain edge out of a node: its start, what that node runs, and its end."""
    if isinstance(graph, CompiledStateGraph):
        for start, end in sorted(graph.builder.edges):
            if start in graph.builder.nodes:
                yield start, graph.nodes[start].bound, end


def state_keys(graph: Graph) -> list[str]:
    return [*graph.stream_channels_list]


def input_schema(graph: Graph) -> Any:
    return graph.builder.input_schema if isinstance(graph, CompiledStateGraph) else None


def input_keys(graph: Graph) -> list[str] | None:
    """None for a graph whose input has no keys, such as an entrypoint."""
    if not isinstance(graph, CompiledStateGraph):
        return None
    keys = [key for key in graph.builder.schemas[input_schema(graph)] if key in graph.channels]
    return None if keys == ["__root__"] else keys


def state_model(graph: Graph) -> type[BaseModel] | None:
    """The class of the state, if that is a Pydantic model."""
    schema = graph.builder.state_schema if isinstance(graph, CompiledStateGraph) else None
    return schema if isinstance(schema, type) and issubclass(schema, BaseModel) else None


def keys_known_before_a_run(graph: Graph, input: Mapping[str, Any]) -> tuple[set[str], set[str]]:
    """The keys whose value the first node is sure to read, and those that the input sets."""
    assert isinstance(graph, CompiledStateGraph)
    builder = graph.builder
    # What a reducer makes of its input is not known here.
    plain = {key for key, channel in graph.channels.items() if isinstance(channel, LastValue)}
    if any(node.input_schema is not builder.state_schema for node in builder.nodes.values()):
        plain &= input.keys()  # a node that reads less may fill in what is missing
    return plain, plain & input.keys() & builder.schemas[builder.input_schema].keys()


def try_update(graph: Graph, state: Mapping[str, Any], key: str, value: Any) -> None:
    """Raise what the key's reducer would raise. Nothing is changed."""
    value_after(graph.channels[key], state, key, value)


def value_after(channel: Any, state: Mapping[str, Any], key: str, value: Any) -> Any:
    """What the key would hold after this write. It works on copies, which a reducer may change."""
    channel = channel.from_checkpoint(deepcopy(state[key])) if key in state else channel.copy()
    channel.update([deepcopy(value)])
    return channel.get() if channel.is_available() else None


def is_agent(graph: Graph) -> bool:
    """Whether `create_agent` made it."""
    metadata = (graph.config or {}).get("metadata") or {}
    return metadata.get("ls_integration") == "langchain_create_agent"
