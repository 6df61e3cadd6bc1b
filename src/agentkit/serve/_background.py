"""Work that outlives the request that began it."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakSet

from agentkit._common.drivers import detached
from agentkit.runner import ServerControl

T = TypeVar("T")

_threads_of_loop: WeakKeyDictionary[asyncio.AbstractEventLoop, int] = WeakKeyDictionary()
_all: WeakSet["Background"] = WeakSet()


class Background:
    """Tasks on the app's own loop, since a graph's async clients may be tied to that.

    Attributes:
        control: Drains every run.
    """

    def __init__(self, graph: str, threads: int) -> None:
        self.graph, self.control = graph, ServerControl()
        self._threads = threads
        self._tasks: set[asyncio.Task[Any]] = set()
        _all.add(self)

    def begin(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        loop = asyncio.get_running_loop()
        # Sync nodes run in the loop's default pool, which a handful of slow calls would fill.
        if _threads_of_loop.get(loop, 0) < self._threads:
            _threads_of_loop[loop] = self._threads
            loop.set_default_executor(ThreadPoolExecutor(self._threads, "agentkit"))
        self._tasks.add(task := detached(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def finish(self, work: Coroutine[Any, Any, T]) -> T:
        """Wait for the work, which goes on if the request is cancelled."""
        return await asyncio.shield(self.begin(work))

    @asynccontextmanager
    async def lifespan(self, app: object) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await self.drain()

    async def drain(self) -> None:
        """Stop this loop's runs at their next step, and wait for that."""
        loop = asyncio.get_running_loop()
        while tasks := [task for task in [*self._tasks] if task.get_loop() is loop]:
            self.control.request_drain("the server is stopping")
            await asyncio.wait(tasks)
            self.control = ServerControl()  # An app may be started again, as in tests.


async def drain_runs_of(graphs: list[str]) -> None:
    """For routes in a mounted app, whose own lifespan never runs."""
    await asyncio.gather(*(each.drain() for each in [*_all] if each.graph in graphs))
