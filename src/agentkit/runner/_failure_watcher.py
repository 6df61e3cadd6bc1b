"""Tell the tickets which calls have failed, so that a retry of those repeats no effect."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.errors import GraphBubbleUp, ParentCommand

from agentkit._langgraph import namespaces
from agentkit._langgraph.events import TaskStart, is_a_retry, task_around, task_start
from agentkit.errors import StoreError
from agentkit.store import RunHandle


@dataclass
class _Run:
    """A task, or a chain, a tool or a subgraph within one.

    Attributes:
        subgraphs: The namespaces of those that it is or has called, short of further tasks.
        failed: Those of them that an error has come out of, though it may have been caught.
    """

    task_id: str
    task: TaskStart | None
    parent: "_Run | None"
    subgraphs: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)


class FailureWatcher(BaseCallbackHandler):
    """It serves one call of a graph."""

    run_inline = raise_error = True
    ignore_llm = ignore_chat_model = ignore_retriever = ignore_custom_event = True

    def __init__(self, handle: RunHandle) -> None:
        self._handle = handle
        self._runs: dict[UUID, _Run] = {}
        self._may_have_failed = handle.run_kind != "start" or not handle.awaits_input

    def on_chain_start(self, *args: Any, run_id: UUID, **event: Any) -> None:
        if not (namespace := task_around(event)):
            return
        task, parent = task_start(event), self._runs.get(event["parent_run_id"])
        if task and parent:
            parent.subgraphs.add(task.graph_namespace)
        elif parent and is_a_retry(event):
            self._mark_failed(parent)
        self._runs[run_id] = _Run(namespaces.task_id(namespace), task, None if task else parent)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **event: Any) -> None:
        if (run := self._end(run_id)) and self._may_have_failed and (run.task or run.subgraphs):
            ended = None if run.task else run.subgraphs
            self._handle.tickets.mark_ended(run.task_id, ended, but=run.failed)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        self._fail(error, run_id, is_tool=False)

    def on_tool_start(self, *args: Any, run_id: UUID, **event: Any) -> None:
        self.on_chain_start(run_id=run_id, **event | {"tags": ()})

    def on_tool_end(self, output: Any, *, run_id: UUID, **event: Any) -> None:
        self._end(run_id)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        self._fail(error, run_id, is_tool=True)

    def _fail(self, error: BaseException, run_id: UUID, *, is_tool: bool) -> None:
        if isinstance(error, ParentCommand):
            return self.on_chain_end(None, run_id=run_id)
        if (run := self._runs.get(run_id)) and not isinstance(error, GraphBubbleUp):
            with suppress(StoreError):  # The error at hand is the one to report.
                self._mark_failed(run)
                if run.task or is_tool:
                    subgraph = run.task.graph_namespace if run.task else ""
                    self._handle.tickets.mark_unreported(run.task_id, subgraph)
        self._end(run_id)
        return None

    def _mark_failed(self, run: _Run) -> None:
        self._may_have_failed = True
        run.failed |= run.subgraphs
        self._handle.tickets.mark_failed(run.task_id, run.subgraphs | ({""} if run.task else set()))

    def _end(self, run_id: UUID) -> _Run | None:
        if (run := self._runs.pop(run_id, None)) and run.parent:
            run.parent.subgraphs |= run.subgraphs
            run.parent.failed |= run.failed
        return run
