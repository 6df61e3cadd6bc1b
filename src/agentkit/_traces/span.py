"""One span: how it begins, becomes the current one and ends."""

import logging
from asyncio import CancelledError
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphDrained, GraphInterrupt
from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from agentkit._common.secrets import describe

logger = logging.getLogger("agentkit")

Attributes = Mapping[str, Any]

STATUS = "agentkit.status"

# Not the host's propagator: whatever that is, the ledger holds a W3C traceparent.
_W3C = TraceContextTextMapPropagator()


class Span:
    """It never records an error's message or traceback, which may quote arguments or secrets.

    Args:
        parent: By default the current span.
        link: A span that this one is related to. It is left out if it is invalid.
        began: Seconds since the epoch; by default now.
    """

    def __init__(
        self,
        tracer: trace.Tracer,
        name: str,
        attributes: Attributes,
        *,
        parent: trace.Span | None = None,
        link: trace.Span = trace.INVALID_SPAN,
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
        began: float | None = None,
    ) -> None:
        self.otel: trace.Span = trace.INVALID_SPAN
        self._entered: tuple[context.Context, trace.Span] | None = None
        try:
            self.otel = tracer.start_span(
                name,
                None if parent is None else trace.set_span_in_context(parent),
                kind,
                _known(attributes),
                links=[trace.Link(link.get_span_context())] if is_valid(link) else [],
                start_time=_nanoseconds(began),
            )
        except Exception as error:
            # The SDK catches what a processor raises, but not a sampler. By now an effect may be
            # claimed, and would be left in doubt.
            logger.warning("A span was lost, as the tracer failed: %s", describe(error))

    @property
    def traceparent(self) -> str | None:
        carrier: dict[str, str] = {}
        _W3C.inject(carrier, trace.set_span_in_context(self.otel))
        return carrier.get("traceparent")

    def set(self, attributes: Attributes) -> None:
        self.otel.set_attributes(_known(attributes))

    def fail(self, error_type: str) -> None:
        self.set({"error.type": error_type})
        self.otel.set_status(trace.StatusCode.ERROR)

    def current(self) -> AbstractContextManager[object]:
        return trace.use_span(self.otel, record_exception=False, set_status_on_exception=False)

    def enter(self) -> None:
        """Be the current span until `end`, for a callback, which has no block to put around."""
        self._entered = trace.set_span_in_context(self.otel), trace.get_current_span()
        context.attach(self._entered[0])

    def end(self, error: BaseException | None = None, *, at: float | None = None) -> None:
        if self._entered:
            # LangChain makes an async end callback in a copy of the task's context, where a
            # detach would be lost. So the context that the task holds gets its old span back.
            entered, outer = self._entered
            dict.update(entered, trace.set_span_in_context(outer, entered))
        if error and status_after(error) == "failed":
            self.fail(type(error).__qualname__)
        self.otel.end(_nanoseconds(at))


def status_after(error: BaseException | None) -> str:
    """LangGraph also raises to pause, to drain, and to hand over to a parent graph."""
    if isinstance(error, GraphInterrupt):
        return "paused"
    if isinstance(error, GraphDrained | CancelledError | GeneratorExit | KeyboardInterrupt):
        return "stopped"
    return "done" if error is None or isinstance(error, GraphBubbleUp) else "failed"


def span_at(traceparent: str | None) -> trace.Span:
    """A span that may be of another process. It is invalid if the text is no traceparent."""
    return trace.get_current_span(_W3C.extract({"traceparent": traceparent or ""}))


def is_valid(span: trace.Span) -> bool:
    return span.get_span_context().is_valid


def _known(attributes: Attributes) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value not in (None, "")}


def _nanoseconds(seconds: float | None) -> int | None:
    return None if seconds is None else int(seconds * 1e9)
