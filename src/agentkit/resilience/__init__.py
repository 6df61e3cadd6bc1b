"""Timeout, retry, circuit breaker, concurrency limit and fallback for calls to a service."""

from ._breaker import CircuitBreaker
from ._breaker import live_breakers as live_breakers
from ._policy import Policy as Policy
from ._refusals import NOT_MADE as NOT_MADE
from ._refusals import has_transient_cause as has_transient_cause
from ._refusals import is_refusal as is_refusal
from ._refusals import may_follow_an_effect as may_follow_an_effect
from ._slots import Slots as Slots
from ._transient import is_transient
from ._transient import wait_after as wait_after
from ._wrap import behind_policy as behind_policy
from ._wrap import resilient
from ._wrap import with_body_wrapped as with_body_wrapped

# The other names are for the rooms above, and are no part of the public surface.
__all__ = ["CircuitBreaker", "is_transient", "resilient"]
