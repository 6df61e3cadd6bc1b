import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import pytest

from agentkit import CallTimeoutError, CircuitBreaker, ConcurrencyLimitError, resilient


def test_a_sync_call_that_times_out_runs_on_as_a_daemon_and_keeps_its_slot():
    release, threads = threading.Event(), []

    def slow():
        threads.append(threading.current_thread())
        return release.wait(30)

    breaker = CircuitBreaker(failure_threshold=2)
    call = resilient(slow, timeout=0.3, attempts=1, max_concurrency=1, breaker=breaker)
    with pytest.raises(CallTimeoutError, match=r"slow .* may still take effect"):
        call()
    with pytest.raises(ConcurrencyLimitError):
        call()
    [abandoned] = threads
    assert abandoned.daemon
    assert breaker.state == "closed"
    release.set()
    abandoned.join()
    assert call() is True


def test_a_timed_call_sees_the_callers_context():
    user = ContextVar("user")
    user.set("ana")
    assert resilient(user.get, timeout=30)() == "ana"


@pytest.mark.anyio
async def test_a_coroutine_that_times_out_is_cancelled_retried_and_counted():
    ended = []

    async def slow():
        try:
            await asyncio.sleep(60)
        finally:
            ended.append("cancelled")

    breaker = CircuitBreaker(failure_threshold=3)
    with pytest.raises(CallTimeoutError):
        await resilient(slow, timeout=0.01, max_wait=0, breaker=breaker)()
    assert (ended, breaker.state) == (["cancelled"] * 3, "open")


@pytest.mark.anyio
async def test_a_calls_own_timeout_error_is_kept():
    def own():
        raise TimeoutError("my own")

    async def aown():
        own()

    with pytest.raises(TimeoutError, match="my own"):
        resilient(own, timeout=30, attempts=1)()
    with pytest.raises(TimeoutError, match="my own"):
        await resilient(aown, timeout=30, attempts=1)()


@pytest.mark.parametrize("mode", ["threads", "event loops"])
def test_the_concurrency_limit_is_reached_and_never_passed(mode):
    inside, seen, together = [], [], threading.Barrier(3, timeout=30)

    def work():
        inside.append(None)
        together.wait()
        time.sleep(0.01)
        seen.append(len(inside))
        inside.pop()

    async def awork():
        work()

    call = resilient(work if mode == "threads" else awork, max_concurrency=3)
    run = call if mode == "threads" else lambda: asyncio.run(call())
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda _: run(), range(12)))
    assert (len(seen), max(seen)) == (12, 3)


@pytest.mark.anyio
@pytest.mark.parametrize("turns", range(4))
async def test_waiters_go_in_order_and_a_cancelled_one_loses_no_slot(turns):
    release, order = asyncio.Event(), []

    async def work(name):
        await release.wait()
        order.append(name)

    call = resilient(work, max_concurrency=1, timeout=30)
    tasks = [asyncio.create_task(call(name)) for name in "abcd"]
    await asyncio.sleep(0)
    release.set()
    for _ in range(turns):  # The cancellation lands before, while and after the slot is passed on.
        await asyncio.sleep(0)
    tasks[1].cancel()
    await asyncio.wait(tasks)
    await call("e")
    assert "".join(order).replace("b", "") == "acde"


def test_no_slot_is_held_between_attempts():
    def work(fails):
        if fails:
            raise ConnectionError
        return "served"

    between = []
    call = resilient(
        work,
        max_concurrency=1,
        timeout=30,
        fallback=None,
        sleep=lambda seconds: between.append(call(fails=False)),
    )
    call(fails=True)
    assert between == ["served"] * 2
