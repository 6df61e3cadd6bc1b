"""How often `on_request` hears of a request twice, while other processes sweep and none crashes.

Run `python -m benchmarks.notifications [DATABASE_URL]`, on an empty database.
"""

import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from agentkit import Runner, open_checkpointer

REQUESTS, SWEEPERS = 100, 2
HOOK_SECONDS, SWEEP_SECONDS = 0.2, 1.0


def runner_on(checkpointer, calls):
    def hook(pending):
        with calls.open("a") as file:
            file.write(f"{pending.id}\n")
        time.sleep(HOOK_SECONDS)

    builder = StateGraph(dict).add_node("ask", lambda state: interrupt("Go?"))
    return Runner(builder.add_edge(START, "ask").compile(checkpointer), on_request=hook)


def keep_sweeping(url, calls, ready, stop):
    with open_checkpointer(url) as checkpointer:
        runner = runner_on(checkpointer, calls)
        ready.wait()
        time.sleep(random.uniform(0, SWEEP_SECONDS))
        while not stop.wait(SWEEP_SECONDS):
            runner.sweep()


def measure(url, calls):
    processes = multiprocessing.get_context("spawn")
    ready, stop = processes.Barrier(SWEEPERS + 1), processes.Event()
    arguments = (url, calls, ready, stop)
    sweepers = [processes.Process(target=keep_sweeping, args=arguments) for _ in range(SWEEPERS)]
    with open_checkpointer(url) as checkpointer:
        runner = runner_on(checkpointer, calls)
        for sweeper in sweepers:
            sweeper.start()
        ready.wait()
        for _ in range(REQUESTS):
            runner.start({})
    stop.set()
    for sweeper in sweepers:
        sweeper.join()
    return Counter(calls.read_text().split())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        url = sys.argv[1] if sys.argv[1:] else f"sqlite:///{folder}/requests.db"
        told = measure(url, Path(folder) / "calls")
    repeated = sum(count > 1 for count in told.values())
    print(f"Of {REQUESTS} requests, {len(told)} were told, and {repeated} more than once.")
