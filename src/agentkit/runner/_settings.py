"""What a Runner was made with, which all its parts share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel

from agentkit._langgraph import snapshots
from agentkit._langgraph.fitting import Release
from agentkit._langgraph.namespaces import as_renamed
from agentkit._langgraph.structure import Graph, nodes_at_any_depth
from agentkit._langgraph.tool_nodes import tools_of
from agentkit.blocks import ActionSpec, GateSpec, WaitSpec, specs_in
from agentkit.notify import Target
from agentkit.runner._validation import label
from agentkit.runner._views import ThreadInfo
from agentkit.store import EVERYONE, Checkpointer, Ledger, Request, Scope


@dataclass(frozen=True)
class GraphFacts:
    """What takes time to work out of a graph, and so is worked out once."""

    graph: Graph
    checkpointer: Checkpointer
    renamed: Mapping[str, str]

    @cached_property
    def release(self) -> Release:
        return Release(self.graph, self.checkpointer, self.renamed)

    @cached_property
    def has_breakpoints(self) -> bool:
        return snapshots.has_breakpoints(self.graph)

    @cached_property
    def waits(self) -> list[tuple[str, WaitSpec]]:
        return specs_in([("", self.graph.nodes)], WaitSpec)

    def has_action_for(self, approval: Request) -> bool:
        """A gate may also stand before a plain node, of whose work the ledger never hears."""
        if approval.kind != "approval":
            return False
        node = self._node_of(approval)
        gate, around = self._gates.get(node), node[: node.rfind("/") + 1]
        if not gate and "tool_call_id" in approval.value:
            return True
        next_nodes = [around + name for name in gate.leads_to] if gate else []
        return any(
            spec.name == approval.name if spec.name else path in next_nodes
            for path, spec in self._actions
        )

    def edit_schema(self, approval: Request) -> type[BaseModel] | None:
        gate = self._gates.get(self._node_of(approval)) if approval.kind == "approval" else None
        return gate.args_schema if gate else None

    def _node_of(self, request: Request) -> str:
        return as_renamed(request.node or "", self.renamed)

    def tool_schema(self, name: str) -> dict[str, Any] | None:
        """The arguments of a tool of the graph, as its model is shown them."""
        tool = self._tools.get(name)
        return convert_to_openai_tool(tool)["function"].get("parameters") if tool else None

    @cached_property
    def _gates(self) -> dict[str, GateSpec]:
        return dict(specs_in([("", self.graph.nodes)], GateSpec))

    @cached_property
    def _actions(self) -> list[tuple[str, ActionSpec]]:
        return specs_in([("", self.graph.nodes)], ActionSpec)

    @cached_property
    def _tools(self) -> dict[str, BaseTool]:
        return tools_of(nodes_at_any_depth(self.graph), of_subagents=True)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A call may narrow them. `hosted` explains the last three."""

    graph: Graph
    facts: GraphFacts
    checkpointer: Checkpointer
    ledger: Ledger
    name: str
    renamed: Mapping[str, str]
    lease_seconds: float
    on_request: tuple[Target, ...]
    options: Callable[[ThreadInfo], Any] | None
    max_recoveries: int
    is_hosted: bool = False
    scope: Scope = EVERYONE
    on_begin: Callable[[str, int], object] | None = None

    def of_tenant(self, tenant: object) -> Self:
        """The same settings, which reach only this tenant's threads. `None` changes nothing."""
        if tenant is None:
            return self
        return replace(self, scope=self.scope._replace(tenant=label("tenant", tenant)))
