"""Watch the nodes of any graph begin, end, pause and fail."""

import time
from collections.abc import Callable
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.errors import GraphBubbleUp, GraphDrained, GraphInterrupt
from langgraph.types import Interrupt

from agentkit._langgraph.events import TaskStart, task_start
from agentkit._langgraph.resumed import ResumedSubgraphs
from agentkit.store import RunHandle


class NodeWatcher(BaseCallbackHandler):
    """It serves one call of a graph, and records each node's timing.

    Attributes:
        steps: The steps of the top graph that have run.
        drain: What stopped a subgraph. LangGraph drops it if a task beside that one pauses.
    """

    run_inline = raise_error = True
    ignore_llm = ignore_chat_model = ignore_retriever = ignore_custom_event = True

    def __init__(
        self,
        handle: RunHandle,
        subgraphs: ResumedSubgraphs,
        is_repeated_pause: Callable[[str, list[Interrupt]], bool],
    ) -> None:
        self.steps: set[int] = set()
        self.drain: GraphDrained | None = None
        self._handle, self._subgraphs = handle, subgraphs
        self._is_repeated_pause = is_repeated_pause
        self._running: dict[UUID, tuple[TaskStart, float, float]] = {}
        self._paused: dict[str, str] = {}
        self._errors: list[object] = []

    def node_that_raised(self, interrupt: Interrupt) -> str | None:
        return self._paused.get(interrupt.id)

    def keep_alive(self, error: object) -> None:
        """LangGraph remembers a handled error by its address. Were the error freed, it would
        swallow a later one, or a pause, that came to lie at the same address."""
        self._errors.append(error)

    def on_chain_start(self, *args: Any, run_id: UUID, **event: Any) -> None:
        if not (task := task_start(event)):
            return
        self._subgraphs.ran(task.graph_namespace, task.task_id)
        if not task.is_hidden:
            self._running[run_id] = (task, self._handle.now(), time.perf_counter())
            if task.top_step is not None:
                self.steps.add(task.top_step)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **event: Any) -> None:
        self._end(run_id, "done")

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        if not isinstance(error, GraphBubbleUp):
            self.keep_alive(error)
            self._end(run_id, "failed")
        elif not isinstance(error, GraphInterrupt):
            if isinstance(error, GraphDrained) and run_id in self._running:
                self.drain = error
            self._end(run_id, "done")
        elif running := self._running.get(run_id):
            task, interrupts = running[0], [*error.args[0]]
            for interrupt in interrupts:
                self._paused.setdefault(interrupt.id, task.node)  # the innermost reports first
            if not self._is_repeated_pause(task.task_id, interrupts):
                self._end(run_id, "paused")

    def _end(self, run_id: UUID, status: str) -> None:
        if running := self._running.pop(run_id, None):
            task, started_at, began = running
            seconds = time.perf_counter() - began
            self._handle.record_span(
                {"node": task.node, "status": status, "started_at": started_at, "seconds": seconds}
            )
