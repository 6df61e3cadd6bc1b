import time
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Send
from pydantic import BaseModel, field_validator

from agentkit import (
    ConfigurationError,
    InputError,
    Runner,
    ThreadWaitingError,
    UnknownThreadError,
    make_wait,
    prune,
)
from tests.support.graphs import Clock, Log, asking, at_once, side_by_side
from tests.support.shop import Killed

DAY = 86_400


class Parcel(Log, total=False):
    packed: dict


class Packed(BaseModel):
    kilos: int

    @field_validator("kilos")
    @classmethod
    def can_be_lifted(cls, kilos):
        assert kilos < 30, "too heavy"
        return kilos


def logging(payload):
    return {"log": [payload]}


def packing(event="packed", ship=lambda state: {"log": ["shipped"]}, **options):
    options = {"timeout": timedelta(days=3), "on_event": "ship", "on_timeout": "late"} | options
    builder = side_by_side(Parcel, wait=make_wait(event, **options)).add_node("ship", ship)
    return builder.add_node("late", lambda state: {"log": ["late"]})


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def runner(saver, clock):
    return Runner(packing().compile(checkpointer=saver), clock=clock)


def begin(runner, thread_id="t", **options):
    return runner.start({"log": []}, thread_id=thread_id, **options)


def test_a_wait_says_what_it_is_for_and_asks_nobody(saver, make_runner, clock):
    told = []
    runner = make_runner(packing().compile(checkpointer=saver), clock=clock, on_request=told.append)
    run = begin(runner)
    (wait,) = run.waits
    assert (wait.node, wait.event, wait.until - wait.since) == ("wait", "packed", timedelta(days=3))
    assert (run.status, run.pending, runner.get("t")) == ("waiting", [], run)
    assert runner.inbox() == runner.inbox(thread_id="t") == runner.stalled() == runner.sweep() == []
    assert (runner.trace("t")[-1].waits_for, told) == (wait, [])

    run = runner.signal("t", "packed", {"kilos": 2}, by="depot")
    assert (run.status, run.values) == ("done", {"log": ["shipped"], "packed": {"kilos": 2}})
    assert [(entry.event, entry.name, entry.by) for entry in runner.audit("t")[1:]] == [
        ("wait_began", "packed", None),
        ("signalled", "packed", "depot"),
        ("event_taken", "packed", "depot"),
    ]


def test_a_sweep_applies_the_timeout(runner, clock):
    begin(runner)
    clock.now += 3 * DAY - 1
    assert runner.signal("t", "other").status == "waiting"
    assert runner.sweep() == []
    clock.now += 1
    assert runner.stalled() == ["t"]
    assert [run.values for run in runner.sweep()] == [{"log": ["late"]}]


@pytest.mark.parametrize("tenant", [None, "acme"])
def test_an_event_is_kept_for_a_thread_that_has_not_begun(runner, tenant):
    assert runner.signal("t", "packed", {"kilos": 2}, tenant=tenant) is None
    with pytest.raises(UnknownThreadError):
        runner.get("t")
    assert begin(runner, tenant="acme").values["log"] == ["shipped"]


def test_an_event_keeps_to_its_tenant_and_its_graph(runner, saver):
    runner.signal("t", "packed", tenant="other", idempotency_key="k")
    Runner(runner.graph, name="another").signal("t", "packed")
    assert begin(runner, tenant="acme").status == "waiting"
    with pytest.raises(UnknownThreadError):
        runner.signal("t", "packed", tenant="other")
    assert runner.signal("t", "packed", tenant="acme", idempotency_key="k").status == "done"


def test_the_key_of_another_tenant_hides_no_event(runner):
    runner.signal("t", "packed", tenant="other", idempotency_key="k")
    begin(runner, tenant="acme")
    assert runner.signal("t", "packed", idempotency_key="k").status == "done"


