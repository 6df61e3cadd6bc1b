"""Transactions that commit only while a thread's lease is held."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import Any, TypeAlias

from agentkit.store import _audit, _threads
from agentkit.store._database import Database, Session, T, UnconfirmedError
from agentkit.store._threads import Lease

Work: TypeAlias = Callable[[Session], object]


class LeasedWriter:
    def __init__(self, database: Database, lease: Lease, clock: Callable[[], float]) -> None:
        self.lease = lease
        self.thread_id = lease.thread_id
        self.now = clock
        self.read = database.read
        self._database = database
        self._deferred: deque[Work] = deque()
        self._deferred_in_order: deque[Work] = deque()
        self._one_at_a_time = threading.Lock()

    def write(self, work: Callable[[Session], T], *, in_order: bool = False) -> T:
        """Do the work in one transaction, with whatever was deferred.

        Args:
            in_order: The work changes rows that other tasks of the thread change too.
        """
        if not (in_order or self._deferred_in_order):
            return self._write(work, [self._deferred])
        with self._one_at_a_time:
            return self._write(work, [self._deferred, self._deferred_in_order])

    def write_apart(self, work: Callable[[Session], T]) -> T:
        """As `write`, but what was deferred stays so."""
        return self._write(work, [])

    def defer(self, work: Work, *, in_order: bool = False) -> None:
        """Do the work in the next transaction, so that it costs no commit of its own."""
        (self._deferred_in_order if in_order else self._deferred).append(work)

    def _write(self, work: Callable[[Session], T], queues: list[deque[Work]]) -> T:
        taken = [_emptied(queue) for queue in queues]

        def fenced(session: Session) -> T:
            _threads.check(session, self.lease)
            for each in chain(*taken):
                each(session)
            return work(session)

        try:
            return self._database.write(fenced, lease=self.lease.token)
        except UnconfirmedError:
            # A takeover ends the old holder's open transaction, and that is the better story.
            self.read(lambda session: _threads.check(session, self.lease))
            raise
        except Exception:
            for queue, undone in zip(queues, taken, strict=True):
                queue.extendleft(reversed(undone))
            raise

    def audit(self, session: Session, event: str, /, **details: Any) -> None:
        _audit.record(session, self.thread_id, event, self.now(), **details)


def _emptied(queue: deque[Work]) -> list[Work]:
    taken = []
    with suppress(IndexError):  # Another thread may take the last one.
        while queue:
            taken.append(queue.popleft())
    return taken
