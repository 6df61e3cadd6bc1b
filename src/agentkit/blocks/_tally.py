"""What the tasks of one step have spent so far, which their state cannot tell them yet."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

from langgraph.runtime import get_runtime

from agentkit._common.drivers import Driver
from agentkit.errors import BudgetExceededError
from agentkit.models import Usage
from agentkit.models._meter import Meter, current_meter
from agentkit.resilience._slots import Slots
from agentkit.store import _spending
from agentkit.store._handle import RunHandle

_STEPS_REMEMBERED = 1024
_lock = threading.Lock()


class Tally:
    """Shared by the parallel tasks of a step. Under the Runner it outlasts the process."""

    def __init__(self, checkpoint_id: str) -> None:
        self._checkpoint_id = checkpoint_id
        self._is_restored = False
        self.lock = threading.RLock()
        self.usage = Usage()
        self.seconds = 0.0
        self._accounts: dict[str, Account] = {}
        self.running: dict[Account, float] = {}
        self.slots: dict[str, Slots] = {}

    def total(self, now: float) -> tuple[Usage, float]:
        """The usage and the working time, with the calls in flight and the running tasks."""
        with self.lock:
            calls = sum(len(account.in_flight) for account in self.running)
            seconds = sum(now - began for began in self.running.values())
            return self.usage + Usage(calls=calls), self.seconds + seconds

    def account(self, task: str) -> "Account":
        with self.lock:
            return self._accounts.setdefault(task, Account(self))

    def save(self, record: dict[str, Any]) -> None:
        """Put a task's record in the ledger, together with its result, its pause or its error."""
        if handle := RunHandle.current():
            place: dict[str, Any] = {
                "thread_id": handle.thread.id,
                "checkpoint_id": self._checkpoint_id,
            }
            handle.later.append(partial(_spending.save, record=record, **place))

    async def restore(self, io: Driver) -> None:
        """Learn what this step spent before it paused, failed or was killed."""
        if self._is_restored or not (handle := RunHandle.current()):
            return
        place: dict[str, Any] = {
            "thread_id": handle.thread.id,
            "checkpoint_id": self._checkpoint_id,
        }
        records = await io.call(handle.database.read, partial(_spending.of_step, **place))
        with self.lock:
            for record in () if self._is_restored else records:
                account = self.account(record["id"])
                account.add(Usage(**record["usage"]))
                account.add_time(record["seconds"])
            self._is_restored = True


def this_step() -> Tally:
    info, handle = get_runtime().execution_info, RunHandle.current()
    assert info is not None
    with _lock:
        # Under a new lease, another process may have worked on the step since.
        return _tally_of(info.checkpoint_id, handle.lease.token if handle else info.thread_id)


@lru_cache(_STEPS_REMEMBERED)
def _tally_of(checkpoint_id: str, owner: object) -> Tally:
    return Tally(checkpoint_id)


class Account(Meter):
    """What one task has spent, over all its attempts.

    Attributes:
        refusal: Gives the reason why no more may be spent, or nothing.
        measures: Whether some limit can go by a reply's usage.
        outer: The account of the guard around this one's graph, if there is one.
        stopped: The reason for which the task was refused or gave up.
        blind: Whether an answer came that no limit could measure.
    """

    def __init__(self, tally: Tally) -> None:
        super().__init__()
        self.lock = tally.lock
        self.seconds = 0.0
        self.refusal: Callable[[], str] = str
        self.measures: Callable[[Usage], bool] = bool
        self.outer: Meter | None = None
        self.stopped = ""
        self.blind = False
        self._tally = tally

    def admit(self) -> None:
        if reason := self.refusal():
            self.stopped = reason
            raise BudgetExceededError(reason)

    def add(self, usage: Usage, *, answered: bool = False) -> None:
        with self.lock:
            super().add(usage)
            self._tally.usage += usage
            self.blind |= answered and not self.measures(usage)

    def add_time(self, seconds: float) -> None:
        with self.lock:
            self.seconds += seconds
            self._tally.seconds += seconds

    def charge(self, usage: Usage) -> None:
        """Add what is no model call, here and in each guard around. Any of them may refuse."""
        with self.lock:
            self.admit()
            if isinstance(self.outer, Account):
                self.outer.charge(usage)
            self.add(usage)

    @contextmanager
    def working(self, clock: Callable[[], float] = time.monotonic) -> Iterator[None]:
        self.outer = current_meter()
        with self.lock:
            self._tally.running[self] = clock()
        try:
            with self.running():
                yield
        finally:
            with self.lock:
                self.add_time(clock() - self._tally.running.pop(self))
