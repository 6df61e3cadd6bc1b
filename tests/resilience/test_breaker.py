import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice
from types import SimpleNamespace

import pytest
import requests
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from agentkit import CircuitBreaker, CircuitOpenError, ConfigurationError, resilient
from tests.support.providers import Reply


@pytest.fixture
def clock():
    return SimpleNamespace(now=0)


@pytest.fixture
def breaker(clock):
    return CircuitBreaker(failure_threshold=2, name="shop", clock=lambda: clock.now)


def down():
    raise ConnectionError("down")


def fail(breaker, times=2):
    resilient(down, breaker=breaker, attempts=times, max_wait=0, fallback=None)()


def test_it_opens_refuses_probes_and_closes(breaker, clock):
    call = resilient(lambda: "ok", breaker=breaker)
    fail(breaker)
    clock.now = 10
    with pytest.raises(CircuitOpenError, match="shop") as refusal:
        call()
    assert refusal.value.retry_after == 20
    clock.now = 30
    assert breaker.state == "half_open"
    fail(breaker, 1)
    assert breaker.state == "open"
    clock.now = 60
    assert (call(), breaker.state) == ("ok", "closed")
    fail(breaker, 1)
    assert breaker.state == "closed"


def test_the_call_that_opens_it_stops_retrying_and_raises_its_own_error(breaker):
    waits = []
    with pytest.raises(ConnectionError):
        resilient(down, breaker=breaker, attempts=9, sleep=waits.append)()
    assert len(waits) == 1


def test_a_call_that_was_made_is_never_reported_as_refused(breaker):
    with pytest.raises(ConnectionError):
        resilient(down, breaker=breaker, sleep=lambda seconds: fail(breaker))()
    assert breaker.state == "open"


def test_a_404_does_not_open_it_and_breaks_a_row_of_failures(breaker, server):
    get = resilient(lambda: requests.get(server.url).raise_for_status(), breaker=breaker)
    fail(breaker, 1)
    for _ in range(3):
        server.say(Reply(status=404))
        with pytest.raises(requests.HTTPError):
            get()
    fail(breaker, 1)
    assert breaker.state == "closed"


def test_one_of_50_threads_probes(breaker, clock):
    fail(breaker)
    clock.now = 30
    answer = threading.Event()
    call = resilient(lambda: answer.wait(30), breaker=breaker, fallback="refused")
    with ThreadPoolExecutor(50) as pool:
        ended = as_completed([pool.submit(call) for _ in range(50)])
        assert [each.result() for each in islice(ended, 49)] == ["refused"] * 49
        answer.set()
        assert next(ended).result() is True
    assert breaker.state == "closed"


@pytest.mark.anyio
async def test_async_failures_count_and_one_of_50_coroutines_probes(breaker, clock):
    async def adown():
        await asyncio.sleep(0)
        down()

    await resilient(adown, breaker=breaker, max_wait=0, fallback=None)()
    assert breaker.state == "open"
    clock.now = 30
    call = resilient(asyncio.sleep, breaker=breaker, fallback="refused")
    results = await asyncio.gather(*(call(0, "probe") for _ in range(50)))
    assert results == ["probe"] + ["refused"] * 49


def test_no_lock_is_held_during_a_call(breaker):
    together = threading.Barrier(8, timeout=30)
    call = resilient(together.wait, breaker=breaker)
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(lambda _: call(), range(8))) == list(range(8))


def test_a_lost_probe_frees_its_slot_and_its_late_report_is_ignored(breaker, clock):
    fail(breaker)
    clock.now = 30
    with breaker.guard():
        with pytest.raises(CircuitOpenError):
            breaker.check()
        clock.now = 60
        fail(breaker, 1)
        assert breaker.state == "open"
    assert breaker.state == "open"


@pytest.mark.anyio
async def test_a_cancelled_probe_frees_its_slot_at_once(breaker, clock):
    fail(breaker)
    clock.now = 30
    call = resilient(asyncio.sleep, breaker=breaker)
    probe = asyncio.create_task(call(60))
    await asyncio.sleep(0)
    probe.cancel()
    with pytest.raises(asyncio.CancelledError):
        await probe
    assert (breaker.state, await call(0, "ok"), breaker.state) == ("half_open", "ok", "closed")


@pytest.mark.parametrize("timeout", [None, 30])
def test_a_pause_passes_uncounted_whatever_retry_on_says(timeout):
    breaker, waits = CircuitBreaker(failure_threshold=1), []
    node = resilient(
        lambda state: {"answer": interrupt("Go?")},
        breaker=breaker,
        timeout=timeout,
        fallback={},
        retry_on=lambda error: True,
        sleep=waits.append,
    )
    graph = StateGraph(dict).add_node("ask", node).add_edge(START, "ask").compile(InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    assert graph.invoke({}, thread, version="v2").interrupts[0].value == "Go?"
    assert (breaker.state, waits) == ("closed", [])
    assert graph.invoke(Command(resume="yes"), thread) == {"answer": "yes"}


@pytest.mark.parametrize("name", ["failure_threshold", "reset_seconds"])
def test_a_bad_setting_is_named(name):
    with pytest.raises(ConfigurationError, match=name):
        CircuitBreaker(**{name: 0})
