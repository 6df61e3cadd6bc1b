"""Count what one guarded task spends, as it spends it, and refuse it at a limit."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Protocol
from uuid import UUID

from agentkit._langgraph import running
from agentkit.errors import BudgetExceededError
from agentkit.models import Meter, Usage, current_meter
from agentkit.store import Amount, RunHandle, Spending

_STEPS_REMEMBERED = 1024
_BLIND = (
    "The model reports no token count or price that the budget could go by. "
    "Give the budget a limit on calls or seconds too."
)

_lock = threading.RLock()  # From checking a limit to counting what was let through.
_working: set["Account"] = set()


class Limits(Protocol):
    @property
    def clock(self) -> Callable[[], float]: ...

    @property
    def _limits(self) -> dict[str, float]: ...

    def _reached(self, spent: Amount) -> str: ...

    def _measures(self, usage: Usage) -> bool: ...


def current_spending() -> Spending:
    """The thread's, under the Runner. Without it only the tasks of one step can share a count."""
    if handle := RunHandle.current():
        return handle.spending
    with _lock:
        return _spending_of_step(running.checkpoint_id(), running.thread_id())


@lru_cache(_STEPS_REMEMBERED)
def _spending_of_step(checkpoint_id: str, thread_id: str | None) -> Spending:
    return Spending()


class Account(Meter):
    """What one task has spent, over all its attempts.

    Guards nest. The innermost answers for a model call, and asks those around it.

    Args:
        totals: The names of the totals in `spending` that the task spends from, innermost last.
        stopped_before: Why the state says that the work has been stopped.
    """

    run_inline = False  # It waits for the ledger, which must not hold up an event loop.

    def __init__(
        self, limits: Limits, spending: Spending, totals: list[str], stopped_before: str
    ) -> None:
        super().__init__()
        self.lock = _lock
        self._limits, self._spending, self._total = limits, spending, totals[-1]
        self._task, self._step = running.step_id("spending"), running.checkpoint_id()
        self._node = running.node_name()
        earlier = spending.of_task(self._task)
        self.usage = Usage(**earlier["usage"]) if earlier else Usage()
        self._seconds: float = earlier["seconds"] if earlier else 0.0
        self._stopped_before = self._lasting(stopped_before or spending.total(self._total).stopped)
        self._stopped, self._is_blind, self._began = "", False, 0.0
        outer = current_meter()
        self._guards: list[Account] = [self, *(outer._guards if isinstance(outer, Account) else ())]
        covered = {t for g in self._guards[1:] if g._spending is spending for t in g._charged}
        self._charged: list[str] = [total for total in totals if total not in covered]
        self.has_begun_before = earlier is not None

    def record(self) -> dict[str, Any]:
        return {
            "id": self._task,
            "node": self._node,
            "usage": (self.usage + Usage(calls=len(self.in_flight))).model_dump(),
            "seconds": self._seconds,
            "stopped": self._stopped or (_BLIND if self._is_blind else ""),
        }

    def _lasting(self, reason: str) -> str:
        """Why the work was stopped before, if that still holds."""
        return reason

    def stop(self, reason: str) -> None:
        self._stopped = self._stopped or reason

    def admit(self) -> None:
        with _lock:
            spent = self._spending.total(self._total) + Amount(seconds=self._running_seconds())
            reached = self._limits._reached(spent) or (_BLIND if self._is_blind else "")
            if reason := self._stopped_before or reached:
                self._stopped = reason
                raise BudgetExceededError(reason)

    def charge(self, cost: float) -> None:
        """Add what is no model call."""
        self._let_through(Amount(cost=cost))
        with _lock:
            for guard in self._guards:
                guard.usage += Usage(cost=cost)

    def on_llm_start(self, *args: Any, run_id: UUID, **event: Any) -> None:
        innermost = current_meter()
        if not (isinstance(innermost, Account) and self in innermost._guards[1:]):
            self._let_through(Amount(calls=1))
            self.begin_call(run_id, event)

    def add(self, usage: Usage, *, answered: bool = False) -> None:
        amount = Amount(tokens=usage.known_tokens, cost=usage.known_cost)
        with _lock:
            for guard in self._guards:
                guard.usage += usage
                guard._is_blind |= answered and not guard._limits._measures(usage)
                guard._spending.record(guard._charged, amount)

    @contextmanager
    def working(self) -> Iterator[None]:
        with _lock:
            self._began = self._limits.clock()
            _working.add(self)
        try:
            with self.running():
                yield
        finally:
            with _lock:
                _working.discard(self)
                seconds = self._limits.clock() - self._began
                self._seconds += seconds
                self._spending.record(self._charged, Amount(seconds=seconds))

    def close(self, *, is_finished: bool) -> dict[str, Any]:
        """A task that has paused or failed will come again, so its record must outlast the run."""
        record = self.record()
        if self._total in self._charged:  # What stops an inner guard need not stop the outer.
            self._spending.record([self._total], Amount(stopped=self._lasting(record["stopped"])))
        self._spending.save_task(self._step, record, lasting=not is_finished)
        return record

    def _let_through(self, amount: Amount) -> None:
        """Count it before it is spent, so that not even a kill can hide it from a limit."""
        with _lock:
            for guard in self._guards:
                guard.admit()
            commits = [
                g._spending.record_now(g._charged, amount) for g in self._guards if g._charged
            ]
        for commit in commits:
            commit()

    def _running_seconds(self) -> float:
        if "seconds" not in self._limits._limits:
            return 0.0
        return sum(
            each._limits.clock() - each._began
            for each in _working
            if each._spending is self._spending and self._total in each._charged
        )


class AgentAccount(Account):
    """A conversation goes on when its limit is raised, and pays for its middleware's own calls."""

    @contextmanager
    def working(self) -> Iterator[None]:
        for usage in self._spending.take_unguarded(running.graph_namespace()):
            self._spending.record(self._charged, Amount(calls=1))
            self.add(Usage(**usage))
        with super().working():
            yield

    def _lasting(self, reason: str) -> str:
        is_blind = reason == _BLIND and not self._limits._measures(Usage(calls=1))
        return reason if is_blind else ""
