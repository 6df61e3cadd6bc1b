"""The spans of runs and of the waits between them, joined through the thread's row."""

from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core.callbacks import BaseCallbackHandler
from opentelemetry import trace

from agentkit._traces import conventions
from agentkit._traces.span import STATUS, Span, is_valid, span_at, status_after
from agentkit._traces.watcher import SpanWatcher
from agentkit.models import Usage
from agentkit.store import Request, RunHandle, Thread

# Their answers have a `type` out of a fixed few. Any other answer may be somebody's text.
_DECIDED_KINDS = ("approval", "outcome_unknown", "undo_failed", "breakpoint")


class RunSpan:
    """A child of the caller's span. With none, it joins the trace that the thread was left in.

    Args:
        is_unattended: The current span is that of a sweep or a worker, and only gets a link.
    """

    def __init__(
        self, tracer: trace.Tracer, handle: RunHandle, *, is_agent: bool, is_unattended: bool
    ) -> None:
        thread = handle.thread
        caller, earlier = trace.get_current_span(), span_at(thread.trace)
        joins = is_valid(earlier) and (is_unattended or not is_valid(caller))
        parent, link = (earlier, caller) if joins else (caller, earlier)
        name, attributes = conventions.run(thread.graph, thread.id, is_agent=is_agent)
        attributes |= {"agentkit.run.kind": handle.run_kind, "agentkit.tenant": thread.tenant}
        self._span = Span(tracer, name, attributes, parent=parent, link=link)
        self._watcher = SpanWatcher(tracer, self._span, thread.id)
        # Runs that join are siblings, since one that is killed never exports its span.
        if not joins and (traceparent := self._span.traceparent):
            handle.record_trace(traceparent)

    @contextmanager
    def current(self) -> Iterator[None]:
        with self._span.current(), self._watcher.in_charge():
            yield

    @property
    def handlers(self) -> list[BaseCallbackHandler]:
        return [self._watcher] if self._span.otel.is_recording() else []

    def end(self, status: str | None, usage: Usage, error: BaseException | None) -> None:
        """`status` is None if the run could not record how it ended."""
        self._watcher.close()
        self._span.set(conventions.usage(usage.input_tokens, usage.output_tokens))
        cost = usage.cost if usage.calls else None
        self._span.set({STATUS: status or status_after(error), "agentkit.cost": cost})
        if status == "failed" and not error:
            self._span.fail("undo_aborted")  # the one failure that raises nothing
        self._span.end(error)


def record_wait(tracer: trace.Tracer, thread: Thread, request: Request) -> None:
    """No process lasts through a wait, so the one that closes the request makes the whole span."""
    caller, earlier = trace.get_current_span(), span_at(thread.trace)
    parent, link = (earlier, caller) if is_valid(earlier) else (caller, trace.INVALID_SPAN)
    attributes: dict[str, object] = {
        conventions.CONVERSATION: thread.id,
        STATUS: request.status,
        "agentkit.tenant": thread.tenant,
        "agentkit.node": request.node,
        "agentkit.request.id": request.id,
        "agentkit.request.kind": request.kind,
        "agentkit.wait.event": request.awaits,
        "agentkit.request.notices": request.notices or None,
    }
    if request.is_wait and request.expires_at is not None:
        attributes["agentkit.wait.timeout"] = request.expires_at - request.created_at
    if request.kind in _DECIDED_KINDS:
        attributes["agentkit.request.action"] = request.name
        attributes["agentkit.request.decision"] = (request.answer or {}).get("type")
    name = f"wait {request.node or request.kind}"
    span = Span(tracer, name, attributes, parent=parent, link=link, began=request.created_at)
    span.end(at=request.closed_at)
