"""Give a thread its input or an answer, and run it on, in this server or by a worker."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from fastapi.concurrency import contextmanager_in_threadpool

from agentkit._common.secrets import describe
from agentkit.runner import Run, Runner, hosted
from agentkit.serve._site import Visit

logger = logging.getLogger("agentkit")

_CANCEL_SECONDS = 5


class Place(NamedTuple):
    """Where a run's events begin. `after` is None if no run began, as after a first vote."""

    thread_id: str
    after: int | None


class Job:
    """One call to a Runner, in the background.

    Args:
        any_id: The id of the thread, or of its request.
        command: Makes the call on the Runner that it is given.
        is_recorded: Whether to record the thread's events from now on.
    """

    def __init__(
        self,
        visit: Visit,
        any_id: str,
        command: Callable[[Runner], Awaitable[Run]],
        *,
        is_recorded: bool,
    ) -> None:
        self._visit, self._any_id = visit, any_id
        loop = asyncio.get_running_loop()
        self._begun: asyncio.Future[int] = loop.create_future()

        def on_begin(after: int) -> None:
            loop.call_soon_threadsafe(self._begun.set_result, after)

        self._task = visit.site.background.begin(
            self._run(command, on_begin if is_recorded else None)
        )

    async def result(self) -> Run:
        return await asyncio.shield(self._task)

    async def place(self) -> Place:
        """Wait until the input or the answer is saved. What refuses it is raised here."""
        either: list[asyncio.Future[Any]] = [self._begun, self._task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not self._begun.done():
            return Place(self._task.result().thread_id, None)
        self._task.add_done_callback(self._log_failure)
        site = self._visit.site
        thread = await site.ledger.offload(site.catalog.thread_of, self._any_id)
        return Place(thread.id if thread else self._any_id, self._begun.result())

    async def _run(
        self, command: Callable[[Runner], Awaitable[Run]], on_begin: Callable[[int], object] | None
    ) -> Run:
        visit = self._visit
        async with contextmanager_in_threadpool(visit.runner_for(self._any_id)) as runner:
            run = await command(hosted(runner, visit.scope, on_begin))
            if run.status == "stalled" and visit.site.background.control.drain_requested:
                run = await runner.arecover(run.thread_id, defer=True)  # for the next sweep
            return run

    def _log_failure(self, task: "asyncio.Task[Run]") -> None:
        if not task.cancelled() and (error := task.exception()):
            logger.error("The run for %r failed: %s", self._any_id, describe(error))


def start(visit: Visit, thread_id: str, input: Any, **options: Any) -> Job:
    site = visit.site
    options |= {"thread_id": thread_id, "by": visit.caller.name, "control": site.background.control}

    async def command(runner: Runner) -> Run:
        if workers := site.workers_for(runner):
            return await asyncio.to_thread(workers.start, runner, input, **options)
        return await runner.astart(input, **options)

    site.guards.count_message(visit.scope.tenant, thread_id)
    return Job(visit, thread_id, command, is_recorded=True)


def answer(visit: Visit, request_id: str, answer: Any, *, is_recorded: bool) -> Job:
    site, caller = visit.site, visit.caller
    options: dict[str, Any] = {"by": caller.name, "roles": caller.roles}
    options["control"] = site.background.control

    async def command(runner: Runner) -> Run:
        if workers := site.workers_for(runner):
            return await asyncio.to_thread(workers.resume, runner, request_id, answer, **options)
        return await runner.aresume(request_id, answer, **options)

    visit.check_reviewer()
    return Job(visit, request_id, command, is_recorded=is_recorded)


async def cancel(visit: Visit, thread_id: str) -> Run:
    async with contextmanager_in_threadpool(visit.runner_for(thread_id)) as runner:
        return await runner.acancel(thread_id, by=visit.caller.name, wait=_CANCEL_SECONDS)


async def standing(visit: Visit, thread_id: str) -> Run:
    async with contextmanager_in_threadpool(visit.runner_for(thread_id)) as runner:
        return await runner.aget(thread_id)
