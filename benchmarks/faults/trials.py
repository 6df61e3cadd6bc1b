"""Each trial inflicts one fault on one order, and says whether the outcome was wrong."""

import multiprocessing
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from threading import Timer
from typing import NamedTuple

from tests.support.graphs import at_once
from tests.support.servers import wait_until

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["benchmarks.faults.shops", "benchmarks.faults.trials", "agentkit.store._postgres"]
)
LONGEST_FREEZE = 1.0
SLOWEST_BOOKING = 1.0


def together(*calls):
    results = at_once(*calls)
    for result in results:
        if isinstance(result, Exception):
            raise result
    return results


def racing_answers(shop, order, moment):
    """8 approvals at once"""
    together(*[partial(shop.answer, order, shop.send(order, "refund", 10), "approve")] * 8)
    return shop.payments(order) != [10]


def approve_against_reject(shop, order, moment):
    """Approve races reject"""
    answer = partial(shop.answer, order, shop.send(order, "refund", 10))
    approved, rejected = together(partial(answer, "approve"), partial(answer, "reject"))
    return approved == rejected or shop.payments(order) != [10] * approved


def stale_click(shop, order, moment):
    """A click on a replaced request"""
    old = shop.send(order, "refund", 10)
    shop.send(order, "no, more", 900)
    return shop.answer(order, old, "approve") or shop.payments(order) != []


def simultaneous_messages(shop, order, moment):
    """2 messages at once"""
    together(partial(shop.send, order, "one"), partial(shop.send, order, "two"))
    return sorted(shop.state(order).values["log"]) != ["one", "two"]


def kill(shop, order, moment):
    """SIGKILL at a random moment"""
    request = shop.send(order, "refund", 10)
    with approving_worker(shop, order, request) as (worker, _):
        time.sleep(moment)
        worker.kill()
    shop.take_over(order, request)
    shop.settle(order)
    return shop.payments(order) != [10]


def kill_in_flight(shop, order, moment):
    """SIGKILL while a slow bank has the call"""
    shop.slow_down(order, random.Random(order).uniform(0, SLOWEST_BOOKING))
    request = shop.send(order, "refund", 10)
    with approving_worker(shop, order, request) as (worker, _):
        wait_until(partial(shop.payments, order))
        worker.kill()
    shop.take_over(order, request)
    shop.settle(order)
    return shop.payments(order) != [10]


def freeze(shop, order, moment):
    """A frozen worker wakes after a takeover"""
    request = shop.send(order, "refund", 10)
    with approving_worker(shop, order, request) as (worker, _):
        time.sleep(moment)
        os.kill(worker.pid, signal.SIGSTOP)
        # Frozen in mid-write, it holds up both libraries on SQLite, so it also wakes by itself.
        wake = Timer(LONGEST_FREEZE, os.kill, (worker.pid, signal.SIGCONT))
        wake.start()
        shop.take_over(order, request)
        is_at_rest = not shop.state(order).tasks
        if is_at_rest:
            shop.send(order, "thanks")
        wake.cancel()
        os.kill(worker.pid, signal.SIGCONT)
    if not is_at_rest:
        shop.settle(order)
        shop.send(order, "thanks")
    return shop.payments(order) != [10] or shop.state(order).values["log"] != ["refund", "thanks"]


RACES = [racing_answers, approve_against_reject, stale_click, simultaneous_messages]
CRASHES = [kill, kill_in_flight, freeze]


@contextmanager
def approving_worker(shop, order, request):
    """A process that has just begun to approve. It stays alive until the block ends."""
    ours, theirs = PROCESSES.Pipe()
    arguments = (type(shop), shop.url, shop.bank, shop.lease_seconds, order, request, theirs)
    worker = PROCESSES.Process(target=approve, args=arguments)
    worker.start()
    theirs.close()
    with ours:
        ours.recv()
        yield worker, ours
    worker.join()


def approve(kind, url, bank, lease_seconds, order, request, pipe):
    with kind(url, bank, lease_seconds) as shop:
        pipe.send("ready")
        began = time.perf_counter()
        shop.answer(order, request, "approve")
        with suppress(EOFError, OSError):
            pipe.send(time.perf_counter() - began)
            pipe.recv()


def time_to_approve(shop, order):
    """The window within which a kill or a freeze falls."""
    with approving_worker(shop, order, shop.send(order, "refund", 10)) as (_, pipe):
        return pipe.recv()


class Counts(NamedTuple):
    wrong: int
    asked_a_person: int


def measure(kind, postgres_url, fault, trials):
    """One fault's trials against one shop. With no URL, it is on SQLite."""
    chance = random.Random(0)
    # A short lease saves waiting for the dead. On a busy machine a live worker can lose it too.
    lease_seconds = 0.3 if fault in CRASHES else 15
    with (
        tempfile.TemporaryDirectory() as bank,
        kind(postgres_url or f"{bank}/shop.db", bank, lease_seconds) as shop,
    ):
        window = statistics.median(time_to_approve(shop, f"timing-{n}") for n in range(7))
        wrong = sum(fault(shop, f"order-{n}", chance.uniform(0, window)) for n in range(trials))
    counts, store = Counts(wrong, shop.asked_a_person), "Postgres" if postgres_url else "SQLite"
    print(f"{kind.label}, {store}, {fault.__name__}: {counts}", file=sys.stderr)
    return counts
