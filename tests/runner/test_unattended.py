"""Deferred runs, and what a sweep may do with nobody asking."""

import pytest
from langgraph.runtime import RunControl

from agentkit import (
    ApprovalPolicy,
    InvalidAnswerError,
    NotPendingError,
    Runner,
    build_lab_system,
    build_research_system,
    build_support_system,
    build_web_research_system,
)
from tests.support.graphs import Bank, Clock, ViaAsync, chain, refund_graph
from tests.support.servers import wait_until
from tests.systems.shelf import Fixed


class Killed(BaseException):
    """Leaves the ledger as a kill does."""


def dying(runs):
    def work(state):
        runs.append(1)
        raise Killed

    return chain(work)


def kill(call, *args, **options):
    with pytest.raises(Killed):
        call(*args, **options)


def test_deferred_input_and_answers_are_checked_now_and_run_by_a_sweep(make_runner, saver):
    bank = Bank()
    runner = make_runner(refund_graph(bank.refund).compile(checkpointer=saver))
    assert runner.start({"amount": 40}, thread_id="t", defer=True).status == "running"
    assert (runner.get("t").status, runner.inbox(), runner.stalled()) == ("running", [], [])

    [request] = runner.sweep()[0].pending
    with pytest.raises(InvalidAnswerError):
        runner.resume(request.id, "perhaps", defer=True)
    assert runner.resume(request.id, "approve", defer=True).status == "running"
    with pytest.raises(NotPendingError):
        runner.resume(request.id, "reject", defer=True)
    assert bank.paid == []

    assert [run.status for run in runner.sweep()] == ["done"]
    assert (bank.paid, runner.sweep()) == ([40], [])


def test_a_second_deferred_message_does_not_erase_the_first(saver):
    def echo(state):
        return {"log": ["heard"]}

    runner = Runner(chain(echo).compile(checkpointer=saver))
    for key in "aab":
        runner.start({"log": [key]}, thread_id="t", idempotency_key=key, defer=True)
    assert runner.sweep()[0].values["log"] == ["a", "heard", "b", "heard"]


def test_by_default_a_killed_node_is_not_run_again_unasked(saver):
    runs = []
    runner = Runner(dying(runs).compile(checkpointer=saver))
    runner.start({"log": []}, thread_id="t", idempotency_key="k", defer=True)
    kill(runner.sweep)
    runner.start({"log": []}, thread_id="t", idempotency_key="k", defer=True)
    assert runner.recover("t", unattended=True).status == "stalled"
    assert (runner.sweep(), runner.stalled(), len(runs)) == ([], ["t"], 1)


def test_a_graph_that_opts_in_is_recovered_a_bounded_number_of_times(saver):
    runs = []
    runner = Runner(dying(runs).compile(checkpointer=saver), max_recoveries=2)
    kill(runner.start, {"log": []}, thread_id="t")
    kill(runner.sweep)
    kill(runner.sweep)
    assert (runner.sweep(), runner.stalled(), len(runs)) == ([], ["t"], 3)
    kill(runner.recover, "t")


def test_a_failed_thread_is_left_to_a_person(memory):
    bank = Bank(ValueError("no such card"))
    runner = Runner(refund_graph(bank.refund).compile(checkpointer=memory), max_recoveries=3)
    runner.resume(runner.start({"amount": 40}, thread_id="t").pending[0].id, "approve", defer=True)
    assert runner.sweep() == runner.sweep() == []
    assert (runner.get("t").status, bank.paid) == ("failed", [40])


def test_a_drained_sweep_leaves_its_thread_to_the_next_without_an_opt_in(memory):
    control = RunControl()

    def first(state):
        control.request_drain()
        return {"log": ["first"]}

    def second(state):
        return {"log": ["second"]}

    runner = Runner(chain(first, second).compile(checkpointer=memory))
    runner.start({"log": []}, defer=True)
    assert runner.sweep(control=control)[0].values["log"] == ["first"]
    assert runner.sweep()[0].values["log"] == ["first", "second"]


@pytest.mark.parametrize(
    "build", [build_lab_system, build_research_system, build_web_research_system, None]
)
def test_the_four_systems_opt_in(memory, build):
    if build:
        graph, input = build(search=Fixed("Tides turn."), checkpointer=memory), {"query": "Tides?"}
    else:
        graph, input = build_support_system(checkpointer=memory), {"message": "Hello"}
    runner = Runner(graph)
    events = runner.stream(input, thread_id="t")
    next(events)
    events.close()
    assert runner.stalled() == ["t"]
    assert runner.sweep()[0].status in ("waiting", "done")


def test_a_request_of_a_thread_that_may_not_be_recovered_expires_once(memory):
    clock, runs = Clock(), []

    def dies_once(state):
        wait_until(runner.inbox if not runs else lambda: True)
        runs.append(1)
        if len(runs) == 1:
            raise Killed

    builder = refund_graph(print, {"policy": ApprovalPolicy(expires_in=5)})
    builder.add_node(dies_once).set_entry_point("dies_once")
    runner = Runner(builder.compile(memory), clock=clock)
    kill(runner.start, {"amount": 40}, thread_id="t")
    clock.now += 10
    assert ([len(runner.sweep()) for _ in range(2)], runs) == ([1, 0], [1])
    assert runner.recover("t").values["approvals"][-1]["status"] == "expired"


def test_the_remaining_async_twins_and_the_stream_of_an_answer(memory):
    runner = Runner(refund_graph(Bank().refund).compile(memory))
    [request] = runner.start({"amount": 40}, thread_id="t").pending
    *updates, last = runner.stream_resume(request.id, "approve")
    assert ([[*event["data"]] for event in updates], last["data"].status) == (
        [["approve"], ["pay"]],
        "done",
    )
    twins = ViaAsync(runner)
    assert (twins.audit("t"), twins.trace("t")) == (runner.audit("t"), runner.trace("t"))
    assert (twins.stalled(include_failed=True), twins.rebuild_inbox()) == ([], [])


def test_an_expiry_does_not_make_a_sweep_rerun_a_failed_node(saver):
    clock, mails = Clock(), []

    def mail(state):
        mails.append(1)
        wait_until(runner.inbox)
        raise ValueError("the mail server said no")

    builder = refund_graph(Bank().refund, {"policy": ApprovalPolicy(expires_in=10)})
    runner = Runner(builder.add_node(mail).set_entry_point("mail").compile(saver), clock=clock)
    with pytest.raises(ValueError, match="said no"):
        runner.start({"amount": 40}, thread_id="t")
    clock.now += 11

    runner.sweep()

    assert (mails, runner.get("t").status, runner.audit("t")[-1].event) == (
        [1],
        "failed",
        "expired",
    )
