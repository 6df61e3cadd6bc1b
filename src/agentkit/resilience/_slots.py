"""A concurrency limit that threads and any number of event loops can share."""

import asyncio
import threading
from collections import deque
from concurrent.futures import Future

from agentkit._common import forks
from agentkit._common.drivers import Driver
from agentkit.errors import ConcurrencyLimitError


class Slots:
    """A first-come, first-served semaphore. A waiting coroutine holds no thread."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._free_all()
        # The threads that held slots, or waited for them, are not in a child.
        forks.in_child(self._free_all)

    def _free_all(self) -> None:
        self._free = self._size
        self._lock = threading.Lock()
        self._waiting: deque[Future[None]] = deque()

    async def acquire(self, driver: Driver, seconds: float | None) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            turn: Future[None] = Future()
            self._waiting.append(turn)
        try:
            await driver.either(Future.result, _awaited, turn, seconds)
        except BaseException as error:
            self._leave(turn)
            if isinstance(error, TimeoutError):
                raise ConcurrencyLimitError(
                    f"All {self._size} slots stayed busy for {seconds} s, so the call was not made."
                ) from None
            raise

    def release(self) -> None:
        with self._lock:
            if not self._waiting:
                # A call that forked gives back a slot that its child never counted.
                self._free = min(self._free + 1, self._size)
                return
            turn = self._waiting.popleft()
        # A waiter that has given up passes the slot on, in _leave.
        if turn.set_running_or_notify_cancel():
            turn.set_result(None)

    def _leave(self, turn: Future[None]) -> None:
        with self._lock:
            if turn in self._waiting:
                self._waiting.remove(turn)
                return
        self.release()


async def _awaited(turn: Future[None], seconds: float | None, /) -> None:
    await asyncio.wait_for(asyncio.wrap_future(turn), seconds)
