"""Timeout, retry, circuit breaker, concurrency limit and fallback for calls to a service."""

from ._breaker import CircuitBreaker
from ._breaker import live_breakers as live_breakers
from ._slots import Slots as Slots
from ._transient import is_transient
from ._transient import wait_after as wait_after
from ._wrap import resilient

# The other names are for the rooms above, and are no part of the public surface.
__all__ = ["CircuitBreaker", "is_transient", "resilient"]
