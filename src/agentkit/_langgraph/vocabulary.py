"""Check the names that agentkit reads in checkpoints. With another name it would just see less."""

from langgraph.checkpoint.base import CheckpointMetadata
from langgraph.graph.state import CompiledStateGraph

from agentkit._langgraph.assumptions import assuming, broken
from agentkit._langgraph.saved import JOIN, TRIGGER
from agentkit._langgraph.structure import Graph
from agentkit._langgraph.writes import HANDLED

_METADATA = {"source", "step", "parents", "counters_since_delta_snapshot"}


def check_checkpoint_names() -> None:
    if not CheckpointMetadata.__annotations__.keys() >= _METADATA:
        raise broken(f"a checkpoint's metadata has {', '.join(sorted(_METADATA))}")
    with assuming(assumption := f"a task whose error is handled writes {HANDLED}"):
        from langgraph._internal._constants import ERROR_SOURCE_NODE

    if ERROR_SOURCE_NODE != HANDLED:
        raise broken(assumption)


def check_channel_names(graph: Graph) -> None:
    if isinstance(graph, CompiledStateGraph):
        triggers = (each for name in graph.builder.nodes for each in graph.nodes[name].triggers)
        if not all(trigger.startswith((TRIGGER, JOIN)) for trigger in triggers):
            raise broken(f"the channels that start a node begin with {TRIGGER} or {JOIN}")
