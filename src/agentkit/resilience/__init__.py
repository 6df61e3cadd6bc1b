"""Timeout, retry, circuit breaker, concurrency limit and fallback for calls to a service."""

from ._breaker import CircuitBreaker
from ._transient import is_transient
from ._wrap import resilient

__all__ = ["CircuitBreaker", "is_transient", "resilient"]
