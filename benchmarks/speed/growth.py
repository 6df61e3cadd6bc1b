"""Time and memory at the usual size and at ten times it, each in a new process."""

import asyncio
import contextlib
import json
import multiprocessing
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import accumulate
from pathlib import Path

import httpx
from langgraph.graph import END, START, StateGraph

from agentkit import Corpus, FanOutState, HandoffBrief, Runner, make_fan_out, open_checkpointer
from benchmarks.speed.timing import at_most
from tests.support.servers import free_port, is_listening, wait_until


def peak_kilobytes(process="self"):
    # Not getrusage, whose peak a process inherits from its parent.
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1])


def corpus(passages):
    chance, words = random.Random(0), [f"word{n}" for n in range(30_000)]
    zipf = [*accumulate(1 / rank for rank in range(1, len(words) + 1))]

    def text(length):
        return " ".join(chance.choices(words, cum_weights=zipf, k=length))

    with (path := Path(f"{passages}.jsonl")).open("w") as file:
        for _ in range(passages):
            print(json.dumps({"title": text(2), "text": text(80)}), file=file)
    queries, began = [text(8) for _ in range(100)], time.perf_counter()
    search = Corpus(path, index_dir="index")
    assert all(search.search(query) for query in queries)
    return time.perf_counter() - began, peak_kilobytes()


def fan_out(width):
    briefs = [HandoffBrief(sender="a", receiver="b", objective=str(n)) for n in range(width)]
    node = make_fan_out(
        lambda state: briefs, lambda brief: "x" * 500, on_done=END, max_briefs=width
    )
    builder = StateGraph(FanOutState).add_node("work", node).add_edge(START, "work")
    with open_checkpointer(f"{width}.db") as saver:
        runner, began = Runner(builder.compile(saver)), time.perf_counter()
        assert len(runner.start({}).values["branches"]) == width
    return time.perf_counter() - began, peak_kilobytes()


SERVER = """
import sys, uvicorn
from agentkit import Runner, build_support_system, open_checkpointer
from agentkit.serve import Limits, create_app
runner = Runner(build_support_system(checkpointer=open_checkpointer(sys.argv[1] + ".db")))
app = create_app(runner, limits=Limits(requests_per_minute=100_000))
uvicorn.run(app, port=int(sys.argv[1]), log_level="error", timeout_keep_alive=120)
"""


def chats(customers):
    url = f"http://127.0.0.1:{(port := free_port())}"

    async def chat(name):
        # A client each, since httpx's pool takes quadratic time over many connections.
        async with httpx.AsyncClient(base_url=url, timeout=120, verify=False) as client:
            for message in ("Hello", "Where is ORD-1001?", "How long does shipping take?"):
                reply = await client.post("/chat", json={"thread_id": name, "message": message})
                assert reply.json()["status"] == "done"

    async def everyone():
        await chat("warm-up")
        began = time.perf_counter()
        await asyncio.gather(*(chat(str(n)) for n in range(customers)))
        return time.perf_counter() - began

    with subprocess.Popen([sys.executable, "-c", SERVER, str(port)]) as server:
        try:
            wait_until(lambda: is_listening(port))
            return asyncio.run(everyone()), peak_kilobytes(server.pid)
        finally:
            server.terminate()


def in_a_new_folder(measure, size):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return measure(size)


def growth():
    cases = [
        (corpus, 5000, "passages, index and 100 searches"),
        (fan_out, 100, "branches of a fan-out, SQLite"),
        (chats, 20, "chats of three messages at once, SQLite"),
    ]
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        for measure, size, unit in cases:
            rounds = [*pool.map(partial(in_a_new_folder, measure), (size, 10 * size) * 3)]
            (small, few), (large, many) = (
                map(statistics.median, zip(*rounds[at::2], strict=True)) for at in (0, 1)
            )
            work = f"{10 * size:,} {unit}"
            yield at_most(f"{work}, time; {size:,}", large, small, 10)
            yield at_most(
                f"{work}, peak memory; {size:,}", many, few, 10, lambda kb: f"{kb / 1000:.0f} MB"
            )
