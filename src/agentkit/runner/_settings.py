"""What a Runner was made with, which all its parts share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from agentkit._langgraph import snapshots
from agentkit._langgraph.fitting import Release
from agentkit._langgraph.structure import Graph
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

    @cached_property
    def has_breakpoints(self) -> bool:
        return snapshots.has_breakpoints(self.graph)
