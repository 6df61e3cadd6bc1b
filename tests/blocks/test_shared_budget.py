"""One thread has one count of its spending, wherever in the graph it is spent."""

from contextlib import suppress

import pytest
from langgraph.graph import END, START, StateGraph
from langgraph.types import Overwrite, RetryPolicy, Send

from agentkit import Budget, BudgetState, Runner
from agentkit.testing import ScriptedModel

RETRY = RetryPolicy(initial_interval=0, jitter=False, max_attempts=8, retry_on=ConnectionError)


@pytest.fixture
def model():
    return ScriptedModel(["Done"] * 200)


def calling(model, times=1, then_raise=None):
    def work(state):
        for _ in range(times):
            model.invoke("Go on")
        if then_raise:
            raise then_raise

    return work


def only(node, **options):
    return StateGraph(BudgetState).add_node("work", node, **options).add_edge(START, "work")


def endless(model, calls):
    return only(Budget(calls=calls).guard(calling(model), then="work", on_exhausted=END))


def test_parallel_subgraphs_share_the_limit(make_runner, saver, model):
    builder = StateGraph(BudgetState).add_node("agent", endless(model, 10).compile())
    builder.add_conditional_edges(START, lambda _: [Send("agent", {"spending": []})] * 8)

    run = make_runner(builder.compile(saver)).start({})

    assert len(model.prompts) == Budget.spent(run.values).usage.calls == 10


def test_a_send_need_not_carry_the_spending(make_runner, saver, model):
    builder = StateGraph(BudgetState).add_node("work", Budget(calls=5).guard(calling(model, 2)))
    builder.add_conditional_edges(START, lambda _: [Send("work", {"item": 1})] * 4)
    runner = make_runner(builder.compile(saver))
    for _ in range(2):
        runner.start({}, thread_id="t")
    assert len(model.prompts) == 5


def test_the_attempts_at_a_subgraph_all_count(make_runner, saver, model):
    inner = only(Budget(calls=10).guard(calling(model, 4, ConnectionError()))).compile()
    run = make_runner(only(inner, retry_policy=RETRY).compile(saver)).start({})
    assert (run.status, len(model.prompts)) == ("done", 10)


def test_new_input_does_not_forget_what_a_failed_step_spent(make_runner, saver, model):
    runner = make_runner(
        only(Budget(calls=10).guard(calling(model, 4, ValueError()))).compile(saver)
    )
    for _ in range(8):
        with suppress(ValueError):
            runner.start({}, thread_id="t")
    assert len(model.prompts) == 10
    assert "10 model calls" in Budget.spent(runner.get("t").values).stopped


def test_threads_do_not_share_a_count(saver, model):
    runner = Runner(endless(model, 3).compile(saver))
    runner.start({})
    runner.start({})
    assert len(model.prompts) == 6


@pytest.mark.parametrize("by", ["input", "update_state"])
def test_overwriting_the_spending_starts_the_count_afresh(saver, model, by):
    runner, afresh = Runner(endless(model, 3).compile(saver)), {"spending": Overwrite([])}
    runner.start({}, thread_id="t")
    runner.start({}, thread_id="t")
    assert len(model.prompts) == 3

    if by == "update_state":
        runner.graph.update_state({"configurable": {"thread_id": "t"}}, afresh)
    runner.start(afresh if by == "input" else {}, thread_id="t")

    assert len(model.prompts) == 6


def test_a_subgraph_that_starts_afresh_is_still_held_by_the_guard_around_it(saver, model):
    inner = StateGraph(BudgetState).add_node("begin", lambda _: {"spending": Overwrite([])})
    inner.add_node("work", Budget(calls=3).guard(calling(model), then="work", on_exhausted=END))
    inner.add_edge(START, "begin").add_edge("begin", "work")
    outer = Budget(calls=7).guard(inner.compile(), then="work", on_exhausted=END)

    Runner(only(outer).compile(saver)).start({})

    assert len(model.prompts) == 7


def test_a_fork_goes_on_from_what_had_been_spent(saver, model):
    runner = Runner(endless(model, 5).compile(saver))
    runner.start({}, thread_id="t")
    third = runner.history("t")[2]
    runner.fork("t", before=third.number)
    assert len(model.prompts) == 5 + 3
