from datetime import timedelta

import pytest
from langgraph.runtime import RunControl
from langgraph.types import Command

from agentkit import (
    InputError,
    InvalidAnswerError,
    NotPendingError,
    Runner,
    ThreadWaitingError,
    prune,
)
from tests.support.graphs import Bank, asking, chain, logged, refund_graph, side_by_side


def thread(thread_id):
    return {"configurable": {"thread_id": thread_id}}


def one(state):
    return {"log": ["one"]}


def two(state):
    return {"log": ["two"]}


def test_filters_and_pages_oldest_first(saver, make_runner):
    refunds = make_runner(refund_graph(Bank().refund).compile(checkpointer=saver), name="refunds")
    other = make_runner(chain(asking("go?")).compile(checkpointer=saver), name="other")
    asked = [refunds.start({"amount": n}, thread_id=f"t{n}").pending[0] for n in range(4)]
    foreign = other.start({"log": []}).pending

    assert refunds.inbox() == asked
    assert refunds.inbox(limit=2) == asked[:2]
    refunds.resume(asked[1].id, "reject")
    assert refunds.inbox(after=asked[1].id) == asked[2:]
    assert refunds.inbox(thread_id="t3") == asked[3:]
    assert other.inbox(all_graphs=True, name="refund") == [asked[0], *asked[2:]]
    assert (other.inbox(), foreign[0].graph) == (foreign, "other")
    with pytest.raises(NotPendingError, match="belongs to the graph 'other'"):
        refunds.resume(foreign[0].id, "yes")


def test_is_rebuilt_for_threads_that_paused_without_the_runner(saver, make_runner):
    graph = chain(one, asking("go?")).compile(checkpointer=saver)
    graph.invoke({"log": []}, thread("waiting"))
    graph.invoke({"log": []}, thread("finished"))
    graph.invoke(Command(resume="yes"), thread("finished"))
    chain(two, asking("theirs?")).compile(checkpointer=saver).invoke({"log": []}, thread("foreign"))

    runner = make_runner(graph)
    assert runner.inbox() == []
    (pending,) = runner.rebuild_inbox()
    assert (runner.inbox(), runner.rebuild_inbox()) == ([pending], [pending])
    assert logged(runner.resume(pending.id, "yes")) == ["one", ("go?", "yes")]


def test_input_does_not_drop_a_pause_that_the_runner_has_not_seen(memory):
    graph = chain(asking("go?")).compile(checkpointer=memory)
    graph.invoke({"log": []}, thread("t"))
    with pytest.raises(ThreadWaitingError):
        Runner(graph).start({"log": []}, thread_id="t")


def test_a_request_that_was_answered_outside_the_runner_is_no_longer_pending(memory):
    graph = chain(asking("go?")).compile(checkpointer=memory)
    runner = Runner(graph)
    (pending,) = runner.start({"log": []}, thread_id="t").pending
    graph.invoke(Command(resume="no"), thread("t"))
    with pytest.raises(NotPendingError):
        runner.resume(pending.id, "yes")
    assert (runner.get("t").status, logged(runner.get("t"))) == ("done", [("go?", "no")])


@pytest.mark.parametrize("stop", [{"interrupt_before": ["two"]}, {"interrupt_after": ["one"]}])
@pytest.mark.parametrize("in_subgraph", [False, True])
def test_a_static_breakpoint_is_a_request(memory, make_runner, stop, in_subgraph):
    if in_subgraph:
        graph = side_by_side(inner=chain(one, two).compile(**stop)).compile(checkpointer=memory)
    else:
        graph = chain(one, two).compile(checkpointer=memory, **stop)
    runner = make_runner(graph)
    run = runner.start({"log": []}, thread_id="t")
    (pending,) = runner.inbox()
    assert (run.status, pending.kind, runner.recover("t")) == ("waiting", "breakpoint", run)
    with pytest.raises(InvalidAnswerError):
        runner.resume(pending.id, "reject")
    assert logged(runner.resume(pending.id, "approve")) == ["one", "two"]


def test_a_breakpoint_and_then_a_question_in_the_same_node(memory):
    runner = Runner(chain(asking("go?")).compile(checkpointer=memory, interrupt_before="*"))
    (question,) = runner.resume(runner.start({"log": []}).pending[0].id, "continue").pending
    assert logged(runner.resume(question.id, "yes")) == [("go?", "yes")]


def test_answering_a_sibling_does_not_run_through_a_breakpoint(memory):
    inner = chain(one, two).compile(interrupt_before=["two"])
    runner = Runner(side_by_side(inner=inner, ask=asking("go?")).compile(checkpointer=memory))
    question, stop = runner.start({"log": []}).pending
    assert runner.resume(question.id, "yes").pending == [stop]
    assert logged(runner.resume(stop.id, "approve")) == [("go?", "yes"), "one", "two"]


def test_a_drain_does_not_hide_a_breakpoint(memory):
    control = RunControl()

    def first(state):
        control.request_drain()

    runner = Runner(chain(first, two).compile(checkpointer=memory, interrupt_before=["two"]))
    assert runner.start({"log": []}, control=control).status == "waiting"


def test_the_hook_hears_of_each_request_once_and_may_answer(saver, make_runner):
    graph = side_by_side(a=asking("a"), b=asking("b")).compile(checkpointer=saver)
    told = []

    def hook(pending):
        told.append(pending.value)
        if pending.value == "a":
            runner_with_hook.resume(pending.id, "automatic", wait=0)

    runner_with_hook = Runner(graph, on_request=hook)
    runner = make_runner(graph, on_request=hook)
    runner.start({"log": []})
    runner.sweep()
    assert (sorted(told), [pending.value for pending in runner.inbox()]) == (["a", "b"], ["b"])


def test_a_failing_hook_loses_nothing_and_the_sweep_tells_it_again(memory, make_runner, caplog):
    told = []

    async def hook(pending):
        told.append(pending)
        if len(told) == 1:
            raise ConnectionError("no route, token=hunter2")

    runner = make_runner(chain(asking("go?")).compile(checkpointer=memory), on_request=hook)
    run = runner.start({"log": []})
    runner.sweep()
    runner.sweep()
    assert told == run.pending * 2
    assert "no route, token=***" in caplog.text


def test_paging_goes_on_from_a_request_that_was_pruned_meanwhile(saver):
    runner = Runner(refund_graph(Bank().refund).compile(checkpointer=saver))
    first, *rest = [runner.start({"amount": n}).pending[0] for n in range(3)]
    runner.resume(first.id, "reject")
    assert prune(saver, older_than=timedelta(0)).threads == 1

    assert runner.inbox(after=first.id) == rest
    with pytest.raises(InputError, match="no request 'mistyped'"):
        runner.inbox(after="mistyped")
