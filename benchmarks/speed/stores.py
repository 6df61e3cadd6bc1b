"""The Runner, the checkpointer and the inbox."""

import asyncio
from contextlib import AsyncExitStack
from operator import add
from pathlib import Path
from typing import Annotated, TypedDict
from uuid import uuid4

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from agentkit import Runner, history, open_checkpointer, prune
from benchmarks.speed.proxy import delayed
from benchmarks.speed.timing import Row, at_most, faster, interleaved
from tests.support.servers import running_postgres


class Count(TypedDict):
    count: int


def ten_steps():
    steps = [(f"step{n}", lambda state: {"count": state["count"] + 1}) for n in range(10)]
    return StateGraph(Count).add_sequence(steps).add_edge(START, "step0")


def thread(name=None):
    return {"configurable": {"thread_id": name or str(uuid4())}}


def runner():
    with open_checkpointer("ours.db") as ours, SqliteSaver.from_conn_string("stock.db") as stock:
        driven, bare = Runner(ten_steps().compile(ours)), ten_steps().compile(stock)
        seconds = interleaved(
            300,
            lambda: driven.start({"count": 0}),
            lambda: bare.invoke({"count": 0}, thread(), durability="sync"),
        )
    yield at_most("A 10-step run through the Runner, SQLite; bare `invoke`", *seconds, 1.2)


def postgres():
    with running_postgres(fsync="on") as server, delayed(server.port, 0.001) as port:
        for place, at, factor in (("1 ms away", port, 2), ("on loopback", server.port, 1)):
            with server.database() as ours, server.database() as stock:
                urls = (url.replace(f":{server.port}/", f":{at}/") for url in (ours, stock))
                work = f"50 `ainvoke` at once, Postgres {place}; stock async saver"
                yield faster(work, *_fifty_at_once(*urls), factor)


def _fifty_at_once(our_url, stock_url):
    async def stock_saver():
        settings = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
        pool = AsyncConnectionPool(stock_url, kwargs=settings, min_size=10, open=False)
        saver = AsyncPostgresSaver(await stack.enter_async_context(pool))
        await saver.setup()
        return saver

    async def fifty(graph):
        await asyncio.gather(*(graph.ainvoke({"count": 0}, thread()) for _ in range(50)))

    stack = AsyncExitStack()
    with asyncio.Runner() as loop, open_checkpointer(our_url, pool_size=10) as ours:
        graphs = [ten_steps().compile(saver) for saver in (ours, loop.run(stock_saver()))]
        seconds = interleaved(7, *(lambda graph=graph: loop.run(fifty(graph)) for graph in graphs))
        loop.run(stack.aclose())
    return seconds


def storage():
    def chat(annotation):
        state = TypedDict("Chat", {"said": Annotated[list[str], annotation]})  # noqa: UP013
        builder = StateGraph(state).add_node("reply", lambda state: {"said": ["b" * 250]})
        return builder.add_edge(START, "reply")

    def megabytes(name):
        return sum(path.stat().st_size for path in Path().glob(f"{name}*")) / 1e6

    with open_checkpointer("chat.db") as ours, SqliteSaver.from_conn_string("long.db") as stock:
        driven, bare = Runner(chat(history()).compile(ours)), chat(add).compile(stock)
        for _ in range(1000):
            said = driven.start({"said": ["a" * 250]}, thread_id="t").values["said"]
            bare.invoke({"said": ["a" * 250]}, thread("t"))
    peer, sizes = megabytes("long.db"), [megabytes("chat.db")]
    with open_checkpointer("chat.db") as ours:
        prune(ours, keep_steps=10)
        assert Runner(chat(history()).compile(ours)).get("t").values["said"] == said
    sizes.append(megabytes("chat.db"))
    works = ("1,000 turns of 500 bytes with `history()`; stock SQLite saver", "The same, pruned")
    for work, size, limit in zip(works, sizes, (10, 2), strict=True):
        figures = (f"{size:.1f} MB", f"{peer:,.0f} MB", f"{peer / size:,.0f}x as small")
        yield Row(work, *figures, f"at most {limit} MB", size <= limit)


def inbox():
    def ask(state):
        return {"count": interrupt("How many?")} if state["count"] % state["every"] == 0 else None

    class State(Count):
        every: int

    builder = StateGraph(State).add_node(ask).add_edge(START, "ask")

    def filled(saver, threads):
        runner = Runner(builder.compile(saver))
        for number in range(threads):
            runner.start({"count": number, "every": threads // 100}, thread_id=str(number))
        assert len(runner.inbox(limit=200)) == 100
        return runner

    with (
        open_checkpointer("few.db") as few,
        open_checkpointer("many.db") as many,
        SqliteSaver.from_conn_string("many.db") as stock,
    ):
        small, large, bare = filled(few, 1000), filled(many, 10_000), builder.compile(stock)

        def scan():
            assert (
                sum(bool(bare.get_state(thread(str(n))).interrupts) for n in range(10_000)) == 100
            )

        work = "Inbox, 100 waiting among 10,000 threads"
        yield faster(f"{work}; `get_state` on each", *interleaved(3, large.inbox, scan), 100)
        yield at_most(f"{work}; among 1,000", *interleaved(300, large.inbox, small.inbox), 1.2)
