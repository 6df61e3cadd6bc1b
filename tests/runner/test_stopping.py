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
from langgraph.graph import START
from langgraph.runtime import RunControl
from langgraph.types import interrupt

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


def ask(state):
    return {"log": [interrupt("Go on?")]}


def beside_a_pause(*nodes):
    return chain(*nodes).add_node("beside", ask).add_edge(START, "beside")


def test_a_subgraph_that_is_stopped_beside_a_pause_is_recovered(make_runner, saver):
    control = RunControl()

    def stop(state):
        control.request_drain()

    def work(state):
        return chain(stop, third).compile().invoke(state)

    runner = make_runner(beside_a_pause(work).compile(saver))

    assert runner.start({}, thread_id="t", control=control).status == "stalled"
    run = runner.recover("t")
    assert (run.status, run.values["log"]) == ("waiting", ["third"])


def test_a_subgraph_that_is_stopped_before_it_asks_again_keeps_its_request(make_runner, saver):
    controls = []

    def work(state):
        for control in controls:
            control.request_drain()
        return chain(ask).compile().invoke(state)

    builder = beside_a_pause(work).add_node("answered", lambda _: {"log": [interrupt("Now?")]})
    runner = make_runner(builder.add_edge(START, "answered").compile(saver))
    [now] = [request for request in runner.start({}).pending if request.value == "Now?"]
    others = [request for request in runner.inbox() if request != now]

    controls.append(RunControl())
    runner.resume(now.id, "yes", control=controls[0])

    assert runner.inbox() == others
