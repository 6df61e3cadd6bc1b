"""Find out whether the host has set up OpenTelemetry, without importing it."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agentkit._traces.tracer import Tracer


def current_tracer() -> "Tracer | None":
    """None unless there is a tracer provider, which nobody can set without this import."""
    if "opentelemetry.trace" not in sys.modules:
        return None
    from opentelemetry import trace

    provider = trace.get_tracer_provider()
    if isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider):
        return None
    from agentkit._traces.tracer import tracer_of

    return tracer_of(provider)
