"""The Runner at ten times the size: a longer thread, a fuller inbox and more gates at once."""

import sqlite3
import time
from contextlib import ExitStack, closing
from functools import partial
from itertools import pairwise
from typing import Annotated

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from agentkit import (
    ApprovalPolicy,
    ApprovalState,
    Budget,
    BudgetState,
    Runner,
    history,
    make_action,
    make_approval,
    open_checkpointer,
)
from benchmarks.speed.copies import at_two_sizes, multiply
from benchmarks.speed.timing import at_most, interleaved


class State(ApprovalState, BudgetState, total=False):
    order: int
    log: Annotated[list[str], history()]


def propose(state):
    return {"name": "refund", "args": {"order": state["order"]}}


def refund(order):
    return order


def long_threads():
    gated = StateGraph(State).add_node("pay", make_action(refund))
    gated.add_node("first", make_approval(propose, on_approve="pay", when=lambda _: False))
    guarded = Budget(calls=10).guard(lambda _: {"log": ["y" * 100]})
    builders = {"a gate": gated, "a budget": StateGraph(State).add_node("first", guarded)}
    lengths = (20, 200, 2000)
    for block, builder in builders.items():
        builder.add_edge(START, "first")
        stored = {}
        chats = (partial(_chat, builder, turns, stored) for turns in lengths)
        cpu = dict(zip(lengths, interleaved(3, *chats, clock=time.process_time), strict=True))
        for short, long in pairwise(lengths):
            work = f"{long:,} turns with {block}"
            yield at_most(f"{work}, CPU; {short}", cpu[long], cpu[short], 15)
            yield at_most(f"{work}, bytes; {short}", stored[long], stored[short], 15, _megabytes)


def _chat(builder, turns, stored):
    path = f"{time.monotonic_ns()}.db"
    with open_checkpointer(path) as saver:
        runner = Runner(builder.compile(saver))
        for turn in range(turns):
            runner.start({"order": turn, "log": ["x" * 100]}, thread_id="t")
    with closing(sqlite3.connect(path)) as database:
        [(stored[turns],)] = database.execute(
            "SELECT (SELECT sum(length(checkpoint)) FROM checkpoints)"
            " + (SELECT sum(length(value)) FROM writes)"
        )


def _megabytes(size):
    return f"{size / 1e6:.3g} MB"


def listings():
    for store, runners in at_two_sizes((100_000, 10_000), _with_waiting):
        for shown, call in _LISTINGS.items():
            seconds = interleaved(300, *(partial(call, runner) for runner in runners))
            yield at_most(f"`{shown}`, 100,000 waiting, {store}; 10,000", *seconds, 1.2)


_LISTINGS = {
    "inbox(thread_id=)": lambda runner: runner.inbox(thread_id="t-5000"),
    "inbox(name=)": lambda runner: runner.inbox(name="another"),
    "sweep()": Runner.sweep,
    "stalled()": Runner.stalled,
}


def _with_waiting(saver, url, threads):
    gate = make_approval(propose, on_approve=END, policy=ApprovalPolicy(expires_in=86_400))
    builder = StateGraph(State).add_node("approve", gate).add_edge(START, "approve")
    runner = Runner(builder.compile(saver), on_request=lambda _: None)
    runner.start({"order": 1}, thread_id="t")
    multiply(url, threads, "agentkit_threads", "agentkit_requests")
    assert len(runner.inbox(thread_id=f"t-{threads}")) == 1
    return runner


def parallel_gates():
    def fanned(width, gate):
        sends = [Send("gate", {"order": order}) for order in range(width)]
        builder = StateGraph(State).add_node("gate", gate)
        return builder.add_conditional_edges(START, lambda _: sends)

    def ours(width):
        saver = stack.enter_context(open_checkpointer(f"ours-{width}.db"))
        runner = Runner(fanned(width, make_approval(propose, on_approve=END)).compile(saver))
        pending = runner.start({}).pending
        return lambda: runner.resume(pending.pop().id, "approve")

    def stock(width):
        def ask(state):
            return {"log": [interrupt(propose(state))]}

        saver = stack.enter_context(SqliteSaver.from_conn_string(f"stock-{width}.db"))
        graph, thread = fanned(width, ask).compile(saver), {"configurable": {"thread_id": "t"}}
        invoke = partial(graph.invoke, config=thread, durability="sync")
        pending = [*invoke({})["__interrupt__"]]
        return lambda: invoke(Command(resume={pending.pop().id: "approve"}))

    with ExitStack() as stack:
        many, few, stock_many, stock_few = interleaved(
            7, ours(1000), ours(100), stock(1000), stock(100)
        )
    yield at_most("Answering one of 1,000 parallel gates; of 100", many, few, None)
    yield at_most("The same with bare `interrupt()` and `invoke`", stock_many, stock_few, None)
