"""Carry out a job's steps, blocking or on an event loop."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, NamedTuple

import langsmith
from langgraph.runtime import RunControl

from agentkit._common.drivers import AWAITING, BLOCKING, run_blocking
from agentkit.runner._job import Job
from agentkit.runner._signals import draining_on_signal
from agentkit.runner._steps import Call, Pass, Sleep, Step, Steps, T

Event = dict[str, Any]

# The loop holds tasks weakly, and one that is draining may outlive its caller.
_tasks: set[asyncio.Task[Any]] = set()


class _Finished(NamedTuple):
    result: Any


def _next(steps: Steps[Any], error: BaseException | None) -> Step | _Finished:
    try:
        return steps.throw(error) if error else next(steps)
    except StopIteration as stop:
        return _Finished(stop.value)


def _arguments(job: Job, step: Pass) -> dict[str, Any]:
    control = job.control
    if step.only_save:
        (control := RunControl()).request_drain("deferred")
    return {
        "input": step.input,
        "config": step.config,
        "context": job.context,
        "control": control,
        "stream_mode": job.stream_mode,
        "subgraphs": job.subgraphs,
        "durability": "sync",
        "version": "v2",
    }


def _tracing(step: Pass) -> AbstractContextManager[None]:
    """A pass that only saves its input ends by draining, which a trace would show as an error."""
    return langsmith.tracing_context(enabled=False) if step.only_save else nullcontext()


def _drive(job: Job, steps: Steps[T]) -> Generator[Event, None, T]:
    error: BaseException | None = None
    with draining_on_signal(job.control):
        while True:
            step, error = _next(steps, error), None
            try:
                match step:
                    case _Finished(result):
                        return result  # type: ignore[no-any-return]
                    case Sleep(seconds):
                        time.sleep(seconds)
                    case Call(fn):
                        run_blocking(BLOCKING.call(fn))
                    case Pass():
                        with _tracing(step):
                            yield from job.desk.graph.stream(**_arguments(job, step))
            except BaseException as raised:
                error = raised


async def _adrive(job: Job, steps: Steps[T], emit: Callable[[Event], None]) -> T:
    error: BaseException | None = None
    with draining_on_signal(job.control):
        while True:
            step, error = await job.desk.store.offload(_next, steps, error), None
            try:
                match step:
                    case _Finished(result):
                        return result  # type: ignore[no-any-return]
                    case Sleep(seconds):
                        await asyncio.sleep(seconds)
                    case Call(fn):
                        await AWAITING.call(fn)
                    case Pass():
                        with _tracing(step):
                            async for event in job.desk.graph.astream(**_arguments(job, step)):
                                emit(event)
            except BaseException as raised:
                error = raised


def _with_result(events: Generator[Event, None, Any]) -> Iterator[Event]:
    yield _last_event((yield from events))


def _last_event(result: Any) -> Event:
    return {"type": "run", "ns": (), "data": result}


def stream(job: Job, steps: Steps[Any]) -> Generator[Event, None, None]:
    events = _with_result(_drive(job, steps))
    try:
        # Not `yield from`, which would close the graph's stream in mid-step.
        for event in events:  # noqa: UP028
            yield event
    except GeneratorExit:
        job.control.request_drain("the stream was closed")
        with suppress(Exception):  # the thread reads as failed, and nobody is left to tell
            for _ in events:
                pass
        raise


def run(job: Job, steps: Steps[T]) -> T:
    *_, last = stream(job, steps)
    result: T = last["data"]
    return result


async def astream(job: Job, steps: Steps[Any]) -> AsyncGenerator[Event, None]:
    """The job runs in a task of its own, so that cancelling the caller only asks it to drain."""
    events: asyncio.Queue[Event | None] = asyncio.Queue()
    task = asyncio.create_task(_adrive(job, steps, events.put_nowait))
    _tasks.add(task)

    def on_done(_: object) -> None:
        _tasks.discard(task)
        events.put_nowait(None)
        if not task.cancelled():
            task.exception()  # marks it as seen, should the caller be gone

    task.add_done_callback(on_done)
    try:
        while (event := await events.get()) is not None:
            yield event
    finally:
        if not task.done():
            job.control.request_drain("the call was cancelled")
            await asyncio.wait([task])
    yield _last_event(task.result())


async def arun(job: Job, steps: Steps[T]) -> T:
    events = [event async for event in astream(job, steps)]
    result: T = events[-1]["data"]
    return result
