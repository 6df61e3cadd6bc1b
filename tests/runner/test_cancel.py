import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from langchain.agents import create_agent
from langgraph.graph import START, StateGraph
from langgraph.runtime import RunControl

from agentkit import NotPendingError, Runner, UnknownThreadError, open_checkpointer, prune
from tests.support import worker
from tests.support.agents import say, streaming_model
from tests.support.graphs import (
    Bank,
    Log,
    asking,
    chain,
    logged,
    refund_graph,
)


def noting(name, during=lambda: None):
    def node(state):
        during()
        return {"log": [name]}

    node.__name__ = name
    return node


def test_a_stopped_run_is_not_finished_by_the_next_message(saver, make_runner):
    control = RunControl()
    builder = chain(noting("draft", lambda: control.request_drain()), noting("send"))
    runner = make_runner(builder.compile(checkpointer=saver))
    assert runner.start({"log": ["write"]}, thread_id="t", control=control).status == "stalled"
    assert runner.cancel("t", by="ann").status == "cancelled"
    assert (runner.recover("t").status, runner.stalled(), runner.sweep()) == ("cancelled", [], [])
    assert logged(runner.start({"log": ["no"]}, thread_id="t")) == [
        "write",
        "draft",
        "no",
        "draft",
        "send",
    ]
    assert [(e.event, e.by) for e in runner.audit("t")][1] == ("cancelled", "ann")


@pytest.mark.parametrize("wait", [0, 30])
def test_a_payment_in_flight_is_recorded_and_nothing_follows_it(url, saver, make_runner, wait):
    paying, may_end = threading.Event(), threading.Event()

    def refund(amount):
        paying.set()
        may_end.wait(30)

    builder = refund_graph(refund, on_done="mail").add_node(noting("mail"))
    runner = make_runner(builder.compile(checkpointer=saver))
    (pending,) = runner.start({"amount": 40}, thread_id="t").pending
    with open_checkpointer(url) as elsewhere, ThreadPoolExecutor() as pool:
        other = make_runner(builder.compile(checkpointer=elsewhere))
        running = pool.submit(runner.resume, pending.id, "approve")
        paying.wait(30)
        assert other.cancel("t", wait=0).status == "running"
        may_end.set()
        assert (other.cancel("t") if wait else running.result()).status == "cancelled"
        running.result()
        run = other.get("t")
    assert (run.status, logged(run), run.values["approvals"][0]["outcome"]) == (
        "cancelled",
        [],
        "done",
    )


def test_no_effect_begins_once_the_cancel_is_recorded(saver):
    bank = Bank()
    builder = refund_graph(bank.refund, key=lambda args: runner.cancel("t", wait=0).thread_id)
    runner = Runner(builder.compile(checkpointer=saver))
    run = runner.resume(runner.start({"amount": 40}, thread_id="t").pending[0].id, "approve")
    assert (run.status, bank.paid) == ("cancelled", [])


def test_a_request_is_void_and_so_is_an_approval_that_a_worker_has_not_used(saver, make_runner):
    bank = Bank()
    runner = make_runner(refund_graph(bank.refund).compile(checkpointer=saver))
    first, second = (runner.start({"amount": 40}).pending[0] for _ in range(2))
    runner.resume(second.id, "approve", defer=True)
    assert [runner.cancel(each.thread_id).status for each in (first, second)] == ["cancelled"] * 2
    with pytest.raises(NotPendingError, match="a cancel"):
        runner.resume(first.id, "approve")
    assert (runner.inbox(), runner.sweep(), runner.check(), bank.paid) == ([], [], [], [])
    assert (
        runner.start({"amount": 5}, thread_id=second.thread_id).pending[0].value["args"]["amount"]
        == 5
    )


def test_a_request_that_opens_while_it_is_being_cancelled_reaches_nobody(memory):
    told = []

    def ask(state):
        runner.cancel("t", wait=0)
        return asking("Send?")(state)

    runner = Runner(chain(ask).compile(checkpointer=memory), on_request=told.append)
    assert (runner.start({}, thread_id="t").status, runner.inbox(), told) == ("cancelled", [], [])


def test_finished_branches_stay_and_a_deferred_node_never_runs(saver):
    builder = (
        StateGraph(Log).add_node(noting("a")).add_node(noting("b")).add_node("ask", asking("Go?"))
    )
    builder.add_node(noting("send"), defer=True).add_node(noting("hello"))
    builder.add_conditional_edges(START, lambda state: state["log"][-1][3:])
    builder.add_edge("a", "send").add_edge("a", "ask").add_edge("a", "b")
    runner = Runner(builder.compile(checkpointer=saver))
    runner.start({"log": ["to a"]}, thread_id="t")
    assert logged(runner.cancel("t")) == ["to a", "a", "b"]
    run = runner.start({"log": ["to hello"]}, thread_id="t")
    assert logged(run) == ["to a", "a", "b", "to hello", "hello"]


def test_a_killed_workers_payment_stays_on_record_as_unknown(sqlite_url, tmp_path):
    bank = tmp_path / "bank"
    for point in range(8, 20):
        arguments = (sqlite_url, bank, f"t{point}", False, signal.SIGKILL, point, False)
        with worker.process(worker.order_and_approve, *arguments) as child:
            worker.exit_code(child)
        if worker.lines(bank):
            break
    with open_checkpointer(sqlite_url) as saver:
        runner = worker.shop(saver, bank, False)
        assert runner.cancel(f"t{point}").status == "cancelled"
        assert "effect_unknown" in [entry.event for entry in runner.audit(f"t{point}")]


def test_a_reply_that_is_being_streamed_is_broken_off(memory):
    words = [{"content": "word "}] * 3000
    with streaming_model((words, "stop"), seconds_a_chunk=0.01) as model:
        runner = Runner(create_agent(model, [], checkpointer=memory))
        stream = runner.stream(say(), thread_id="t", stream_mode="messages")
        next(stream)
        runner.cancel("t", wait=0)
        run = [*stream][-1]["data"]
    assert (run.status, len(run.values["messages"])) == ("cancelled", 1)


def test_a_finished_thread_is_left_and_an_unknown_one_is_named(memory):
    runner = Runner(chain(noting("a")).compile(checkpointer=memory))
    runner.start({}, thread_id="t")
    assert runner.cancel("t").status == "done"
    assert logged(runner.start({}, thread_id="t")) == ["a", "a"]
    with pytest.raises(UnknownThreadError):
        runner.cancel("other")


def test_a_cancelled_thread_can_be_forked_and_pruned(saver):
    runner = Runner(chain(noting("a"), asking("Go?")).compile(checkpointer=saver))
    runner.start({}, thread_id="t")
    runner.cancel("t")
    assert runner.fork("t", before="a").status == "waiting"
    assert prune(saver, older_than=timedelta(0)).threads == 1
