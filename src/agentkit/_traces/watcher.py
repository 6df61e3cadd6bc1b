"""Spans for the nodes, tool calls and model calls of a run, from LangChain's callbacks."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.outputs import LLMResult
from opentelemetry import trace

from agentkit._common.text import printable
from agentkit._langgraph.events import task_start
from agentkit._traces import conventions
from agentkit._traces.effects import attempt_at
from agentkit._traces.span import STATUS, Span, is_valid, status_after
from agentkit._traces.tags import GATE_TAG

_in_charge: ContextVar[object] = ContextVar("agentkit_span_watcher", default=None)


class SpanWatcher(BaseCallbackHandler):
    """Inline, so that a span which it makes current is so for the node's own code."""

    run_inline = True
    ignore_retriever = ignore_custom_event = True

    def __init__(self, tracer: trace.Tracer, run: Span, thread_id: str) -> None:
        self._tracer, self._run, self._thread_id = tracer, run, thread_id
        self._open: dict[UUID, Span] = {}
        self._model_calls: dict[UUID, Callable[[], Span]] = {}

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        """A Runner that a node calls inherits this watcher, and then puts its own in charge."""
        token = _in_charge.set(self)
        try:
            yield
        finally:
            _in_charge.reset(token)

    @property
    def _is_in_charge(self) -> bool:
        return _in_charge.get() in (None, self)

    def close(self) -> None:
        """End what the run leaves behind, such as a node whose event loop is shutting down."""
        for run_id in reversed([*self._open]):
            self._end(run_id, GeneratorExit())

    def on_chain_start(self, *args: Any, run_id: UUID, **event: Any) -> None:
        if (task := task_start(event)) and not task.is_hidden and self._is_in_charge:
            attributes = {conventions.CONVERSATION: self._thread_id, "agentkit.node": task.node}
            self._begin(run_id, f"node {task.node}", attributes)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **event: Any) -> None:
        self._end(run_id)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        self._end(run_id, error)

    def on_tool_start(self, serialized: Any, *args: Any, run_id: UUID, **event: Any) -> None:
        if GATE_TAG in (event.get("tags") or ()) or not self._is_in_charge:
            return
        name, attributes = conventions.tool(serialized["name"], self._thread_id)
        call_id = {conventions.TOOL_CALL_ID: printable(event.get("tool_call_id") or "")}
        if attempt := attempt_at(serialized["name"]):
            attempt.set(call_id)
        else:
            self._begin(run_id, name, attributes | call_id)

    def on_tool_end(self, output: Any, *, run_id: UUID, **event: Any) -> None:
        has_failed = isinstance(output, ToolMessage) and output.status == "error"
        self._end(run_id, error_type=conventions.TOOL_ERROR if has_failed else None)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        self._end(run_id, error)

    def on_chat_model_start(self, *args: Any, run_id: UUID, **event: Any) -> None:
        self._note_model_call(run_id, "chat", event)

    def on_llm_start(self, *args: Any, run_id: UUID, **event: Any) -> None:
        self._note_model_call(run_id, "text_completion", event)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **event: Any) -> None:
        if make_span := self._model_calls.pop(run_id, None):
            span = make_span()
            span.set(conventions.reply(response))
            span.end()

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        if make_span := self._model_calls.pop(run_id, None):
            make_span().end(error)

    def _note_model_call(self, run_id: UUID, operation: str, event: dict[str, Any]) -> None:
        """Its span is made when it ends, since a budget may yet refuse it without a word to us."""
        if not self._is_in_charge:
            return
        named = conventions.model_call(operation, event.get("metadata") or {}, self._thread_id)
        self._model_calls[run_id] = partial(
            Span,
            self._tracer,
            *named,
            parent=self._parent(),
            kind=trace.SpanKind.CLIENT,
            began=time.time(),
        )

    def _parent(self) -> trace.Span:
        """A thread that a node starts may get the node's config, and not its context."""
        return current if is_valid(current := trace.get_current_span()) else self._run.otel

    def _begin(self, run_id: UUID, name: str, attributes: dict[str, Any]) -> None:
        self._open[run_id] = span = Span(self._tracer, name, attributes, parent=self._parent())
        span.enter()

    def _end(
        self, run_id: UUID, error: BaseException | None = None, error_type: str | None = None
    ) -> None:
        if span := self._open.pop(run_id, None):
            if error_type:
                span.fail(error_type)
            span.set({STATUS: "failed" if error_type else status_after(error)})
            span.end(error)
