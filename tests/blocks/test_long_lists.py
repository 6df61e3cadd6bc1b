"""The blocks' lists stay whole, and are not stored again at each step, however long they get."""

from typing import Annotated

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from typing_extensions import TypedDict

from agentkit import (
    ApprovalState,
    Budget,
    BudgetState,
    Runner,
    make_action,
    make_approval,
    merge_by_id,
    open_checkpointer,
    prune,
)

THREAD = {"configurable": {"thread_id": "t"}}


class State(ApprovalState, BudgetState, total=False):
    number: int


class Number(TypedDict):
    number: int


class PlainState(TypedDict, total=False):
    """As 0.2.0 declared the lists."""

    approvals: Annotated[list[dict], merge_by_id]
    spending: Annotated[list[dict], merge_by_id]
    number: int


def shop(state=State):
    def propose(state):
        return {"name": "refund", "args": {"number": state["number"]}}

    def refund(number):
        return number

    builder = StateGraph(state).add_edge(START, "think").add_edge("think", "approve")
    builder.add_node("think", Budget(calls=1).guard(lambda _: {}))
    builder.add_node("approve", make_approval(propose, on_approve="pay", when=lambda _: False))
    return builder.add_node("pay", make_action(refund))


def turns(runner, numbers):
    for number in numbers:
        run = runner.start({"number": number}, thread_id="t")
    return run


def results(values):
    return [approval["result"] for approval in values["approvals"]]


def test_a_long_thread_reads_whole_after_a_restart_a_fork_and_pruning(url):
    with open_checkpointer(url) as saver:
        turns(Runner(shop().compile(saver)), range(75))
    with open_checkpointer(url) as saver:
        runner = Runner(shop().compile(saver))
        assert results(runner.get("t").values) == [*range(75)]

        fork = runner.fork("t", before="approve", values={"number": 900})
        assert results(fork.values) == [*range(74), 900]

        assert prune(saver, keep_steps=1).checkpoints > 0
        values = turns(runner, [75]).values
        assert (results(values), len(values["spending"])) == ([*range(76)], 76)


def test_two_workers_that_take_turns_see_each_others_records(sqlite_url):
    with open_checkpointer(sqlite_url) as one, open_checkpointer(sqlite_url) as other:
        runners = [Runner(shop().compile(saver)) for saver in (one, other)]
        for number in range(100):
            run = turns(runners[number // 3 % 2], [number])
            assert results(run.values) == [*range(number + 1)]


def test_a_list_that_was_stored_whole_goes_on_and_the_stock_saver_reads_it():
    with open_checkpointer("shop.db") as saver:
        turns(Runner(shop(PlainState).compile(saver)), range(70))
        turns(Runner(shop().compile(saver)), range(70, 75))
    with SqliteSaver.from_conn_string("shop.db") as stock:
        assert results(shop().compile(stock).get_state(THREAD).values) == [*range(75)]


@pytest.mark.parametrize("place", ["top graph", "subgraph"])
def test_ten_times_the_turns_store_at_most_fifteen_times_the_checkpoint_bytes(memory, place):
    def stored():
        saved = memory.list(THREAD)
        return sum(len(memory.serde.dumps_typed(each.checkpoint)[1]) for each in saved)

    builder = shop()
    if place == "subgraph":
        builder = StateGraph(State).add_edge(START, "shop")
        builder.add_node("shop", shop().compile(), input_schema=Number)
    runner = Runner(builder.compile(memory))
    turns(runner, range(20))
    early = stored()
    turns(runner, range(20, 200))
    assert stored() <= 15 * early
