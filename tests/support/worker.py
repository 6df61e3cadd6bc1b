"""A worker process that really dies or freezes at a chosen point."""

import asyncio
import multiprocessing
import os
import signal
import threading
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from agentkit import LeaseLostError, NotPendingError, Runner, open_checkpointer
from agentkit.store._checkpointer import store_of
from tests.support.graphs import chain, refund_graph

PROCESSES = multiprocessing.get_context("forkserver")
# Each child imports the main script again, and with it pytest.
PROCESSES.set_forkserver_preload(["pytest", "agentkit.runner", "agentkit.store._postgres"])

LOST_THE_THREAD = 3


def lines(path):
    return Path(path).read_text().split() if Path(path).exists() else []


def append(path, line):
    with Path(path).open("a") as file:
        file.write(f"{line}\n")


def shop(saver, bank, idempotent, step=lambda: None, **options):
    """A gate, a payment that is written to the file `bank`, and a receipt."""

    def refund(amount, idempotency_key):
        append(bank, idempotency_key)
        step()

    def receipt(state):
        return {"log": ["receipt"]}

    builder = refund_graph(refund, idempotent=idempotent, on_done="receipt").add_node(receipt)
    return Runner(builder.compile(checkpointer=saver), **options)


def order(runner, thread_id):
    return runner.start({"amount": 40, "log": ["order"]}, thread_id=thread_id, idempotency_key="k")


def signal_at(point, saver, signal_number, in_transaction=False):
    """Have this process signal itself at the numbered point.

    There is one after each commit (or just before), and one at each call of the returned function.
    """
    database, points, one_at_a_time = store_of(saver).database, count(1), threading.RLock()
    write = database.write

    def step():
        with one_at_a_time:
            if next(points) == point:
                signal.raise_signal(signal_number)

    def write_and_step(work, **options):
        def work_and_step(session):
            result = work(session)
            step()
            return result

        with one_at_a_time:
            if threading.current_thread().name == "agentkit-heartbeat":
                return write(work, **options)
            if in_transaction:
                return write(work_and_step, **options)
            result = write(work, **options)
            step()
            return result

    database.write = write_and_step
    return step


def order_and_approve(url, bank, thread_id, idempotent, signal_number, point, in_transaction):
    """Signals itself at the numbered point: at a commit, or in mid-payment."""
    saver = open_checkpointer(url)
    step = signal_at(point, saver, signal_number, in_transaction)
    runner = shop(saver, bank, idempotent, step, lease_seconds=0.1)
    try:
        for pending in order(runner, thread_id).pending:
            runner.resume(pending.id, "approve")
    except (LeaseLostError, NotPendingError):
        raise SystemExit(LOST_THE_THREAD) from None


def two_steps(saver, folder, **options):
    """The first step runs until the file `go` exists."""

    def slow(state):
        append(folder / "entered", os.getpid())
        while not (folder / "go").exists():
            time.sleep(0.01)
        return {"log": ["slow"]}

    def last(state):
        return {"log": ["last"]}

    return Runner(chain(slow, last).compile(checkpointer=saver), **options)


def run_two_steps(url, folder, is_async):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    runner = two_steps(open_checkpointer(url), folder)
    try:
        if is_async:
            asyncio.run(runner.astart({"log": []}, thread_id="t"))
        else:
            runner.start({"log": []}, thread_id="t")
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def click(url, bank, pending_id, barrier):
    runner = shop(open_checkpointer(url), bank, idempotent=False)
    barrier.wait()
    try:
        runner.resume(pending_id, "approve")
    except NotPendingError:
        raise SystemExit(LOST_THE_THREAD) from None


@contextmanager
def process(target, *args):
    child = PROCESSES.Process(target=target, args=args)
    child.start()
    try:
        yield child
    finally:
        child.kill()
        child.join()


def exit_code(child):
    child.join(60)
    return child.exitcode
