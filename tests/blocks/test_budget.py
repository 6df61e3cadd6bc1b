import asyncio
import threading

import pytest
from langgraph.graph import END, START, StateGraph
from langgraph.types import RetryPolicy, Send, interrupt

from agentkit import (
    Budget,
    BudgetExceededError,
    BudgetState,
    ConfigurationError,
    FanOutState,
    HandoffBrief,
    RecoveryState,
    Runner,
    make_error_handler,
    make_fan_out,
)
from agentkit.testing import ScriptedModel
from tests.support.graphs import Clock


class State(BudgetState, FanOutState, RecoveryState, total=False):
    report: str


def chatty(**options):
    return ScriptedModel(["more"] * 100, **{"tokens": (900, 100), **options})


def looping(budget, work, saver=None, then="work", **options):
    builder = StateGraph(State).add_edge(START, "work")
    builder.add_node("work", budget.guard(work, then=then, on_exhausted="partial"), **options)
    builder.add_node("ask", lambda state: interrupt("More?") and None).add_edge("ask", "work")
    builder.add_node("partial", lambda state: {"report": Budget.spent(state).stopped})
    return builder.compile(checkpointer=saver)


def calling(model):
    def work(state):
        model.invoke("go on")

    return work


@pytest.mark.parametrize(
    ("limits", "calls", "reason"),
    [
        ({"calls": 3}, 3, "3 model calls"),
        ({"tokens": 2500}, 3, "2,500 tokens"),
        ({"cost": 0.0005}, 3, "$0.0005"),
        ({"calls": 9, "tokens": 1000}, 1, "1,000 tokens"),
    ],
)
@pytest.mark.parametrize("is_async", [False, True])
def test_an_endless_loop_ends_at_the_first_limit(limits, calls, reason, is_async):
    model = chatty(model_name="gpt-4o-mini")
    graph = looping(Budget(**limits), calling(model))
    state = asyncio.run(graph.ainvoke({})) if is_async else graph.invoke({})
    assert state["report"] == f"The budget of {reason} is used up."
    spent = Budget.spent(state).usage
    assert (len(model.prompts), spent.calls, spent.total_tokens) == (calls, calls, 1000 * calls)


def test_a_loop_inside_one_node_is_stopped_too():
    model = chatty()

    async def endless(state):
        while True:
            await model.ainvoke("go on")

    state = asyncio.run(looping(Budget(calls=4), endless).ainvoke({}))
    assert (len(model.prompts), Budget.spent(state).usage.calls) == (4, 4)


def test_work_is_timed_and_waiting_for_a_person_is_not(make_runner, memory):
    clock = Clock()

    def work(state):
        clock.now += 4

    runner = make_runner(looping(Budget(seconds=10, clock=clock), work, memory, then="ask"))
    run = runner.start({})
    while run.pending:
        clock.now += 3600
        run = runner.resume(run.pending[0].id, True)
    assert (Budget.spent(run.values).seconds, "10 s" in run.values["report"]) == (12, True)


def test_it_is_summed_across_resumes_by_other_runners(saver):
    model = chatty()

    def runner():
        return Runner(looping(Budget(calls=3), calling(model), saver, then="ask"))

    run = runner().start({})
    while run.pending:
        run = runner().resume(run.pending[0].id, True)
    assert (len(model.prompts), run.status) == (3, "done")


def fanned(budget, worker, width):
    briefs = [HandoffBrief(sender="a", receiver="b", objective="o")] * width
    fan_out = make_fan_out(lambda state: briefs, worker, on_done=END, budget=budget)
    return StateGraph(State).add_node("work", fan_out).add_edge(START, "work").compile()


def test_parallel_branches_share_a_limit_on_calls_exactly():
    model = chatty()
    state = fanned(Budget(calls=5), lambda brief: model.invoke("go").text, 12).invoke({})
    assert len(model.prompts) == Budget.spent(state).usage.calls == 5
    assert sorted(branch["status"] for branch in state["branches"]) == ["done"] * 5 + ["gap"] * 7


def test_the_largest_overshoot_is_one_call_a_running_branch():
    together = threading.Barrier(4, timeout=30)
    model = ScriptedModel([lambda prompt: str(together.wait())] * 4, tokens=(900, 100))

    def endless(brief):
        while True:
            model.invoke("go")

    state = fanned(Budget(tokens=1), endless, 9).invoke({})
    assert Budget.spent(state).usage.total_tokens == 4000
    model.assert_done()


