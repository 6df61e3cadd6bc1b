"""A subgraph with `checkpointer=True` runs once for each call, wherever the thread was stopped."""

from typing import TypedDict

import pytest
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import RunControl
from langgraph.types import interrupt


class Rounds(TypedDict):
    round: int


def alone(node):
    return StateGraph(Rounds).add_node("only", node).add_edge(START, "only")


def two_rounds(look, after_round, depth):
    def count(state):
        after_round()
        return {"round": state["round"] + 1}

    builder = StateGraph(Rounds).add_edge(START, "look")
    builder.add_sequence([("look", alone(look).compile(checkpointer=True)), count])
    builder.add_conditional_edges("count", lambda state: "look" if state["round"] < 2 else END)
    for _ in range(depth):
        builder = alone(builder.compile())
    return builder


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_stop_between_two_calls_skips_neither(make_runner, saver, depth):
    seen, control = [], RunControl()
    builder = two_rounds(lambda state: seen.append(state["round"]), control.request_drain, depth)
    runner = make_runner(builder.compile(saver))

    assert runner.start({"round": 0}, thread_id="t", control=control).status == "stalled"

    assert (runner.recover("t").status, seen) == ("done", [0, 1])


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_each_call_takes_its_own_answer(make_runner, saver, depth):
    seen = []
    builder = two_rounds(lambda state: seen.append(interrupt(state["round"])), list, depth)
    runner = make_runner(builder.compile(saver))

    run = runner.start({"round": 0})
    for answer in "ab":
        run = runner.resume(run.pending[0].id, f"{answer}{run.pending[0].value}")

    assert (run.status, seen) == ("done", ["a0", "b1"])
