"""The graphs that the tests' workers run. They keep their records in the current folder."""

import asyncio
import os
import time
from pathlib import Path

from agentkit import ApprovalPolicy, Runner
from tests.support.graphs import chain, refund_graph
from tests.support.servers import wait_until
from tests.support.worker import append


def shop(checkpointer):
    """Refunds through a bank without idempotency keys, where a repeat would show."""

    def refund(amount):
        append("bank", amount)
        time.sleep(0.02)
        while Path(f"hold-{os.getpid()}").exists():
            Path(f"held-{os.getpid()}").touch()
            time.sleep(0.01)

    graph = refund_graph(refund).compile(checkpointer=checkpointer)
    return Runner(graph, name="shop", lease_seconds=3, max_recoveries=3)


def slow(checkpointer):
    """The first step runs until the file `go` exists. It does not opt in to recovery."""

    async def first(state):
        append("entered", os.getpid())
        await asyncio.to_thread(wait_until, Path("go").exists)
        return {"log": ["first"]}

    def second(state):
        if state["log"][0] == "fail":
            raise ValueError("password=hunter22")
        return {"log": ["second"]}

    graph = chain(first, second).compile(checkpointer=checkpointer)
    return Runner(graph, name="slow", lease_seconds=1)


def expiring(checkpointer):
    builder = refund_graph(print, {"policy": ApprovalPolicy(expires_in=0.1)})
    return Runner(builder.compile(checkpointer=checkpointer), name="expiring")


def speaking(checkpointer):
    def speak(state, runtime):
        runtime.stream_writer([runtime.context, os.getpid()])

    graph = chain(speak).compile(checkpointer=checkpointer)
    return Runner(graph, name="speaking", options=lambda thread: {"context": thread.tenant})
