"""Write logic once, as a coroutine, and run it from sync or async code.

The logic does all its waiting through a `Driver`. The blocking driver never suspends, so
`run_blocking` can finish such a coroutine without an event loop.
"""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, Protocol, TypeVar

from typing_extensions import ParamSpec

T = TypeVar("T")
P = ParamSpec("P")

_tasks: set["asyncio.Task[Any]"] = set()


class Driver(Protocol):
    """How a piece of logic waits."""

    async def call(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call a function that may block, or a coroutine function."""

    async def either(
        self,
        fn: Callable[P, T],
        afn: Callable[P, Awaitable[T]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Call the fitting one of a pair, such as `invoke` and `ainvoke`."""

    async def sleep(self, seconds: float) -> None: ...

    async def shield(self, work: Coroutine[Any, Any, T]) -> T:
        """Let the work go on to its end, even if the caller is cancelled."""


class _Blocking:
    async def call(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = fn(*args, **kwargs)
        if not inspect.iscoroutine(result):
            return result
        # This thread may already run a loop, as in Jupyter.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(copy_context().run, asyncio.run, result).result()

    async def either(
        self,
        fn: Callable[P, T],
        afn: Callable[P, Awaitable[T]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        return fn(*args, **kwargs)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def shield(self, work: Coroutine[Any, Any, T]) -> T:
        return await work


class _Awaiting:
    async def call(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if inspect.iscoroutinefunction(fn):
            return await fn(*args, **kwargs)
        result = await asyncio.to_thread(fn, *args, **kwargs)
        return await result if inspect.iscoroutine(result) else result

    async def either(
        self,
        fn: Callable[P, T],
        afn: Callable[P, Awaitable[T]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        return await afn(*args, **kwargs)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def shield(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.shield(detached(work))


def detached(work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
    """A task that may outlive its caller. The loop itself holds tasks weakly."""
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_forget)
    return task


def _forget(task: "asyncio.Task[Any]") -> None:
    _tasks.discard(task)
    if not task.cancelled():
        task.exception()  # marks it as seen, should the caller be gone


BLOCKING: Driver = _Blocking()
AWAITING: Driver = _Awaiting()


def run_blocking(logic: Coroutine[Any, Any, T]) -> T:
    """Finish a coroutine that waits only through `BLOCKING`."""
    try:
        logic.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    logic.close()
    raise RuntimeError("Blocking logic awaited something other than its driver.")
