"""A caller goes away in mid-run."""

import asyncio
import gc
import socket
import threading
import time

import httpx
import pytest
import uvicorn
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from langgraph.runtime import RunControl

from agentkit import Runner
from tests.support.graphs import chain, logged
from tests.support.servers import wait_until


def first(state):
    return {"log": ["first"]}


def second(state):
    time.sleep(0.05)
    return {"log": ["second"]}


def third(state):
    return {"log": ["third"]}


STEPS = chain(first, second, third)
ALL = ["first", "second", "third"]


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def test_a_stream_that_is_collected_inside_the_store_blocks_nobody(saver, no_collector):
    is_armed = False

    def clock():
        if is_armed:
            gc.collect(0)  # as any allocation may do
        return time.time()

    runner = Runner(STEPS.compile(saver), clock=clock)
    cycle = [runner.stream({}, thread_id="dropped")]
    next(cycle[0])
    cycle.append(cycle)
    del cycle
    is_armed = True

    assert logged(runner.start({})) == ALL
    assert logged(runner.recover("dropped")) == ALL


def test_a_reader_that_stays_away_does_not_keep_the_thread_or_lose_events(saver):
    runner = Runner(STEPS.compile(saver), lease_seconds=1)
    events = runner.stream({}, thread_id="t")
    next(events)

    wait_until(lambda: runner.get("t").status == "done")

    *updates, last = events
    assert ([name for event in updates for name in event["data"]], last["type"]) == (ALL[1:], "run")


def test_a_web_server_serves_on_after_its_clients_hang_up(saver):
    runner, app = Runner(STEPS.compile(saver), lease_seconds=1), FastAPI()

    @app.get("/{thread_id}")
    def chat(thread_id: str):
        events = runner.stream({}, thread_id=thread_id)
        return StreamingResponse(f"{event['type']}\n" for event in events)

    server = uvicorn.Server(uvicorn.Config(app, log_level="error", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        (serving := threading.Thread(target=server.run, args=[[listener]])).start()
        try:
            for number in range(20):
                with httpx.stream("GET", f"{url}/{number}", timeout=30, verify=False) as reply:
                    next(reply.iter_lines())
            assert httpx.get(f"{url}/patient", timeout=30).text.split()[-1] == "run"
            assert [logged(runner.recover(str(number))) for number in range(20)] == [ALL] * 20
        finally:
            server.should_exit = True
            serving.join()


def test_closing_a_stream_leaves_a_shared_control_alone(memory):
    runner, shared = Runner(STEPS.compile(memory)), RunControl()
    events = runner.stream({}, thread_id="t", control=shared)
    next(events)
    events.close()
    assert (runner.get("t").status, runner.start({}, control=shared).status) == ("stalled", "done")


@pytest.mark.anyio
async def test_cancelling_a_call_stops_no_other_that_shares_its_control(memory):
    have_begun, may_end = asyncio.Barrier(3), asyncio.Event()

    async def linger(state):
        await have_begun.wait()
        await may_end.wait()

    runner, shared = Runner(chain(linger, third).compile(memory)), RunControl()
    leaver, stayer = (
        asyncio.create_task(runner.astart({}, thread_id=name, control=shared))
        for name in ("leaver", "stayer")
    )
    await have_begun.wait()
    leaver.cancel()
    await asyncio.sleep(0.01)
    may_end.set()
    await asyncio.wait([leaver, stayer])

    assert (runner.get("leaver").status, stayer.result().status) == ("stalled", "done")
    assert not shared.drain_requested