def test_a_fork_of_a_sleeping_thread_has_its_own_time_and_events(runner, clock):
    until = begin(runner).waits[0].until
    clock.now += DAY
    fork = runner.fork("t", before="wait", new_thread_id="f")
    assert fork.waits[0].until - until == timedelta(days=1)
    assert runner.signal("f", "packed", idempotency_key="k").status == "done"
    assert runner.get("t").status == "waiting"
    assert runner.signal("t", "packed", idempotency_key="k").status == "done"


def test_events_are_taken_in_order_and_a_repeat_counts_once(saver):
    builder = side_by_side(wait=make_wait("scan", update=logging)).add_edge("wait", "wait")
    runner = Runner(builder.compile(checkpointer=saver))
    runner.signal("t", "scan", 1, idempotency_key="a")
    runner.signal("t", "scan", 2)
    begin(runner)
    runner.signal("t", "scan", 1, idempotency_key="a")
    results = at_once(*[partial(runner.signal, "t", "scan", 3, idempotency_key="b")] * 4)
    assert not any(isinstance(result, Exception) for result in results)
    assert runner.get("t").values["log"] == [1, 2, 3]


@pytest.mark.parametrize(("sent_after", "log"), [(3 * DAY - 1, "shipped"), (3 * DAY + 1, "late")])
def test_the_time_of_sending_decides_however_late_a_worker_comes(
    runner, saver, clock, sent_after, log
):
    def hang(thread):
        clock.now += sent_after
        assert runner.signal("t", "packed", wait=0).values["log"] == []
        raise ConnectionError

    begin(runner)
    with pytest.raises(ConnectionError):  # It holds the thread while the event comes.
        Runner(runner.graph, options=hang, clock=clock).start(
            {"log": []}, thread_id="t", supersede=True
        )
    assert runner.stalled() == ["t"]
    clock.now += DAY
    assert [run.values["log"] for run in runner.sweep()] == [[log]]


def test_of_an_event_and_a_timeout_that_race_one_wins(runner, clock):
    later = Clock()
    later.now += 4 * DAY
    sweeper = Runner(runner.graph, clock=later)
    for thread_id in "abcdef":
        begin(runner, thread_id)
        at_once(partial(runner.signal, thread_id, "packed"), sweeper.sweep, sweeper.sweep)
        assert runner.get(thread_id).values["log"] in (["shipped"], ["late"])


def test_several_sweepers_fire_and_report_each_timer_once(runner, clock):
    for thread_id in "abcdefgh":
        begin(runner, thread_id)
    clock.now += 3 * DAY
    moved = [run for runs in at_once(*[runner.sweep] * 3) for run in runs]
    assert sorted((run.thread_id, *run.values["log"]) for run in moved) == [
        (thread_id, "late") for thread_id in "abcdefgh"
    ]


def test_what_a_deferring_call_has_ended_stays_listed_until_it_has_run(runner, clock):
    begin(runner, "a"), begin(runner, "b")
    runner.signal("a", "packed", defer=True)
    clock.now += 3 * DAY
    assert [run.status for run in runner.sweep(defer=True)] == ["running"]
    assert sorted(runner.stalled()) == ["a", "b"]
    assert sorted(run.values["log"] for run in runner.sweep()) == [["late"], ["shipped"]]
    assert runner.stalled() == []


def test_a_repeat_finishes_a_run_that_was_killed_after_the_event(memory):
    kills = [Killed()]

    def ship(state):
        if kills:
            raise kills.pop()
        return {"log": ["shipped"]}

    runner = Runner(packing(ship=ship).compile(checkpointer=memory))
    begin(runner)
    with pytest.raises(Killed):
        runner.signal("t", "packed", idempotency_key="k")
    assert runner.signal("t", "packed", idempotency_key="k").values["log"] == ["shipped"]


