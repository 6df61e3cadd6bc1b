"""The span of one attempt at an effect."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Protocol, TypeVar

from opentelemetry import trace

from agentkit._traces import conventions
from agentkit._traces.span import STATUS, Span, status_after
from agentkit.store import Effect


class _Made(Protocol):
    @property
    def status(self) -> str: ...


Made = TypeVar("Made", bound=_Made)

_innermost: ContextVar[tuple[str, Span] | None] = ContextVar("agentkit_attempt", default=None)


async def attempt(
    tracer: trace.Tracer, effect: Effect, call: Callable[[], Awaitable[Made]]
) -> Made:
    name, attributes = conventions.tool(effect.action["name"], effect.thread_id)
    span = Span(tracer, name, attributes | _identity(effect))
    token = _innermost.set((effect.action["name"], span))
    try:
        with span.current():
            made = await call()
    except BaseException as error:
        span.set({STATUS: status_after(error)})
        span.end(error)
        raise
    finally:
        _innermost.reset(token)
    span.set({STATUS: made.status})
    if made.status == "refused":
        span.fail(conventions.TOOL_ERROR)
    span.end()
    return made


def attempt_at(tool: str) -> Span | None:
    """The attempt that is about to call this tool, whose span serves for both."""
    name, span = _innermost.get() or (None, None)
    return span if span and name == tool and span.otel is trace.get_current_span() else None


def note_not_repeated(effect: Effect) -> None:
    attributes = {"gen_ai.tool.name": effect.action["name"], STATUS: effect.status}
    trace.get_current_span().add_event("agentkit.not_repeated", attributes | _identity(effect))


def _identity(effect: Effect) -> dict[str, str | int]:
    undoes = {"agentkit.effect.undoes": effect.undoes} if effect.undoes else {}
    return {"agentkit.effect.key": effect.id, "agentkit.effect.attempt": effect.attempt, **undoes}
