"""What the other rooms can have traced."""

from collections.abc import Awaitable, Callable
from functools import lru_cache, partial

from opentelemetry import trace

from agentkit._traces import effects, runs
from agentkit.store import Effect


class Tracer:
    def __init__(self, tracer: trace.Tracer) -> None:
        self.begin_run = partial(runs.RunSpan, tracer)
        self.record_wait = partial(runs.record_wait, tracer)
        self.note_not_repeated = effects.note_not_repeated
        self._tracer = tracer

    async def attempt(
        self, effect: Effect, call: Callable[[], Awaitable[effects.Made]]
    ) -> effects.Made:
        return await effects.attempt(self._tracer, effect, call)


@lru_cache(maxsize=1)
def tracer_of(provider: trace.TracerProvider) -> Tracer | None:
    """None also under `OTEL_SDK_DISABLED`."""
    tracer = provider.get_tracer("agentkit")
    return None if isinstance(tracer, trace.NoOpTracer) else Tracer(tracer)