def test_any_node_can_trip_it():
    def give_up(state):
        raise BudgetExceededError("The client's credit ran out.")

    assert looping(Budget(), give_up).invoke({})["report"] == "The client's credit ran out."


def test_other_costs_can_be_charged():
    state = looping(Budget(cost=1), lambda state: Budget.charge(0.25)).invoke({})
    assert Budget.spent(state).usage.cost == 1
    with pytest.raises(ConfigurationError, match="guards"):
        Budget.charge(1)


def test_a_model_that_reports_nothing_cannot_spend_without_bound():
    blind, counted = chatty(tokens=None), chatty(tokens=None)
    assert "limit on calls" in looping(Budget(cost=5), calling(blind)).invoke({})["report"]
    state = looping(Budget(cost=5, calls=3), calling(counted)).invoke({})
    assert (len(blind.prompts), len(counted.prompts)) == (1, 3)
    assert Budget.spent(state).usage.cost is None


@pytest.mark.parametrize(
    "options",
    [
        {"retry_policy": RetryPolicy(0, max_attempts=50, jitter=False, retry_on=OSError)},
        {
            "error_handler": make_error_handler(
                on_retry="work", on_escalate=END, sleep=lambda seconds: None
            )
        },
    ],
    ids=["retry_policy", "error_handler"],
)
def test_the_calls_of_failed_attempts_count(options):
    model = ScriptedModel([ConnectionError("down")] * 50)
    state = looping(Budget(calls=2), calling(model), **options).invoke({})
    assert (len(model.prompts), state["report"]) == (2, "The budget of 2 model calls is used up.")


def test_one_budget_serves_many_threads(memory):
    model = chatty()
    runner = Runner(looping(Budget(calls=2), calling(model), memory))
    assert [Budget.spent(runner.start({}).values).usage.calls for _ in range(3)] == [2, 2, 2]


@pytest.mark.parametrize("limits", [{"calls": 0}, {"tokens": 1.5}, {"cost": float("nan")}])
def test_a_bad_limit_is_refused(limits):
    with pytest.raises(ConfigurationError, match=next(iter(limits))):
        Budget(**limits)


def test_a_state_without_its_key_is_named():
    builder = StateGraph(FanOutState).add_node("work", Budget().guard(lambda state: None))
    with pytest.raises(ConfigurationError, match="BudgetState"):
        builder.add_edge(START, "work").compile().invoke({})


def test_what_a_node_spent_before_it_paused_is_known_to_the_next_call(make_runner, saver):
    model = chatty()

    def think_and_ask(state):
        for _ in range(9):
            model.invoke("go on")
            interrupt("More?")

    runner = make_runner(looping(Budget(calls=4), think_and_ask, saver))
    run = runner.start({})
    while run.pending:
        run = runner.resume(run.pending[0].id, True)
    assert len(model.prompts) == Budget.spent(run.values).usage.calls == 4


def test_a_recovery_knows_what_the_failed_step_spent(memory):
    model, outages = chatty(), [OSError("down")]

    def work(state):
        model.invoke("go on")
        if outages:
            raise outages.pop()

    runner = Runner(looping(Budget(calls=3), work, memory))
    with pytest.raises(OSError, match="down"):
        runner.start({}, thread_id="t")
    assert Budget.spent(runner.recover("t").values).usage.calls == len(model.prompts) == 3


def test_a_charge_counts_in_every_guard_around_it():
    inner = looping(Budget(cost=100), lambda state: Budget.charge(1))
    assert Budget.spent(looping(Budget(cost=2), inner).invoke({})).usage.cost == 2


def test_a_send_must_bring_the_spending_along():
    def sending(*keys):
        def send(state):
            done = Budget.spent(state).stopped
            return END if done else Send("work", {key: state[key] for key in keys})

        builder = StateGraph(State).add_node("work", Budget(calls=2).guard(calling(chatty())))
        return builder.add_conditional_edges(START, send).add_conditional_edges("work", send)

    with pytest.raises(ConfigurationError, match="reached by a Send"):
        sending().compile().invoke({})
    assert Budget.spent(sending("spending").compile().invoke({})).usage.calls == 2
