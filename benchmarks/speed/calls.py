"""A guarded tool under load, and the command's start."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pybreaker
import tenacity

from agentkit import CircuitBreaker, resilient
from benchmarks.speed.timing import at_most, faster, interleaved


def tool(number):
    time.sleep(0.05)


def breaker():
    ours = resilient(tool, breaker=CircuitBreaker())
    peer = tenacity.retry(stop=tenacity.stop_after_attempt(3))(pybreaker.CircuitBreaker()(tool))
    with ThreadPoolExecutor(16) as pool:
        seconds = interleaved(3, *(lambda f=f: [*pool.map(f, range(64))] for f in (ours, peer)))
    yield faster("16 threads through one tool of 50 ms; tenacity with pybreaker", *seconds, 14)


def start():
    def python(*arguments):
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    seconds = interleaved(
        9, python("-m", "agentkit", "--help"), python("-c", "import langgraph.graph")
    )
    yield at_most("`agentkit --help`; importing `langgraph.graph`", *seconds, 0.5)
