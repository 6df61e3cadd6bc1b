"""Keep this process's leases alive, however busy its nodes are, and listen for cancels."""

import logging
import threading
import time
from contextlib import suppress

from agentkit._common import forks
from agentkit.errors import StoreError
from agentkit.store import _threads
from agentkit.store._database import Database
from agentkit.store._threads import Lease

logger = logging.getLogger("agentkit")

_BEATS_A_LEASE = 3
_IDLE_SECONDS = 5.0
_LISTEN_SECONDS = 0.5


class Heartbeat:
    """One thread that renews each held lease three times in its length, and ends when idle."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._start_idle()
        # The parent's leases are the parent's to renew, and must run out when it dies.
        forks.in_child(self._start_idle)

    def _start_idle(self) -> None:
        self._due: dict[Lease, float] = {}
        self._changed = threading.Condition()
        self._wakes_at: float | None = None  # None while no thread runs

    def keep(self, lease: Lease) -> None:
        with self._changed:
            self._due[lease] = time.monotonic() + lease.seconds / _BEATS_A_LEASE
            due = min(self._due[lease], time.monotonic() + _LISTEN_SECONDS)
            if self._wakes_at is None:
                self._wakes_at = due
                threading.Thread(target=self._run, name="agentkit-heartbeat", daemon=True).start()
            elif due < self._wakes_at:
                self._changed.notify()

    def drop(self, lease: Lease) -> None:
        with self._changed:
            self._due.pop(lease, None)

    def _run(self) -> None:
        while (leases := self._wait_for_due()) is not None:
            for lease in leases:
                try:
                    self._database.beat(lease.renew)
                except StoreError as error:
                    logger.warning("Cannot renew the lease on %r: %s", lease.thread_id, error)
            self._listen_for_cancels()

    def _listen_for_cancels(self) -> None:
        """A write would tell its worker too, but none is made while a model is writing."""
        if not (held := {lease.token: lease.cancelled for lease in [*self._due]}):
            return
        with suppress(StoreError):
            for token in held.keys() & self._database.beat(_threads.cancelled_leases):
                held[token].set()

    def _wait_for_due(self) -> list[Lease] | None:
        with self._changed:
            now = time.monotonic()
            longest = _LISTEN_SECONDS if self._due else _IDLE_SECONDS
            self._wakes_at = min([now + longest, *self._due.values()])
            self._changed.wait(self._wakes_at - now)
            if not self._due:
                self._wakes_at = None
                return None
            now = time.monotonic()
            leases = [lease for lease, due in self._due.items() if due <= now]
            self._due |= {lease: now + lease.seconds / _BEATS_A_LEASE for lease in leases}
            return leases
