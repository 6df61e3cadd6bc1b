"""Tell the tickets which calls have failed, so that a retry of those repeats no effect."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.errors import GraphBubbleUp, ParentCommand

from agentkit._langgraph.events import TaskStart, is_a_retry, node_task_id, task_around, task_start
from agentkit._langgraph.namespaces import task_id
from agentkit.errors import StoreError
from agentkit.store import RunHandle

_NO_FAILURE = (GraphBubbleUp, GeneratorExit)  # The second is a stream that its reader has left.


@dataclass
class _Run:
    """A task, or a chain, a tool, a `@task` or a subgraph within one.

    Attributes:
        task_id: That of its node. The innermost task may be a `@task`.
        subgraphs: The namespaces of those that it is or has called, short of further nodes.
        failed: Those of them that an error has come out of, though it may have been caught.
    """

    task_id: str
    innermost_task_id: str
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
        self._runs[run_id] = run = _Run(node_task_id(event), task_id(namespace), task, parent)
        if task:
            run.parent = None
            run.subgraphs.add("")
            if parent:
                parent.subgraphs.add(task.graph_namespace)
        elif parent and parent.innermost_task_id != run.innermost_task_id:
            run.subgraphs.add(namespace)  # A @task begins.
        elif parent and is_a_retry(event):
            self._mark_failed(parent)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **event: Any) -> None:
        if (run := self._end(run_id)) and self._may_have_failed and run.subgraphs:
            ended = None if "" in run.subgraphs else run.subgraphs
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
        if (run := self._runs.get(run_id)) and not isinstance(error, _NO_FAILURE):
            with suppress(StoreError):  # The error at hand is the one to report.
                self._mark_failed(run)
                if task := run.task:
                    self._handle.tickets.mark_unreported(task.task_id, task.graph_namespace)
                elif is_tool:
                    self._handle.tickets.mark_unreported(run.innermost_task_id, "")
        self._end(run_id)
        return None

    def _mark_failed(self, run: _Run) -> None:
        self._may_have_failed = True
        run.failed |= run.subgraphs
        self._handle.tickets.mark_failed(run.task_id, run.subgraphs)

    def _end(self, run_id: UUID) -> _Run | None:
        if (run := self._runs.pop(run_id, None)) and run.parent:
            run.parent.subgraphs |= run.subgraphs
            run.parent.failed |= run.failed
        return run
