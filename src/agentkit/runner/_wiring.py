"""Point out settings and wiring that would do something else than was meant."""

import logging
from collections.abc import Mapping

from langgraph.constants import END

from agentkit._langgraph.fitting import renames_that_apply
from agentkit._langgraph.structure import Graph, fixed_edges, retried_nodes
from agentkit.blocks import Node, UndoSpec, WaitSpec, specs_in
from agentkit.errors import ConfigurationError

logger = logging.getLogger("agentkit")


def warn_of_stray_edges(graph: Graph) -> None:
    """An edge fires beside a block's own route, so a rejection would go on like an approval."""
    for start, node, end in fixed_edges(graph):
        if isinstance(node, Node) and node.always_routes and end != END:
            logger.warning(
                "%r routes by itself, and its edge to %r fires as well. Remove that edge.",
                start,
                end,
            )


def check_retried_subgraphs(graph: Graph) -> None:
    """After a pause or a kill, LangGraph goes back to a retried subgraph's first attempt."""
    for name, alone in retried_nodes(graph):
        for kind, block in ((UndoSpec, "undo"), (WaitSpec, "wait")):
            if inner := [path for path, _ in specs_in([("", alone)], kind) if path != name]:
                raise ConfigurationError(
                    f"{name!r} is retried, and its subgraph holds the {block} {inner[0]!r}, which "
                    "a resume would abandon for the first attempt. Put the RetryPolicy on the "
                    f"nodes inside, or give {name!r} an error handler that leads back to it."
                )


def checked_renames(graph: Graph, renamed: Mapping[str, str] | None) -> dict[str, str]:
    """From each old name to today's, also where a node was renamed more than once."""
    if renamed is None:
        return {}
    if not isinstance(renamed, Mapping) or not all(
        isinstance(name, str) for pair in renamed.items() for name in pair
    ):
        raise ConfigurationError(f"renamed must be like {{'old': 'new'}}, not {renamed!r}.")
    latest = dict(renamed)
    for _ in renamed:
        apply = renames_that_apply(graph, latest)
        latest = {o: new if o in apply else renamed.get(new, new) for o, new in latest.items()}
    for old in sorted(latest.keys() - renames_that_apply(graph, latest)):
        raise ConfigurationError(
            f"renamed says that {old!r} is now {renamed[old]!r}, but neither the graph nor a "
            "subgraph that is one of its nodes has the new name and lacks the old one. Give each "
            "node's own name, without its subgraph's."
        )
    return latest
