"""What the tasks of one step have spent so far, which their state cannot tell them yet."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from agentkit.errors import BudgetExceededError
from agentkit.models import Usage
from agentkit.models._meter import Meter
from agentkit.resilience._slots import Slots

from ._node import step_key

_STEPS_REMEMBERED = 1024
_lock = threading.Lock()


class Tally:
    """Shared by the parallel tasks of a step, in this process."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.usage = Usage()
        self.seconds = 0.0
        self.accounts: dict[str, Account] = {}
        self.running: dict[Account, float] = {}
        self.slots: dict[str, Slots] = {}

    def total(self, now: float) -> tuple[Usage, float]:
        """The usage and the working time, with the calls in flight and the running tasks."""
        with self.lock:
            calls = sum(len(account.in_flight) for account in self.running)
            seconds = sum(now - began for began in self.running.values())
            return self.usage + Usage(calls=calls), self.seconds + seconds


def this_step() -> Tally:
    with _lock:
        return _tally_of(step_key())


@lru_cache(_STEPS_REMEMBERED)
def _tally_of(step: tuple[object, ...]) -> Tally:
    return Tally()


class Account(Meter):
    """What one task has spent, over all its attempts in this process.

    Attributes:
        refusal: Gives the reason why no more may be spent, or nothing.
        stopped: The reason for which the task was refused or gave up.
        blind: Whether an answer came that no limit could measure.
    """

    def __init__(self, tally: Tally, measures: Callable[[Usage], bool]) -> None:
        super().__init__()
        self.lock = tally.lock
        self.seconds = 0.0
        self.refusal: Callable[[], str] = str
        self.stopped = ""
        self.blind = False
        self._tally = tally
        self._measures = measures

    def admit(self) -> None:
        if reason := self.refusal():
            self.stopped = reason
            raise BudgetExceededError(reason)

    def add(self, usage: Usage, *, answered: bool = False) -> None:
        with self.lock:
            super().add(usage)
            self._tally.usage += usage
            self.blind |= answered and not self._measures(usage)

    @contextmanager
    def working(self, clock: Callable[[], float] = time.monotonic) -> Iterator[None]:
        with self.lock:
            self._tally.running[self] = clock()
        try:
            with self.running():
                yield
        finally:
            with self.lock:
                seconds = clock() - self._tally.running.pop(self)
                self.seconds += seconds
                self._tally.seconds += seconds
