"""How the runs of a thread find each other, across pauses and processes."""

import signal
from datetime import datetime
from pathlib import Path

import pytest
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, ALWAYS_ON, ParentBased

from agentkit import ApprovalPolicy, Runner, open_checkpointer
from tests.support.graphs import Bank, Clock, chain, refund_graph
from tests.support.servers import wait_until
from tests.support.worker import exit_code, process
from tests.traces.spans import approve, id_of, links_of, shop

RUN = "invoke_workflow shop"


def refunds(saver, make_runner=Runner, policy=None, **options):
    graph = refund_graph(Bank().refund, {"policy": policy}).compile(checkpointer=saver)
    return make_runner(graph, name="shop", **options)


def ask(runner, **options):
    return runner.start({"amount": 5}, thread_id="t", **options).pending[0].id


def test_an_answer_joins_the_trace_that_asked(spans, saver, make_runner):
    runner = refunds(saver, make_runner, clock=(clock := Clock()))
    pending_id = ask(runner)
    clock.now += 7200
    runner.resume(pending_id, "approve")

    assert spans.paths() == [
        f"{RUN} > node approve",
        RUN,
        f"{RUN} > wait approve",
        f"{RUN} > {RUN} > node approve",
        f"{RUN} > {RUN} > node pay > execute_tool refund",
        f"{RUN} > {RUN} > node pay",
        f"{RUN} > {RUN}",
    ]
    [wait] = spans.named("wait")
    began, ended = (datetime.fromisoformat(wait[each]) for each in ("start_time", "end_time"))
    assert (ended - began).total_seconds() == 7200
    assert wait["attributes"] == {
        "gen_ai.conversation.id": "t",
        "agentkit.status": "answered",
        "agentkit.node": "approve",
        "agentkit.request.id": pending_id,
        "agentkit.request.kind": "approval",
        "agentkit.request.action": "refund",
        "agentkit.request.decision": "approve",
    }


def test_an_answer_within_a_request_is_linked_both_ways(spans, saver, make_runner):
    runner = refunds(saver, make_runner)
    with spans.opened("POST chat"):
        pending_id = ask(runner)
    with spans.opened("POST answer"):
        runner.resume(pending_id, "approve")

    assert spans.paths(RUN) == [f"POST chat > {RUN}", f"POST answer > {RUN}"]
    assert spans.paths("wait") == [f"POST chat > {RUN} > wait approve"]
    asked, answered = spans.named(RUN)
    assert links_of(answered) == [id_of(asked)]
    assert links_of(spans.named("wait")[0]) == [id_of(spans.named("POST answer")[0])]


def test_a_deferred_run_goes_on_in_the_trace_of_its_request(spans, saver, make_runner):
    runner = refunds(saver, make_runner)
    pending_id = ask(runner)
    with spans.opened("POST answer"):
        runner.resume(pending_id, "approve", defer=True)
    with spans.opened("cron"):
        runner.sweep()

    assert spans.paths("node pay") == [f"POST answer > {RUN} > {RUN} > node pay"]
    assert spans.values(RUN) == ["waiting", "deferred", "done"]
    assert spans.values(RUN, "agentkit.run.kind") == ["start", "resume", "queued"]
    assert links_of(spans.named(RUN)[-1]) == [id_of(spans.named("cron")[0])]


def test_a_wait_ends_once_with_the_last_vote(spans, memory):
    runner = refunds(memory, policy=ApprovalPolicy(approvers=2))
    runner.resume(pending_id := ask(runner), "approve", by="ann")
    assert (spans.values("wait"), spans.values(RUN)) == ([], ["waiting"])
    runner.resume(pending_id, "approve", by="bob")
    assert spans.values("wait") == ["answered"]


@pytest.mark.parametrize("ending", ["expiry", "cancel", "new input"])
def test_a_wait_that_nobody_answers_has_its_span_too(spans, memory, make_runner, ending):
    runner = refunds(memory, make_runner, ApprovalPolicy(expires_in=60), clock=(clock := Clock()))
    with spans.opened("POST"):
        ask(runner)
    if ending == "expiry":
        clock.now += 61
        runner.sweep()
    elif ending == "cancel":
        runner.cancel("t")
    else:
        ask(runner, supersede=True)

    assert spans.paths("wait") == [f"POST > {RUN} > wait approve"]
    assert spans.values("wait") == ["expired" if ending == "expiry" else "superseded"]
    assert len(spans.traces()) == (2 if ending == "new input" else 1)
    assert spans.errors() == []


def test_a_run_that_is_cancelled_has_not_failed(spans, memory):
    def first(state):
        runner.cancel("t", wait=0)

    def second(state):
        return {}

    runner = Runner(chain(first, second).compile(checkpointer=memory), name="shop")
    assert runner.start({}, thread_id="t").status == "cancelled"
    assert (spans.values(RUN), spans.errors()) == (["cancelled"], [])


def test_a_thread_from_before_tracing_is_traced_from_its_answer(start_tracing, memory):
    pending_id = ask(runner := refunds(memory))
    spans = start_tracing()
    with spans.opened("POST"):
        runner.resume(pending_id, "approve")
    assert spans.paths("wait") + spans.paths(RUN) == ["POST > wait approve", f"POST > {RUN}"]


def test_the_samplers_first_decision_holds_across_a_pause(start_tracing, memory):
    start_tracing(sampler=ParentBased(ALWAYS_OFF))
    pending_id = ask(runner := refunds(memory))
    spans = start_tracing(sampler=ParentBased(ALWAYS_ON))
    assert runner.resume(pending_id, "approve").status == "done"
    assert spans.all() == []


def test_a_recovery_joins_the_trace_of_a_process_that_was_killed(spans, url, tmp_path):
    with open_checkpointer(url) as saver:
        pending_id = ask(runner := shop(saver))
        Path("die").touch()
        with process(approve, url, tmp_path, pending_id) as child:
            assert exit_code(child) == -signal.SIGKILL
        assert runner.recover("t").status == "done"

    assert len(spans.traces()) == 1
    assert spans.paths("wait") == [f"{RUN} > wait approve"]
    assert spans.paths("node approve") == [f"{RUN} > node approve", "? > node approve"]
    assert spans.paths("execute_tool") == [f"{RUN} > {RUN} > node pay > execute_tool refund"]
    assert spans.values("execute_tool", "agentkit.effect.attempt") == [2]


def test_a_celery_worker_goes_on_in_the_hosts_trace(spans, launch, workers, database):
    launch("traced_shop", module="traces.spans")
    runner = shop(database)
    with spans.opened("POST chat"):
        workers.start(runner, {"amount": 5})
    wait_until(runner.inbox)
    with spans.opened("POST answer"):
        workers.resume(runner, runner.inbox()[0].id, "approve")
    wait_until(lambda: len(spans.named(RUN)) == 4)

    assert [*dict.fromkeys(spans.paths("node"))] == [
        f"POST chat > {RUN} > {RUN} > node approve",
        f"POST answer > {RUN} > {RUN} > node approve",
        f"POST answer > {RUN} > {RUN} > node pay",
    ]
