import time

import pytest

from agentkit import Runner
from tests.support.graphs import Clock, asking, chain, side_by_side


def think(state):
    time.sleep(0.02)


def test_has_each_node_and_the_wait_for_a_person(saver, make_runner):
    clock, inner = Clock(), chain(think, asking("go?")).compile()
    runner = make_runner(side_by_side(inner=inner).compile(checkpointer=saver), clock=clock)
    (pending,) = runner.start({"log": []}, thread_id="t").pending
    clock.now += 60
    assert [(s.status, s.seconds) for s in runner.trace("t") if s.kind == "wait"] == [("open", 60)]
    runner.resume(pending.id, "yes")
    clock.now += 60
    trace = {(span.node, span.status): span.seconds for span in runner.trace("t")}
    assert trace.keys() == {
        ("inner", "paused"),
        ("inner/think", "done"),
        ("inner/ask", "paused"),
        ("inner/ask", "answered"),
        ("inner/ask", "done"),
        ("inner", "done"),
    }
    assert trace["inner/ask", "answered"] == 60
    assert trace["inner/think", "done"] >= 0.02


def test_shows_in_order_where_a_run_failed(memory):
    def fail(state):
        raise KeyError

    runner = Runner(chain(think, fail).compile(checkpointer=memory))
    with pytest.raises(KeyError):
        runner.start({"log": []}, thread_id="t")
    assert [(s.node, s.status) for s in runner.trace("t")] == [
        ("think", "done"),
        ("fail", "failed"),
    ]
