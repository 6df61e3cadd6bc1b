from contextlib import suppress
from datetime import timedelta

import pytest
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, StateGraph
from prometheus_client.parser import text_string_to_metric_families

from agentkit import (
    AlertRules,
    CircuitBreaker,
    ConfigurationError,
    Monitor,
    Runner,
    SupervisorState,
    make_supervisor,
)
from agentkit.testing import ScriptedModel
from tests.runner.test_unattended import dying, kill
from tests.support.graphs import Clock, asking, chain


@pytest.fixture
def clock():
    return Clock()


def timed(saver, clock, name="shop"):
    """A run takes as many seconds as its input says, and fails on a negative number."""

    def work(state):
        clock.now += abs(state["log"][-1])
        if state["log"][-1] < 0:
            raise ValueError("bad")

    runner = Runner(chain(work).compile(checkpointer=saver), name=name, clock=clock)

    def run(*durations):
        for seconds in durations:
            with suppress(ValueError):
                runner.start({"log": [seconds]})

    return run


def rules_fired(monitor):
    return [(alert.graph, alert.rule, alert.severity) for alert in monitor.health().alerts]


def test_runs_errors_and_working_time_by_graph_within_the_window(saver, clock):
    timed(saver, clock, "old")(-1)
    clock.now += 7200
    timed(saver, clock)(*range(1, 20), -20)
    timed(saver, clock, "other")(1)
    health = Monitor(saver, window=timedelta(hours=1), clock=clock).health()
    shop = health.graphs["shop"]
    assert ([*health.graphs], shop.runs, shop.errors) == (["other", "shop"], 20, 1)
    assert vars(shop.working_time) == {"count": 20, "mean": 10.5, "p50": 10, "p95": 19}
    assert (shop.error_rate, health.alerts) == (0.05, [])


def test_waiting_for_review_is_apart_from_work_and_a_hand_over_is_no_run(saver, clock):
    runner = Runner(chain(asking("Go?")).compile(checkpointer=saver), name="g", clock=clock)
    first, _ = (runner.start({"log": []}) for _ in range(2))
    clock.now += 7200
    runner.resume(first.pending[0].id, "yes", defer=True)
    runner.sweep()
    health = Monitor(saver, clock=clock).health()
    g = health.graphs["g"]
    assert (g.runs, g.errors, g.working_time.p95, g.review_wait.mean) == (3, 0, 0, 7200)
    assert (g.waiting, g.longest_wait, health.alerts) == (1, 7200, [])


def test_any_graphs_model_calls_are_counted_and_the_unpriced_are_flagged(make_runner, saver):
    priced = ScriptedModel(["a", "b"], tokens=(1000, 100), model_name="gpt-4o-mini")
    local = ScriptedModel(["a", "b"], tokens=(5, 5))
    for name, model in {"priced": priced, "local": local}.items():

        def think(state, model=model):
            return {"log": [model.invoke("hm").text, model.invoke("hm").text]}

        make_runner(chain(think).compile(checkpointer=saver), name=name).start({"log": []})
    local, priced = Monitor(saver).health().graphs.values()
    assert (priced.tokens, priced.cost, priced.unknown) == (2200, pytest.approx(0.00042), [])
    assert (local.tokens, local.unknown) == (20, ["cost"])


def test_errors_are_critical_and_slowness_warns_and_both_can_be_adjusted(memory, clock):
    timed(memory, clock)(*[1] * 17, 61, -61)
    monitor = Monitor(memory, clock=clock)
    assert rules_fired(monitor) == [
        ("shop", "error_rate", "critical"),
        ("shop", "p95_seconds", "warning"),
    ]
    lax = Monitor(memory, rules=AlertRules(error_rate=0.1, p95_seconds=None), clock=clock)
    assert (monitor.health().is_critical, rules_fired(lax)) == (True, [])


def test_a_killed_run_shows_as_no_progress_and_once_recovered_as_an_error(saver, clock):
    runner = Runner(dying([]).compile(checkpointer=saver), name="g", clock=clock)
    kill(runner.start, {"log": []}, thread_id="t")
    monitor = Monitor(saver, clock=clock)
    clock.now += 3500
    assert rules_fired(monitor) == []
    clock.now += 200
    assert rules_fired(monitor) == [("g", "idle_seconds", "warning")]
    kill(runner.recover, "t")
    assert rules_fired(monitor) == [("g", "error_rate", "critical")]


def test_a_long_run_whose_nodes_keep_ending_makes_progress(memory, clock):
    def early(state):
        clock.now += 3000

    def late(state):
        clock.now += 3000
        return {"log": [Monitor(memory, clock=clock).health().graphs["g"].longest_idle]}

    def between(state):
        pass

    graph = chain(early, between, late).compile(checkpointer=memory)
    run = Runner(graph, name="g", clock=clock).start({"log": []})
    assert run.values["log"] == [pytest.approx(3000, abs=60)]


@pytest.mark.parametrize(("needed", "fired"), [(8, []), (9, [("g", "cap_used", "warning")])])
def test_a_supervisor_near_its_cap_warns(memory, needed, fired):
    rules = {"work": lambda state: len(state["decisions"]) < needed}
    builder = StateGraph(SupervisorState).add_node("work", lambda state: None)
    builder.add_node("boss", make_supervisor(rules=rules, max_steps=10, max_repeats=None))
    builder.add_edge(START, "boss").add_edge("work", "boss")
    Runner(builder.compile(checkpointer=memory), name="g").start({})
    assert rules_fired(Monitor(memory)) == fired


def test_the_recursion_limit_is_a_step_cap_too(memory):
    def spin(state):
        pass

    runner = Runner(chain(spin).add_edge("spin", "spin").compile(checkpointer=memory), name="g")
    with pytest.raises(GraphRecursionError):
        runner.start({"log": []}, config={"recursion_limit": 20})
    assert Monitor(memory).health().graphs["g"].cap_used == 1


def test_the_hook_hears_once_an_episode_and_again_if_it_failed(memory, clock):
    heard = []

    async def hook(alert):
        heard.append(alert.rule)
        if len(heard) == 1:
            raise OSError("pager is down")

    run, monitor = timed(memory, clock), Monitor(memory, on_alert=hook, clock=clock)
    counts = []
    for durations in ([-1], [], [], [1] * 19, [-1]):
        run(*durations)
        monitor.check()
        counts.append(len(heard))
    assert counts == [1, 2, 2, 2, 3]


def test_prometheus_reads_the_figures_the_alerts_and_the_breakers(memory, clock):
    timed(memory, clock, 'a "shop"')(2, -4)
    breaker = CircuitBreaker(name="The mill", failure_threshold=1)
    with suppress(TimeoutError), breaker.guard():
        raise TimeoutError
    families = text_string_to_metric_families(Monitor(memory, clock=clock).metrics().decode())
    samples = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert samples["agentkit_error_ratio", 'a "shop"'] == 0.5
    assert samples["agentkit_working_seconds", 'a "shop"', "mean"] == 3
    assert samples["agentkit_alert", 'a "shop"', "error_rate", "critical"] == 1
    assert [samples["agentkit_breakers", "The mill", s] for s in ("open", "closed")] == [1, 0]


def test_a_percentage_is_not_taken_for_a_share():
    with pytest.raises(ConfigurationError, match="from 0 to 1"):
        AlertRules(error_rate=5)
