"""A copy of a graph that still answers to what an earlier release of it saved.

A task's id, and with it each pause and each subgraph's checkpoints, derives from its node's name
and triggers. So a renamed node stays in the copy under its old name too, and nothing that is
stored has to change. Only saved work leads to the old name.
"""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from typing import Any

from langgraph.channels import (
    BaseChannel,
    EphemeralValue,
    LastValue,
    LastValueAfterFinish,
    NamedBarrierValue,
    NamedBarrierValueAfterFinish,
)
from langgraph.graph.state import CompiledStateGraph

from agentkit._langgraph.aliases import Alias
from agentkit._langgraph.assumptions import assuming
from agentkit._langgraph.saved import JOIN, TRIGGER
from agentkit._langgraph.structure import Graph, subgraph_nodes

Path = tuple[str, ...]
"""The nodes that lead to a subgraph."""


class _Kept(LastValue[Any]):
    """Carries along a saved value that the graph has no key for, so that a rollback finds it.

    Without it, a static breakpoint would also take that key for news, and stop again for ever.
    """

    def update(self, values: Sequence[Any]) -> bool:
        return False


def is_deferring(channel: BaseChannel[Any, Any, Any]) -> bool:
    return isinstance(channel, LastValueAfterFinish | NamedBarrierValueAfterFinish)


def _as_saved(name: str, today: object) -> BaseChannel[Any, Any, Any]:
    """What holds a saved value, where the graph has dropped its channel or changed a `defer`."""
    if not name.startswith((TRIGGER, JOIN)):
        return _Kept(Any, name)
    if isinstance(today, NamedBarrierValue):
        return NamedBarrierValueAfterFinish(str, today.names)
    if isinstance(today, NamedBarrierValueAfterFinish):
        return NamedBarrierValue(str, today.names)
    if isinstance(today, EphemeralValue):
        return LastValueAfterFinish(Any)
    return EphemeralValue(Any, guard=False)


def renames_in(graph: Graph, renamed: Mapping[str, str]) -> dict[str, str]:
    """Those that concern the graph's own nodes."""
    nodes = graph.nodes if isinstance(graph, CompiledStateGraph) else {}
    return {old: new for old, new in renamed.items() if new in nodes and old not in nodes}


def adapted(
    graph: Graph,
    renamed: Mapping[str, str],
    kept: Collection[tuple[Path, str]] = (),
    *,
    old_joins: bool = False,
) -> Graph:
    """The graph with its old node names, and the channels in `kept` as saved, at every depth.

    With `old_joins`, each join goes by the old names of its nodes, as one that had begun does.
    """
    if not (renamed or kept):
        return graph
    with assuming("a compiled graph is its nodes, their triggers and its channels"):
        own = renames_in(graph, renamed)
        graph = copy(graph)
        graph.nodes, graph.channels = {**graph.nodes}, {**graph.channels}
        if old_joins:
            _rename_joins(graph, {new: old for old, new in own.items()})
        for old, new in own.items():
            _add_alias(graph, old, new)
        for name, subgraph in subgraph_nodes(graph).items():
            within = [(path[1:], key) for path, key in kept if path[:1] == (name,)]
            inner = adapted(subgraph, renamed, within, old_joins=old_joins)
            seen = [inner] if graph.nodes[name].subgraphs else []
            graph.nodes[name] = graph.nodes[name].copy({"bound": inner, "subgraphs": seen})
        for old, new in own.items():
            newer = [new, *(other for other in own if own[other] == new and other > old)]
            if whole := graph.nodes[old].node:
                vars(graph.nodes[old])["node"] = Alias(whole, newer)
        own_kept = {key for path, key in kept if not path}
        graph.channels |= {key: _as_saved(key, graph.channels.get(key)) for key in own_kept}
        return graph.validate()


def _add_alias(graph: Graph, old: str, new: str) -> None:
    node = graph.nodes[new]
    old_joins = [name for name in node.triggers if _is_join_into(name, old)]
    graph.nodes[old] = node.copy({"triggers": [TRIGGER + old, *old_joins]})
    graph.nodes[new] = node.copy({"triggers": [t for t in node.triggers if t not in old_joins]})
    graph.channels[TRIGGER + old] = graph.channels[TRIGGER + new]
    if handler := graph.node_error_handler_map.get(new):
        graph.node_error_handler_map = {**graph.node_error_handler_map, old: handler}
    for stops in ("interrupt_before_nodes", "interrupt_after_nodes"):
        if (names := getattr(graph, stops)) != "*" and new in names:
            setattr(graph, stops, [*names, old])


def _is_join_into(channel: str, node: str) -> bool:
    return channel.startswith(JOIN) and channel.endswith(f":{node}")


def _rename_joins(graph: Graph, old_names: Mapping[str, str]) -> None:
    from langgraph.pregel._write import ChannelWrite, ChannelWriteEntry

    for starts, end in graph.builder.waiting_edges if isinstance(graph, CompiledStateGraph) else ():
        *old_starts, old_end = (old_names.get(name, name) for name in (*starts, end))
        name, old_name = (
            f"{JOIN}{'+'.join(starts)}:{end}",
            f"{JOIN}{'+'.join(old_starts)}:{old_end}",
        )
        if name == old_name or name not in graph.channels:
            continue
        barrier: Any = type(graph.channels.pop(name))
        graph.channels[old_name] = barrier(str, {*old_starts})
        triggers = [old_name if each == name else each for each in graph.nodes[end].triggers]
        graph.nodes[end] = graph.nodes[end].copy({"triggers": triggers})
        for start, old_start in zip(starts, old_starts, strict=True):
            arrival = [ChannelWriteEntry(name, start)]
            writers = [
                ChannelWrite((ChannelWriteEntry(old_name, old_start),))
                if isinstance(writer, ChannelWrite) and [*writer.writes] == arrival
                else writer
                for writer in graph.nodes[start].writers
            ]
            graph.nodes[start] = graph.nodes[start].copy({"writers": writers})
