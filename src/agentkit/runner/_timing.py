"""Time each node of any graph."""

import time
from functools import partial
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.constants import TAG_HIDDEN
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.types import Interrupt

from agentkit.store import _spans
from agentkit.store._handle import RunHandle


class NodeTimer(BaseCallbackHandler):
    """Watches one pass of a graph, and hands each node's timing to the run handle."""

    run_inline = True
    ignore_agent = ignore_llm = ignore_chat_model = ignore_retriever = ignore_custom_event = True

    def __init__(self, handle: RunHandle) -> None:
        self._handle = handle
        self.steps: set[int] = set()
        self._running: dict[UUID, tuple[str, float, float]] = {}
        self._paused: dict[str, str] = {}

    def node_that_raised(self, interrupt: Interrupt) -> str | None:
        return self._paused.get(interrupt.id)

    def on_chain_start(self, *args: Any, run_id: UUID, **event: Any) -> None:
        tags = event.get("tags") or ()
        if any(tag.startswith("graph:step:") for tag in tags) and TAG_HIDDEN not in tags:
            tasks = event["metadata"]["langgraph_checkpoint_ns"].split("|")
            node = "/".join(task.partition(":")[0] for task in tasks if ":" in task)
            if len(tasks) == 1:
                self.steps.add(event["metadata"]["langgraph_step"])
            self._running[run_id] = (node, self._handle.clock(), time.perf_counter())

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **event: Any) -> None:
        self._end(run_id, "done")

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        if not isinstance(error, GraphInterrupt):
            self._end(run_id, "done" if isinstance(error, GraphBubbleUp) else "failed")
        elif node := self._end(run_id, "paused"):
            for interrupt in error.args[0]:
                self._paused.setdefault(interrupt.id, node)  # the innermost node reports first

    def _end(self, run_id: UUID, status: str) -> str | None:
        if run_id not in self._running:
            return None
        node, started_at, began = self._running.pop(run_id)
        seconds = time.perf_counter() - began
        span = {"node": node, "status": status, "started_at": started_at, "seconds": seconds}
        self._handle.later.append(partial(_spans.add, thread_id=self._handle.thread.id, span=span))
        return node