def test_a_timeout_is_worked_out_once_and_may_be_a_moment(memory, clock):
    moments = [datetime.fromtimestamp(clock.now + 60, UTC)]
    builder = packing(None, timeout=lambda state: moments.pop())
    runner = Runner(builder.compile(checkpointer=memory), clock=clock)
    assert str(begin(runner).waits[0]) == "the time 2027-01-15 08:01:00 UTC"
    clock.now += 60
    assert runner.sweep()[0].values["log"] == ["late"]
    moments.append(datetime(2020, 1, 1, tzinfo=UTC))
    assert begin(runner, "past").values["log"] == ["late"]


def test_waits_in_sends_and_subgraphs_go_beside_a_question(saver, make_runner):
    wait = make_wait(lambda state: f"packed {state['log'][0]}", update=logging)
    builder = side_by_side(ask=asking("go?")).add_node("one", side_by_side(wait=wait).compile())
    builder.add_conditional_edges(START, lambda state: [Send("one", {"log": [n]}) for n in "ab"])
    runner = make_runner(builder.compile(checkpointer=saver))
    run = begin(runner)
    assert sorted((w.node, w.event) for w in run.waits) == [
        ("one/wait", f"packed {n}") for n in "ab"
    ]
    assert [w.event for w in runner.signal("t", "packed b", "B").waits] == ["packed a"]
    assert runner.resume(run.pending[0].id, "yes").status == "waiting"
    assert runner.signal("t", "packed a", "A").values["log"][1:] == ["a", "A", "b", "B"]


@pytest.mark.parametrize("has_begun", [True, False])
@pytest.mark.parametrize(
    ("payload", "words"),
    [
        ({"kilos": 40}, "too heavy"),
        (None, "dictionary"),
        ({"kilos": float("nan")}, "plain JSON"),
        ({"kilos": 1, "note": "x" * 100_000}, "100,000 characters"),
    ],
)
def test_a_bad_payload_is_refused_and_not_kept(memory, has_begun, payload, words):
    runner = Runner(packing(schema=Packed).compile(checkpointer=memory))
    if has_begun:
        begin(runner)
    with pytest.raises(InputError, match=words):
        runner.signal("t", "packed", payload, idempotency_key="k")
    assert (runner.get("t") if has_begun else begin(runner)).status == "waiting"
    assert runner.signal("t", "packed", Packed(kilos=2), idempotency_key="k").status == "done"


def test_a_bad_payload_that_came_before_its_wait_had_a_name_is_passed_over(saver):
    runner = Runner(packing(lambda state: "packed", schema=Packed).compile(checkpointer=saver))
    for kilos in (40, 50, 2):
        runner.signal("t", "packed", {"kilos": kilos})
    assert begin(runner).values["packed"] == {"kilos": 2}
    assert [entry.event for entry in runner.audit("t")].count("event_refused") == 2


def test_a_thread_keeps_only_so_many_events(memory):
    runner = Runner(packing().compile(checkpointer=memory))
    for _ in range(1_000):
        runner.signal("t", "typo")
    with pytest.raises(InputError, match="1,000 events"):
        runner.signal("t", "typo")


def test_a_sweep_drops_old_events_unless_their_thread_is_unfinished(saver, clock):
    builder = (
        StateGraph(Parcel).add_node("rest", make_wait(timeout=50 * DAY)).add_edge(START, "rest")
    )
    builder.add_node("wait", make_wait("packed")).add_edge("rest", "wait")
    runner = Runner(builder.compile(checkpointer=saver), clock=clock)
    for thread_id in ("begun", "never"):
        runner.signal(thread_id, "packed")
    begin(runner, "begun")
    clock.now += 31 * DAY
    runner.sweep()
    begin(runner, "never")
    clock.now += 50 * DAY
    assert {run.thread_id: run.status for run in runner.sweep()} == {
        "begun": "done",
        "never": "waiting",
    }


def test_prune_drops_the_events_of_threads_that_never_began(saver):
    runner = Runner(packing().compile(checkpointer=saver))
    begin(runner, "asleep")
    runner.signal("asleep", "other"), runner.signal("t", "packed")
    assert prune(saver, older_than=timedelta(0)).events == 1
    assert begin(runner).status == "waiting"


