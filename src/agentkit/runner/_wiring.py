"""Point out wiring that compiles, and then does something else than was meant."""

import logging

from langgraph.constants import END

from agentkit.blocks._node import Node
from agentkit.runner._pauses import Graph

logger = logging.getLogger("agentkit")


def warn_of_stray_edges(graph: Graph) -> None:
    """An edge fires beside a block's own route, so a rejection would go on like an approval."""
    if not (builder := getattr(graph, "builder", None)):
        return
    for start, end in sorted(builder.edges):
        node = builder.nodes[start].runnable if start in builder.nodes else None
        if isinstance(node, Node) and node.always_routes and end != END:
            logger.warning(
                "%r routes by itself, and its edge to %r fires as well. Remove that edge.",
                start,
                end,
            )
