"""Sleeping threads in the figures."""

import time

from agentkit import Monitor, Runner, make_wait
from tests.support.graphs import side_by_side
from tests.support.parcels import DAY, parcel_graph


def test_sleepers_are_counted_apart_and_alert_only_when_nothing_wakes_them(saver):
    graph = parcel_graph().compile(saver, name="parcels")
    yesterday, monitor = Runner(graph, clock=lambda: time.time() - DAY), Monitor(saver)
    runs = [yesterday.start({}, tenant=tenant) for tenant in ("north", "north", "south")]
    Runner(graph).signal(runs[1].thread_id, "packed", {"boxes": 1})
    summary = (health := monitor.health()).graphs["parcels"]
    assert (summary.waiting, summary.review_wait, summary.unfinished) == (0, None, 0)
    assert health.alerts == []
    (waits,) = summary.waits
    assert (waits.event, waits.count, waits.until) == ("packed", 2, runs[0].waits[0].until)
    assert 'agentkit_waits{graph="parcels",node="packing"} 1.0' in str(
        monitor.metrics(tenant="south")
    )

    yesterday.start({"seconds": 60}, tenant="south")
    assert [alert.rule for alert in monitor.health().alerts] == ["idle_seconds"]
    assert Monitor(saver, tenant="north").health().alerts == []
    Runner(graph).sweep()
    assert monitor.health().alerts == []


def test_events_that_differ_by_thread_make_one_figure(saver):
    graph = side_by_side(reply=make_wait(lambda state: state["log"][0])).compile(saver, name="g")
    for event in "ab":
        Runner(graph).start({"log": [event]})
    (waits,) = Monitor(saver).health().graphs["g"].waits
    assert (waits.node, waits.event, waits.count, waits.until) == ("reply", None, 2, None)
