"""Real processes, killed and frozen at every point between two writes."""

import os
import signal
import subprocess
import time
from contextlib import ExitStack
from itertools import count
from threading import Timer

import pytest

from agentkit import Runner, open_checkpointer
from tests.support import worker
from tests.support.graphs import chain, logged
from tests.support.servers import wait_until
from tests.support.worker import LOST_THE_THREAD, exit_code, lines, order, process, shop

FEWEST_POINTS = 15


def is_frozen(child):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(child.pid)], capture_output=True).stdout
    return state.strip().startswith(b"T")


def take_over(runner, saver, thread_id):
    """Finish what the worker began, as its client would, but never answer a second time."""
    config = {"configurable": {"thread_id": thread_id}}
    was_answered = False
    if saver.get_tuple(config):
        was_answered = any(entry.event == "answered" for entry in runner.audit(thread_id))
        is_asking = bool(runner.graph.get_state(config).interrupts) and not was_answered
        assert len(runner.inbox(thread_id=thread_id)) == is_asking
    if was_answered:
        return runner.recover(thread_id)
    (pending,) = order(runner, thread_id).pending
    return runner.resume(pending.id, "approve")


def check_paid_once(runner, run, bank, idempotent):
    for unknown in run.pending:
        assert (unknown.kind, idempotent) == ("outcome_unknown", False)
        runner.resume(unknown.id, "done" if lines(bank) else "retry")
    run = runner.get(run.thread_id)
    assert (run.status, logged(run), runner.inbox()) == ("done", ["order", "receipt"], [])
    assert len(set(lines(bank)) if idempotent else lines(bank)) == 1


@pytest.mark.parametrize("idempotent", [False, True])
def test_a_kill_at_any_point_loses_nothing_and_pays_once(url, saver, tmp_path, idempotent):
    for point in count(1):
        name, bank = f"t{point}", tmp_path / f"bank{point}"
        arguments = (url, bank, name, idempotent, signal.SIGKILL, point, False)
        with process(worker.order_and_approve, *arguments) as child:
            if exit_code(child) == 0:
                break
            assert child.exitcode == -signal.SIGKILL
        runner = shop(saver, bank, idempotent)
        check_paid_once(runner, take_over(runner, saver, name), bank, idempotent)
    assert point > FEWEST_POINTS


@pytest.mark.parametrize(
    ("url", "in_transaction"),
    [("sqlite", False), ("postgres", False), ("postgres", True), ("pgbouncer", True)],
    indirect=["url"],
)
def test_a_worker_frozen_at_any_point_changes_nothing_when_it_wakes(
    url, saver, tmp_path, in_transaction
):
    endings = set()
    for point in count(1):
        name, bank = f"t{point}", tmp_path / f"bank{point}"
        arguments = (url, bank, name, False, signal.SIGSTOP, point, in_transaction)
        with process(worker.order_and_approve, *arguments) as child:
            wait_until(lambda child=child: is_frozen(child) or not child.is_alive())
            if not child.is_alive():
                break
            runner = shop(saver, bank, idempotent=False)
            run = take_over(runner, saver, name)
            checkpoints = list(saver.list({"configurable": {"thread_id": name}}))
            os.kill(child.pid, signal.SIGCONT)
            endings.add(exit_code(child))
        assert list(saver.list({"configurable": {"thread_id": name}})) == checkpoints
        check_paid_once(runner, run, bank, idempotent=False)
    assert point > FEWEST_POINTS
    assert {LOST_THE_THREAD} <= endings <= {0, LOST_THE_THREAD}


@pytest.mark.parametrize("url", ["sqlite", "postgres", "pgbouncer"], indirect=True)
def test_eight_processes_click_at_once(url, saver, tmp_path):
    bank, barrier = tmp_path / "bank", worker.PROCESSES.Barrier(8)
    (pending,) = order(shop(saver, bank, idempotent=False), "t").pending
    with ExitStack() as stack:
        clicks = [process(worker.click, url, bank, pending.id, barrier) for _ in range(8)]
        codes = [*map(exit_code, [*map(stack.enter_context, clicks)])]
    assert (sorted(codes), len(lines(bank))) == ([0] + [LOST_THE_THREAD] * 7, 1)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, -15)])
def test_a_signal_lets_the_node_end_and_releases_the_thread(
    url, saver, tmp_path, is_async, number, code
):
    with process(worker.run_two_steps, url, tmp_path, is_async) as child:
        wait_until(lambda: lines(tmp_path / "entered"))
        os.kill(child.pid, number)
        time.sleep(0.3)
        (tmp_path / "go").touch()
        assert exit_code(child) == code
    runner = worker.two_steps(saver, tmp_path)
    assert runner.stalled() == ["t"]
    assert logged(runner.recover("t", wait=0)) == ["slow", "last"]
    assert len(lines(tmp_path / "entered")) == 1


def test_a_second_signal_ends_the_process_at_once(sqlite_url, tmp_path):
    with process(worker.run_two_steps, sqlite_url, tmp_path, False) as child:
        wait_until(lambda: lines(tmp_path / "entered"))
        child.terminate()
        wait_until(lambda: child.terminate() or not child.is_alive())
        assert child.exitcode == -signal.SIGTERM


def test_the_programs_own_signal_handlers_are_left_alone(memory):
    def look(state):
        return {"log": [signal.getsignal(signal.SIGTERM) is print]}

    before = signal.signal(signal.SIGTERM, print), signal.getsignal(signal.SIGINT)
    try:
        run = Runner(chain(look).compile(checkpointer=memory)).start({"log": []})
    finally:
        signal.signal(signal.SIGTERM, before[0])
    assert (logged(run), signal.getsignal(signal.SIGINT)) == ([True], before[1])


@pytest.mark.parametrize("url", ["postgres", "pgbouncer"], indirect=True)
def test_a_run_outlasts_a_restart_of_postgres(postgres, url, tmp_path):
    back_soon = Timer(0.5, postgres.start)

    def crash_postgres():
        postgres.stop()
        back_soon.start()

    with open_checkpointer(url) as saver:
        runner = shop(saver, tmp_path / "bank", idempotent=False, step=crash_postgres)
        try:
            run = runner.resume(order(runner, "t").pending[0].id, "approve")
        finally:
            back_soon.join()
        assert run.status == "done"
        check_paid_once(runner, run, tmp_path / "bank", idempotent=False)
