"""A renamed node runs once in a step, though edges from two releases may lead to its two names."""

from collections.abc import Collection
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig

from agentkit._langgraph import loop
from agentkit._langgraph.events import is_from_a_send


class Alias(Runnable[Any, Any]):
    """All that a node's task runs, edges included. It gives way to a task of a `newer` name."""

    def __init__(self, whole: Runnable[Any, Any], newer: Collection[str]) -> None:
        self._whole, self._newer = whole, newer

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._whole.invoke(input, config, **kwargs) if self._is_due(config) else None

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._whole.ainvoke(input, config, **kwargs) if self._is_due(config) else None

    def _is_due(self, config: RunnableConfig | None) -> bool:
        assert config
        return is_from_a_send(config) or loop.nodes_reached_by_edges(config).isdisjoint(self._newer)
