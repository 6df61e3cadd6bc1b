"""Run a thread on, in this server or by a worker."""

import asyncio
import logging
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, Literal, NamedTuple

from fastapi.concurrency import contextmanager_in_threadpool
from typing_extensions import TypeVar

from agentkit._common.secrets import describe
from agentkit.errors import AgentKitError, InputError
from agentkit.runner import Chat, ChatTurn, Run, Runner, hosted, with_untold
from agentkit.serve._responses import status_of
from agentkit.serve._site import Visit
from agentkit.store import ASIDE

logger = logging.getLogger("agentkit")

_CANCEL_SECONDS = 5

_Result = TypeVar("_Result", default=Run)


class Place(NamedTuple):
    """Where a run's events begin. `after` is None if no run began, as after a first vote."""

    thread_id: str
    after: int | None


class Job(Generic[_Result]):
    """One call to a Runner, in the background.

    Args:
        opened: Gives the Runner.
        verb: The method of the Runner, and of `Workers`, to call with the arguments and options.
        is_recorded: Whether to record the thread's events from now on.
    """

    def __init__(
        self,
        visit: Visit,
        opened: AbstractContextManager[Runner],
        verb: Literal["start", "resume", "signal", "recover"],
        *arguments: Any,
        is_recorded: bool,
        **options: Any,
    ) -> None:
        self._visit, self._verb, self._is_recorded = visit, verb, is_recorded
        self._begun: asyncio.Future[Place] = asyncio.get_running_loop().create_future()
        self._task = visit.site.background.begin(self._run(opened, arguments, options))

    async def result(self) -> _Result:
        return await asyncio.shield(self._task)

    async def place(self: "Job[Run]") -> Place:
        """Wait until the input or the answer is saved. What refuses it is raised here."""
        either: list[asyncio.Future[Any]] = [self._begun, self._task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not self._begun.done():
            return Place(self._task.result().thread_id, None)
        self._task.add_done_callback(self._log_failure)
        return self._begun.result()

    async def _run(
        self, opened: AbstractContextManager[Runner], arguments: Any, options: dict[str, Any]
    ) -> _Result:
        options["control"] = self._visit.site.background.control
        async with contextmanager_in_threadpool(opened) as found:
            runner = hosted(found, self._visit.scope, self._on_begin if self._is_recorded else None)
            try:
                run: _Result = await self._call(runner, *arguments, **options)
            except Exception as error:
                if self._came_after_saving(error) and status_of(error) < 500:
                    # It is a node's. To the caller, a 4xx would say that nothing was done.
                    raise AgentKitError(describe(error)) from error
                raise
            return run

    async def _call(self, runner: Runner, *arguments: Any, **options: Any) -> Any:
        if workers := self._visit.site.workers_for(runner):
            hand_over = getattr(workers, self._verb)
            return await asyncio.to_thread(hand_over, runner, *arguments, **options)
        return await getattr(runner, f"a{self._verb}")(*arguments, **options)

    def _came_after_saving(self, error: Exception) -> bool:
        if self._verb == "signal":
            return hasattr(error, "__notes__")  # The Runner notes that the event was saved.
        return self._verb == "start" and self._begun.done()

    def _on_begin(self, thread_id: str, after: int) -> None:
        self._begun.get_loop().call_soon_threadsafe(self._begin_at, Place(thread_id, after))

    def _begin_at(self, place: Place) -> None:
        if not self._begun.done():  # A chat's message may begin a run on each of its two threads.
            self._begun.set_result(place)

    def _log_failure(self, task: "asyncio.Task[Run]") -> None:
        if not task.cancelled() and (error := task.exception()):
            logger.error("Thread %r failed: %s", self._begun.result().thread_id, describe(error))


class _ChatJob(Job[ChatTurn]):
    """A start through a `Chat`, which needs the graph's reply and so runs in this server."""

    async def _call(self, runner: Runner, *arguments: Any, **options: Any) -> Any:
        thread_id, text, input = arguments
        return await Chat(runner, to_input=lambda *_: input).asend(thread_id, text, **options)


def _admit_input(visit: Visit, thread_id: str) -> None:
    if thread_id.endswith(ASIDE):  # Whoever began it would be told another's conversation.
        raise InputError(f"A thread id cannot end in {ASIDE}.")
    visit.site.guards.count_message(*visit.scope, thread_id)


def start(visit: Visit, thread_id: str, input: Any, **options: Any) -> Job:
    _admit_input(visit, thread_id)
    options |= {"thread_id": thread_id, "by": visit.caller.name}
    return Job(visit, nullcontext(visit.runner), "start", input, is_recorded=True, **options)


async def send(
    visit: Visit, thread_id: str, text: str, input: Any, withdraw: str | None, **options: Any
) -> ChatTurn:
    """With workers it is only saved, so there is no reply yet, and none while the thread waits."""
    if visit.site.workers_for(visit.site.runner):
        job = start(visit, thread_id, input, supersede=withdraw or False, **options)
        return ChatTurn(reply="", run=await job.result())
    _admit_input(visit, thread_id)
    options |= {"by": visit.caller.name, "withdraw": withdraw, "is_recorded": True}
    opened = nullcontext(visit.runner)
    return await _ChatJob(visit, opened, "start", thread_id, text, input, **options).result()


def answer(visit: Visit, request_id: str, answer: Any, *, is_recorded: bool) -> Job:
    visit.check_reviewer()
    opened = visit.runner_for(request_id)
    who = {"by": visit.caller.name, "roles": visit.caller.roles}
    return Job(visit, opened, "resume", request_id, answer, is_recorded=is_recorded, **who)


def signal(
    visit: Visit, thread_id: str, event: str, payload: Any, key: str | None
) -> Job[Run | None]:
    opened, options = visit.runner_for(thread_id), {"by": visit.caller.name, "idempotency_key": key}
    return Job(visit, opened, "signal", thread_id, event, payload, is_recorded=False, **options)


def recover(visit: Visit, thread_id: str) -> Job:
    return Job(visit, visit.runner_for(thread_id), "recover", thread_id, is_recorded=False)


async def cancel(visit: Visit, thread_id: str) -> Run:
    async with contextmanager_in_threadpool(visit.runner_for(thread_id)) as runner:
        return await runner.acancel(thread_id, by=visit.caller.name, wait=_CANCEL_SECONDS)


async def standing(visit: Visit, thread_id: str) -> Run:
    async with contextmanager_in_threadpool(visit.runner_for(thread_id)) as runner:
        return await runner.aget(thread_id)


async def as_heard(visit: Visit, run: Run) -> Run:
    """Without what was kept for a person, the last message would pass for a reply to that."""
    ledger = visit.site.ledger
    return await ledger.offload(with_untold, ledger, run)
