"""What a Runner was made with, which all its parts share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from agentkit._langgraph import snapshots
from agentkit._langgraph.fitting import Release
from agentkit._langgraph.structure import Graph, nodes_at_any_depth
from agentkit._langgraph.tool_nodes import tools_of
from agentkit.runner._views import Pending
from agentkit.store import Checkpointer, Ledger


@dataclass(frozen=True, kw_only=True)
class Settings:
    graph: Graph
    checkpointer: Checkpointer
    ledger: Ledger
    name: str
    renamed: Mapping[str, str]
    lease_seconds: float
    on_request: Callable[[Pending], Any] | None
    max_recoveries: int

    @cached_property
    def release(self) -> Release:
        return Release(self.graph, self.checkpointer, self.renamed)

    def tool_schema(self, name: str) -> dict[str, Any] | None:
        """The arguments of a tool of the graph, as its model is shown them."""
        tool = self._tools.get(name)
        return convert_to_openai_tool(tool)["function"].get("parameters") if tool else None

    @cached_property
    def _tools(self) -> dict[str, BaseTool]:
        return tools_of(nodes_at_any_depth(self.graph), of_subagents=True)

    @cached_property
    def has_breakpoints(self) -> bool:
        return snapshots.has_breakpoints(self.graph)
