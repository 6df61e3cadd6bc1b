"""What sleeping threads and kept events cost the others, and sweepers that race for timers."""

import multiprocessing
import os
import time
from collections import Counter
from datetime import timedelta
from functools import partial
from pathlib import Path
from uuid import uuid4

from langgraph.graph import END, START, StateGraph

from agentkit import (
    ApprovalPolicy,
    ApprovalState,
    Monitor,
    Runner,
    make_approval,
    make_wait,
    open_checkpointer,
)
from benchmarks.speed.copies import at_two_sizes, multiply
from benchmarks.speed.timing import Row, at_most, interleaved
from tests.support.servers import running_postgres

DAY = timedelta(days=1).total_seconds()
SWEEPERS, DUE = 4, 200


class State(ApprovalState, total=False):
    order: str
    asks: bool


def sleepers():
    yield from _beside("sleeping threads", _put_to_sleep)


def untaken_events():
    yield from _beside("untaken events", _send_events)


def _put_to_sleep(runner, url, size):
    runner.start({"order": "t"}, thread_id="t")
    multiply(url, size, "agentkit_threads", "agentkit_requests")
    assert _health(runner).graphs[runner.graph.name].waits[0].count == size


def _send_events(runner, url, size):
    runner.signal("t", "packed", {"parcels": 1}, idempotency_key="scan")
    multiply(url, size, "agentkit_signals")


def _health(runner):
    return Monitor(runner.graph.checkpointer).health()


def _sleep_and_wake(runner):
    thread_id = runner.start({"order": "new"}).thread_id
    assert runner.signal(thread_id, "packed", idempotency_key="scan").status == "done"


# Those that add rows go last.
_CALLS = {
    "An idle `sweep()`": (300, Runner.sweep),
    "`inbox()`": (300, Runner.inbox),
    "`stalled()`": (300, Runner.stalled),
    "`Monitor.health()`": (20, _health),
    "A `signal` that is kept": (100, lambda runner: runner.signal(str(uuid4()), "packed")),
    "A `start`, and the `signal` that ends its wait": (100, _sleep_and_wake),
}


def _beside(what, fill):
    def filled(saver, url, size):
        fill(runner := _runner(saver), url, size)
        return runner

    for store, runners in at_two_sizes((100_000, 1000), filled):
        for shown, (rounds, call) in _CALLS.items():
            seconds = interleaved(rounds, *(partial(call, runner) for runner in runners))
            yield at_most(f"{shown}, 100,000 {what}, {store}; 1,000", *seconds, 1.2)


def _runner(saver, log=os.devnull, **options):
    """A thread waits a day for an event, or asks a person, who is reminded after a day."""

    def note(what, order):
        with Path(log).open("a") as file:
            file.write(f"{what} {order} {os.getpid()}\n")

    def propose(state):
        return {"name": "refund", "args": {"order": state["order"]}}

    builder = StateGraph(State)
    builder.add_conditional_edges(START, lambda state: "ask" if state.get("asks") else "wait")
    builder.add_node("wait", make_wait("packed", timeout=DAY, on_event=END, on_timeout="late"))
    # An ordinary node, so that no action's record hides a second firing.
    builder.add_node("late", lambda state: note("timeout", state["order"]))
    policy = ApprovalPolicy(remind_after=DAY)
    builder.add_node("ask", make_approval(propose, on_approve=END, policy=policy))
    return Runner(
        builder.compile(saver),
        on_request=lambda pending: note(pending.notice, pending.thread_id),
        **options,
    )


def sweepers():
    with running_postgres() as server, server.database() as postgres:
        for store, url in {"SQLite": "due.db", "Postgres": postgres}.items():
            lines = _race(url, Path(f"{store}.log"))
            for what in ("timeout", "reminder"):
                fired = Counter(order for kind, order, _ in lines if kind == what)
                shares = Counter(process for kind, _, process in lines if kind == what)
                yield Row(
                    f"Firings of {DUE} {what}s by {SWEEPERS} sweepers, {store}; those due",
                    f"{fired.total()} ({' + '.join(map(str, sorted(shares.values())))})",
                    str(DUE),
                    f"{fired.total() / DUE:.2f}x",
                    "each once",
                    [*fired.values()] == [1] * DUE,
                )


def _race(url, log):
    with open_checkpointer(url) as saver:
        runner = _runner(saver)
        for number in range(2 * DUE):
            runner.start({"order": str(number), "asks": number % 2 == 1}, thread_id=str(number))
    spawn = multiprocessing.get_context("spawn")
    barrier = spawn.Barrier(SWEEPERS)
    processes = [spawn.Process(target=_sweep, args=(url, log, barrier)) for _ in range(SWEEPERS)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
        assert process.exitcode == 0
    return [line.split() for line in log.read_text().splitlines()]


def _sweep(url, log, barrier):
    """The later sweeps would fire again whatever the first has left marked as due."""
    with open_checkpointer(url) as saver:
        runner = _runner(saver, log, clock=lambda: time.time() + 2 * DAY)
        for _ in range(3):
            barrier.wait(600)
            runner.sweep()
