import asyncio
import threading

import pytest
from langgraph.graph import START, StateGraph
from langgraph.runtime import RunControl
from langgraph.types import interrupt

from agentkit import (
    ConfigurationError,
    FanOutState,
    HandoffBrief,
    Monitor,
    Runner,
    StoreError,
    make_fan_out,
)
from tests.support.servers import wait_until


class State(FanOutState, total=False):
    topics: list[str]
    secret: str
    joins: int


def briefs(state):
    return [HandoffBrief(sender="boss", receiver="work", objective=t) for t in state["topics"]]


def team(worker, saver=None, briefs=briefs, **options):
    builder = StateGraph(State).add_edge(START, "work")
    builder.add_node("work", make_fan_out(briefs, worker, on_done="join", **options))
    builder.add_node("join", lambda state: {"joins": state.get("joins", 0) + 1})
    return builder.compile(checkpointer=saver)


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    if request.param == "sync":
        return lambda graph, input: graph.invoke(input)
    return lambda graph, input: asyncio.run(graph.ainvoke(input))


def results(state):
    return [branch["result"] for branch in state["branches"]]


def test_results_come_in_the_order_of_the_briefs_whoever_ends_first(invoke):
    ended = []

    def last_first(brief):
        wait_until(lambda: len(ended) == 2 - int(brief.objective))
        ended.append(brief.objective)
        return brief.objective

    state = invoke(team(last_first), {"topics": ["0", "1", "2"]})
    assert (ended, results(state), state["joins"]) == (["2", "1", "0"], ["0", "1", "2"], 1)
    assert [record["brief"]["objective"] for record in state["handoffs"]] == ["0", "1", "2"]


def test_a_worker_sees_its_brief_and_nothing_else(invoke):
    state = invoke(team(lambda brief: brief.model_dump()), {"topics": ["a"], "secret": "hidden"})
    assert results(state) == [briefs({"topics": ["a"]})[0].model_dump()]


@pytest.mark.parametrize("topics", [[], ["bad"], ["bad", "bad"], ["good", "bad"]])
def test_a_failure_is_a_gap_and_the_join_runs_once(invoke, topics):
    def worker(brief):
        if brief.objective == "bad":
            raise OSError("no route, password=hunter22")
        return "found"

    state = invoke(team(worker), {"topics": topics})
    expected = {"good": ("done", ""), "bad": ("gap", "OSError: no route, password=***")}
    assert [(b["status"], b["error"]) for b in state["branches"]] == [expected[t] for t in topics]
    assert state["joins"] == 1


@pytest.mark.parametrize("is_async", [False, True])
def test_no_more_branches_work_at_once_than_allowed(invoke, is_async):
    at_work, counts, pair = set(), [], threading.Barrier(2, timeout=30)

    def worker(brief):
        at_work.add(brief.objective)
        pair.wait()
        counts.append(len(at_work))
        at_work.remove(brief.objective)

    async def aworker(brief):
        await asyncio.to_thread(worker, brief)

    graph = team(aworker if is_async else worker, max_concurrency=2)
    state = invoke(graph, {"topics": [*map(str, range(20))]})
    assert (max(counts), len(counts)) == (2, 20)
    assert {branch["status"] for branch in state["branches"]} == {"done"}


def test_a_branch_may_pause_and_the_finished_ones_do_not_run_again(make_runner, saver):
    ran = []

    def worker(brief):
        ran.append(brief.objective)
        return interrupt("Which?") if brief.objective == "ask" else "sure"

    runner = make_runner(team(worker, saver))
    run = runner.resume(runner.start({"topics": ["ask", "know"]}).pending[0].id, "this")
    assert (results(run.values), run.values["joins"], ran.count("know")) == (["this", "sure"], 1, 1)


def test_a_new_round_replaces_the_last(memory):
    runner = Runner(team(lambda brief: brief.objective, memory))
    runner.start({"topics": ["a", "b"]}, thread_id="t")
    assert results(runner.start({"topics": ["c"]}, thread_id="t").values) == ["c"]
    assert results(runner.start({"topics": []}, thread_id="t").values) == []


def test_a_subgraph_is_given_the_briefs_fields(invoke):
    inner = StateGraph(dict).add_node("shout", lambda s: {"said": s["objective"].upper()})
    state = invoke(team(inner.add_edge(START, "shout").compile()), {"topics": ["a"]})
    assert results(state) == [{"said": "A"}]


def test_too_many_briefs_or_the_wrong_kind_are_refused_before_any_is_sent():
    sent = []
    with pytest.raises(ConfigurationError, match="more than 2 briefs"):
        team(sent.append, max_briefs=2).invoke({"topics": ["a", "b", "c"]})
    with pytest.raises(ConfigurationError, match="HandoffBrief, not str"):
        team(sent.append, briefs=lambda state: state["topics"]).invoke({"topics": ["a"]})
    assert sent == []


def test_a_misspelt_join_fails_at_compile():
    builder = StateGraph(State).add_node("work", make_fan_out(briefs, print, on_done="jion"))
    with pytest.raises(ValueError, match="jion"):
        builder.add_edge(START, "work").compile()


def test_a_drain_starts_no_further_branch_and_the_recovery_runs_the_rest(make_runner, memory):
    control, ran = RunControl(), []

    def worker(brief):
        ran.append(brief.objective)
        control.request_drain()

    runner = make_runner(team(worker, memory, max_concurrency=1))
    run = runner.start({"topics": [*"abcde"]}, control=control)
    assert (run.status, len(ran)) == ("stalled", 1)
    assert (runner.recover(run.thread_id).values["joins"], sorted(ran)) == (1, [*"abcde"])


def test_a_database_outage_in_a_branch_is_no_gap(memory):
    outages = [StoreError("The database is away.")]

    def worker(brief):
        if outages:
            raise outages.pop()
        return "found"

    runner = Runner(team(worker, memory))
    with pytest.raises(StoreError):
        runner.start({"topics": ["a"]}, thread_id="t")
    assert results(runner.recover("t").values) == ["found"]
    assert Monitor(memory).health().graphs[runner.name].errors == 1
