"""What every request passes before it reaches a route: its origin, its address and its rate."""

import math
import time
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import SlidingWindowCounterRateLimiter

from agentkit._common.settings import check_count

# The last two are what Starlette's and httpx's test clients send.
_LOCAL_NAMES = ("localhost", "testserver", "test")


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What one server process takes. A chat message has at most 2,000 characters besides.

    Attributes:
        body_bytes: The size of a request's body.
        requests_per_minute: API requests from one address.
        messages_per_minute: Chat messages to one thread.
    """

    body_bytes: int = 256_000
    requests_per_minute: int = 600
    messages_per_minute: int = 30

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_count(name, value)


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host.lower() in _LOCAL_NAMES
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


class Guards:
    def __init__(self, limits: Limits, *, is_demo: bool) -> None:
        self._limits = limits
        self._is_demo = is_demo
        self._limiter = SlidingWindowCounterRateLimiter(MemoryStorage())

    async def admit(self, request: Request) -> None:
        peer = request.client.host if request.client else "testclient"
        # The Host check stops a site that points its own name at 127.0.0.1.
        is_local = is_loopback(request.url.hostname or "") and (
            peer == "testclient" or is_loopback(peer)
        )
        if self._is_demo and not is_local:
            raise HTTPException(403, "Without reviewer tokens, this server answers only localhost.")
        if _is_from_another_site(request):
            raise HTTPException(403, "Other sites' pages cannot call this server.")
        self._count(self._limits.requests_per_minute, "address", peer)
        kind = request.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        if request.method == "POST" and kind != "application/json":
            raise HTTPException(415, "Send JSON, with 'Content-Type: application/json'.")

    def count_message(self, thread_id: str) -> None:
        self._count(self._limits.messages_per_minute, "thread", thread_id)

    def _count(self, per_minute: int, *key: str) -> None:
        limit = RateLimitItemPerMinute(per_minute)
        if not self._limiter.hit(limit, *key):
            wait = self._limiter.get_window_stats(limit, *key).reset_time - time.time()
            raise HTTPException(
                429,
                f"Too many requests: the limit is {per_minute} a minute for one {key[0]}.",
                {"Retry-After": str(max(math.ceil(wait), 1))},
            )


def _is_from_another_site(request: Request) -> bool:
    # Browsers say so themselves, which also holds behind a proxy that rewrites Host.
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    try:
        return origin is not None and urlsplit(origin).netloc != request.headers.get("Host")
    except ValueError:
        return True