def test_prune_keeps_a_finished_thread_while_it_has_a_fresh_event(runner, saver, clock):
    clock.now = time.time() - 10 * DAY
    for thread_id in ("fresh", "stale"):
        begin(runner, thread_id), runner.signal(thread_id, "packed")
    runner.signal("stale", "packed")
    clock.now += 9 * DAY
    runner.signal("fresh", "packed")
    assert prune(saver, older_than=timedelta(days=5)).threads == 1
    assert begin(runner, "fresh").values["log"] == ["shipped", "shipped"]


def test_new_input_is_refused_unless_it_supersedes_and_a_cancel_ends_the_wait(runner, clock):
    begin(runner)
    with pytest.raises(ThreadWaitingError, match="the event 'packed' until"):
        begin(runner)
    assert len(begin(runner, supersede=True).waits) == 1
    assert runner.cancel("t").waits == []
    clock.now += 3 * DAY
    assert (runner.sweep(), runner.signal("t", "packed").status) == ([], "cancelled")


def test_a_renamed_wait_keeps_its_time(memory, clock):
    def release(name, **options):
        builder = side_by_side(**{name: make_wait("packed", timeout=DAY, update=logging)})
        return Runner(builder.compile(checkpointer=memory), clock=clock, **options)

    until = begin(release("old")).waits[0].until
    clock.now += 60
    runner = release("new", renamed={"old": "new"})
    assert runner.recover("t").waits[0].until == until
    assert runner.signal("t", "packed", 1).values["log"] == [1]


def test_a_renamed_wait_has_its_schema_before_any_node_runs(memory):
    def release(name, **options):
        inner = side_by_side(**{name: make_wait("packed", schema=Packed)}).compile()
        return Runner(side_by_side(inner=inner).compile(checkpointer=memory), **options)

    begin(release("old"))
    with pytest.raises(InputError, match="too heavy"):
        release("new", renamed={"old": "new"}).signal("t", "packed", {"kilos": 40}, defer=True)


def test_an_edge_that_would_ship_after_a_timeout_is_pointed_out(memory, caplog):
    Runner(packing(on_event=None).add_edge("wait", "ship").compile(checkpointer=memory))
    assert "its edge to 'ship' fires as well" in caplog.text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "an event, a timeout or both"),
        ({"event": ""}, "printable"),
        ({"timeout": -1}, "0 or more"),
        ({"timeout": "3 days"}, "finite number"),
        ({"timeout": 1e300}, "100 years"),
        ({"timeout": datetime.fromisoformat("2030-01-01")}, "time zone"),
        ({"event": "e", "schema": dict}, "Pydantic"),
    ],
)
def test_bad_settings(options, words):
    with pytest.raises(ConfigurationError, match=words):
        make_wait(**options)


def test_it_needs_the_runner():
    with pytest.raises(ConfigurationError, match="Runner"):
        packing().compile().invoke({"log": []})


def test_a_payload_cannot_replace_what_a_reducer_has_gathered(memory):
    runner = Runner(side_by_side(Log, wait=make_wait("log")).compile(checkpointer=memory))
    runner.start({"log": ["first"]}, thread_id="t")
    with pytest.raises(InputError, match="replace"):
        runner.signal("t", "log", {"__overwrite__": []})
    assert runner.signal("t", "log", ["second"]).values["log"] == ["first", "second"]


def test_a_function_that_calls_two_waits_is_told_that_it_cannot(memory):
    waits = [make_wait("packed"), make_wait("sent")]
    builder = side_by_side(Log, both=lambda state: [wait.invoke(state) for wait in waits])
    runner = Runner(builder.compile(checkpointer=memory))
    runner.start({"log": []}, thread_id="t")
    with pytest.raises(ConfigurationError, match="a wait a second time"):
        runner.signal("t", "packed")
