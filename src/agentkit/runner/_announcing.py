"""Tell `on_request` of requests: each target once, under a claim in the ledger."""

import logging
import math
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from agentkit._common.secrets import describe
from agentkit.errors import StoreError
from agentkit.notify import Target
from agentkit.resilience import wait_after
from agentkit.runner._control import CallControl
from agentkit.runner._settings import Settings
from agentkit.runner._steps import CallHook, Detach, Sleep, Steps
from agentkit.runner._views import pending_of
from agentkit.store import Delivery, Request

logger = logging.getLogger("agentkit")

_REQUESTS_AT_A_TIME = 1_000
_LONGEST_BACKOFF_SECONDS = 900
_LONGEST_RETRY_AFTER_SECONDS = 3_600
_MOST_THREADS_A_TARGET = 8
_MOST_SECONDS_ON_FAILURES = 5
_POLL_SECONDS = 0.005


def announce(settings: Settings, requests: Iterable[Request]) -> Steps[None]:
    """Tell of the requests that this call has opened, in the caller's own thread."""
    for request in requests:
        for target in settings.on_request:
            yield from _deliver(settings, request, target)


class SweepAnnouncer:
    """Tells of what is due, and beside an async sweep, so that no target holds that up."""

    def __init__(self, settings: Settings, control: CallControl) -> None:
        self._settings, self._control = settings, control
        self._threads: list[threading.Thread] = []
        self._taken: set[tuple[str, str]] = set()
        self._last_progress = time.monotonic()

    def begin(self) -> Steps[None]:
        """Take on what is due now. One sweep makes at most one attempt at a delivery."""
        graph, scope = self._settings.name, self._settings.scope
        for target in self._settings.on_request:
            due = self._settings.ledger.undelivered(graph, scope, target.name, _REQUESTS_AT_A_TIME)
            due = [request for request in due if (request.id, target.name) not in self._taken]
            name = f"agentkit-on_request {graph} {scope.tenant} {target.name}"
            if due and _has_room(name, target):
                self._taken |= {(request.id, target.name) for request in due}
                if thread := (yield Detach(name, self._deliver_all(due, target))):
                    self._threads.append(thread)

    def finish(self) -> Steps[None]:
        """A call that outlasts this wait goes on, keeps its claim, and records its own outcome."""
        yield from self.begin()
        self._last_progress = time.monotonic()
        while any(thread.is_alive() for thread in self._threads):
            if time.monotonic() > self._last_progress + self._settings.lease_seconds:
                logger.warning("on_request has not returned yet. The sweep goes on without it.")
                return
            yield Sleep(_POLL_SECONDS)

    def _deliver_all(self, requests: list[Request], target: Target) -> Steps[None]:
        # By tenant, since one hook may post to a channel of each tenant's own.
        wasted: defaultdict[str, float] = defaultdict(float)
        for request in requests:
            if self._control.drain_requested:
                return
            if wasted[request.tenant] < _MOST_SECONDS_ON_FAILURES:
                wasted[request.tenant] += yield from _deliver(self._settings, request, target)
                self._last_progress = time.monotonic()


def _has_room(thread_name: str, target: Target) -> bool:
    """A call cannot be stopped, so a target that hangs would take one more thread each sweep."""
    busy = sum(thread.name == thread_name for thread in threading.enumerate())
    if busy >= _MOST_THREADS_A_TARGET:
        logger.warning("on_request skips %s until one of its %d calls returns.", target.name, busy)
    return busy < _MOST_THREADS_A_TARGET


def _deliver(settings: Settings, request: Request, target: Target) -> Steps[float]:
    """One attempt, if it is due and nobody else is making it.

    It gives the seconds that a failure took, or infinity where another attempt is pointless now.
    """
    ledger, began = settings.ledger, time.monotonic()
    delivery = Delivery(
        request.thread_id,
        secrets.token_hex(16),
        settings.lease_seconds,
        request_id=request.id,
        target=target.name,
    )
    try:
        with ledger.delivering(delivery) as claimed:
            if not claimed:
                return 0
            request, attempt = claimed
            try:
                yield CallHook(partial(target.hook, pending_of(request)))
            except Exception as error:
                what = f"{request.id} at {target.name}, attempt {attempt}"
                logger.error("on_request failed for %s: %s", what, describe(error))
                # The first retry is the next sweep's, unless the service has asked for a rest.
                rest = min(wait_after(error, attempt, 0), _LONGEST_RETRY_AFTER_SECONDS)
                backoff = wait_after(Exception(), attempt, _LONGEST_BACKOFF_SECONDS)
                ledger.put_off(delivery, max(rest, backoff if attempt > 1 else 0))
                return math.inf if rest else time.monotonic() - began
            ledger.delivered(delivery, request, [each.name for each in settings.on_request])
            return 0
    except StoreError as error:
        logger.error("Cannot record on_request for %s: %s", request.id, describe(error))
        return math.inf
