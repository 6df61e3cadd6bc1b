"""Waits that a graph comes to again and again."""

from datetime import UTC, datetime

import pytest
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, Send

from agentkit import Runner, make_wait
from tests.support.graphs import Clock, Log, side_by_side

AT_ONCE = RetryPolicy(initial_interval=0, jitter=False)


def limited(builder, memory, **options):
    return Runner(builder.compile(checkpointer=memory).with_config(recursion_limit=5), **options)


def polling(timeout):
    return side_by_side(wait=make_wait(timeout=timeout, on_timeout="wait"))


def scanning(**options):
    return make_wait("scan", update=lambda payload: {"log": [payload + 0]}, **options)


@pytest.mark.parametrize(
    "builder",
    [
        polling(0),
        polling(datetime(2020, 1, 1, tzinfo=UTC)),
        side_by_side(inner=polling(0).compile()),
    ],
)
def test_a_loop_of_waits_that_end_at_once_meets_the_recursion_limit(memory, builder):
    runner = limited(builder, memory)
    with pytest.raises(GraphRecursionError, match=r"limit of 5 .*wait' again ended at once"):
        runner.start({"log": []}, thread_id="t")
    assert (runner.get("t").status, runner.sweep()) == ("failed", [])


def test_a_loop_that_sleeps_has_no_limit(memory):
    runner = limited(polling(60), memory, clock=(clock := Clock()))
    runner.start({"log": []}, thread_id="t")
    for _ in range(8):
        clock.now += 60
        assert [run.status for run in runner.sweep()] == ["waiting"]


def test_a_recovery_goes_on_with_a_backlog_that_is_over_the_limit(memory):
    runner = limited(side_by_side(wait=scanning(on_event="wait")), memory)
    for number in range(8):
        runner.signal("t", "scan", number)
    with pytest.raises(GraphRecursionError, match="recover the thread"):
        runner.start({"log": []}, thread_id="t")
    assert runner.recover("t").values["log"] == [*range(8)]


def test_waits_side_by_side_and_their_refusals_are_one_step(memory):
    builder = StateGraph(Log).add_node("wait", scanning())
    builder.add_conditional_edges(START, lambda state: [Send("wait", n) for n in range(7)])
    runner = limited(builder, memory)
    for payload in [*range(6), *"abcdef", 6]:
        runner.signal("t", "scan", payload)
    run = runner.start({"log": []}, thread_id="t")
    assert (run.status, sorted(run.values["log"])) == ("done", [*range(7)])


@pytest.mark.parametrize(
    ("on_subgraph", "on_node", "status"),
    [
        ({"error_handler": lambda state: Command(goto="inner")}, {}, "waiting"),
        ({}, {"retry_policy": AT_ONCE}, "done"),
    ],
)
def test_a_subgraph_that_starts_over_waits_anew(memory, on_subgraph, on_node, status):
    errors = [ConnectionError()]

    def ship(state):
        if errors:
            raise errors.pop()

    inner = side_by_side(wait=scanning(on_event="ship")).add_node(ship, **on_node).compile()
    builder = StateGraph(Log).add_node("inner", inner, **on_subgraph).add_edge(START, "inner")
    runner = Runner(builder.compile(checkpointer=memory))
    runner.start({"log": []}, thread_id="t")
    assert runner.signal("t", "scan", 1).status == status
