"""The one place where fallback, retry, concurrency limit, breaker and timeout are composed."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from agentkit._common.drivers import Driver
from agentkit._common.settings import check_amount, check_count, check_predicate
from agentkit.errors import CallTimeoutError, ConfigurationError

from ._breaker import CircuitBreaker
from ._refusals import NOT_MADE, with_causes
from ._slots import Slots
from ._transient import wait_after


class _CalledOffError(GraphBubbleUp):
    """Ends the attempts, whatever `retry_on` says."""


@dataclass(frozen=True)
class Call:
    """A function with its arguments."""

    fn: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __call__(self) -> Any:
        return self.fn(*self.args, **self.kwargs)


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The settings of one `resilient` wrapper. Its sync and async sides share them.

    Attributes:
        is_exempt: Asked during a call. If it holds, the call is neither timed out nor repeated.
        may_retry: Asked just before each repeat.
    """

    name: str
    breaker: CircuitBreaker | None
    attempts: int
    timeout: float | None
    fallback: Any
    slots: Slots | None
    retry_on: Callable[[Exception], bool]
    max_wait: float
    sleep: Callable[[float], Any] | None
    shape_fallback: Callable[[Any], Any] = lambda result: result
    is_exempt: Callable[[], bool] = lambda: False
    may_retry: Callable[[], bool] = lambda: True

    def __post_init__(self) -> None:
        check_count("attempts", self.attempts)
        check_amount("max_wait", self.max_wait, allow_zero=True)
        if self.timeout is not None:
            check_amount("timeout", self.timeout)
        if not isinstance(self.breaker, CircuitBreaker | None):
            raise ConfigurationError(f"breaker must be a CircuitBreaker, not {self.breaker!r}.")
        check_predicate("retry_on", self.retry_on)

    async def run(self, driver: Driver, call: Call) -> Any:
        try:
            return await self._retry(driver, call)
        except Exception as error:
            if self.fallback is ... or not (isinstance(error, NOT_MADE) or self.passes(error)):
                raise
            result = self.fallback
            if callable(result):
                result = await driver.call(_bind_fallback(result, call, error))
            return self.shape_fallback(result)

    def passes(self, error: BaseException) -> bool:
        if isinstance(error, GraphBubbleUp) or not isinstance(error, Exception):
            return False
        return self.retry_on(error) and not self.is_exempt()

    def _counts(self, error: Exception) -> bool:
        return any(map(self.passes, with_causes(error)))

    async def _retry(self, driver: Driver, call: Callable[[], Any]) -> Any:
        failures: list[Exception] = []

        async def attempt() -> Any:
            if failures and not await driver.call(self.may_retry):
                raise _CalledOffError
            try:
                return await self._attempt(driver, call)
            except Exception as error:
                if not isinstance(error, NOT_MADE):
                    failures.append(error)
                raise

        def give_up(state: RetryCallState) -> bool:
            return (
                state.attempt_number >= self.attempts
                or state.upcoming_sleep > self.max_wait
                or (self.breaker is not None and self.breaker.state == "open")
            )

        async def sleep(seconds: float) -> None:
            await (driver.call(self.sleep, float(seconds)) if self.sleep else driver.sleep(seconds))

        retrying = AsyncRetrying(
            retry=retry_if_exception(lambda e: not isinstance(e, NOT_MADE) and self.passes(e)),
            wait=lambda state: wait_after(failures[-1], state.attempt_number, self.max_wait),
            stop=give_up,
            sleep=sleep,
            reraise=True,
        )
        try:
            return await retrying(attempt)
        except (*NOT_MADE, _CalledOffError):
            if not failures:
                raise
        # A refusal says that no call was made, and one was.
        raise failures[-1]

    async def _attempt(self, driver: Driver, call: Callable[[], Any]) -> Any:
        with ExitStack() as slot:
            if self.slots:
                if self.breaker:
                    self.breaker.check()
                await self.slots.acquire(driver, self.timeout)
                slot.callback(self.slots.release)
            with ExitStack() as guard:
                if self.breaker:
                    guard.enter_context(self.breaker.guard(failure=self._counts))
                return await driver.either(self._call, self._acall, call, slot)

    def _call(self, call: Callable[[], Any], slot: ExitStack) -> Any:
        if self.timeout is None:
            return call()
        outcome: Future[Any] = Future()
        # The thread takes the slot along, since it may outlive this wait.
        held = slot.pop_all()

        def work() -> None:
            try:
                with held:
                    result = call()
            except BaseException as error:
                outcome.set_exception(error)
            else:
                outcome.set_result(result)

        # Not an executor: Python joins an executor's threads at exit.
        name = f"agentkit-{self.name}"
        threading.Thread(target=copy_context().run, args=(work,), name=name, daemon=True).start()
        if not wait([outcome], self.timeout).done and not self.is_exempt():
            raise self._timed_out()
        return outcome.result()

    async def _acall(self, call: Callable[[], Any], slot: ExitStack) -> Any:
        if self.timeout is None:
            return await call()
        loop = asyncio.get_running_loop()

        def expire() -> None:
            if not self.is_exempt():
                deadline.reschedule(loop.time())

        timer = loop.call_later(self.timeout, expire)
        try:
            async with asyncio.timeout(None) as deadline:
                return await call()
        except TimeoutError:
            if deadline.expired():
                raise self._timed_out() from None
            raise
        finally:
            timer.cancel()

    def _timed_out(self) -> CallTimeoutError:
        return CallTimeoutError(
            f"{self.name} did not return within {self.timeout} s. It may still take effect."
        )


def _bind_fallback(fallback: Callable[..., Any], call: Call, error: Exception) -> Callable[[], Any]:
    if isinstance(fallback, type):
        return fallback
    parameters = inspect.signature(fallback).parameters
    args = list(call.args) if parameters.keys() - {"error"} else []
    # A tool's body also gets injected arguments, which its fallback need not declare.
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    kwargs = {name: value for name, value in call.kwargs.items() if takes_all or name in parameters}
    if "error" in parameters:
        place = list(parameters).index("error")
        if place < len(args) and parameters["error"].kind is not inspect.Parameter.KEYWORD_ONLY:
            args.insert(place, error)
        else:
            kwargs["error"] = error
    return partial(fallback, *args, **kwargs)
