"""The order flow of the examples, and a process that is killed while it drives that."""

import signal
from datetime import timedelta
from functools import partial

from agentkit import Runner, open_checkpointer
from examples.order_flow import Shop, order_flow
from tests.support.graphs import Clock
from tests.support.worker import signal_at

THREE_DAYS = timedelta(days=3).total_seconds()


def runner_for(shop, saver, clock, make_runner=Runner, **options):
    return make_runner(order_flow(shop).compile(saver), max_recoveries=1, clock=clock, **options)


def place(runner, order, checkout="first", address="1 Mill Lane"):
    input = {"order": order, "cents": 4200, "address": address}
    return runner.start(input, thread_id=order, idempotency_key=checkout)


def pack(runner, run):
    event = f"packed {run.values['booking']}"
    return runner.signal(run.thread_id, event, {"parcels": 1}, idempotency_key="scan")


def ship(runner, order):
    return pack(runner, place(runner, order))


def refuse(runner, order):
    return place(runner, order, address="nowhere")


def sweep(runner, order):
    runner.sweep()


def die_in(work, url, records, order, now, point):
    """It is killed after a commit, or when a service has acted and not yet replied."""
    saver, clock = open_checkpointer(url), Clock()
    clock.now = now
    count_points = partial(signal_at, point, saver, signal.SIGKILL)
    # Up to the courier's refusal, that path has the same points as shipping.
    step = (lambda: None) if work is refuse else count_points()

    class FatalShop(Shop):
        def book(self, order, address):
            nonlocal step
            if work is refuse:
                step = count_points()
                step()
            return super().book(order, address)

        def record(self, *what):
            super().record(*what)
            step()

    work(runner_for(FatalShop(records), saver, clock, lease_seconds=0.05), order)
