"""The spans of waits, notices and undos."""

from agentkit import Runner
from tests.support.graphs import Clock, refund_graph
from tests.support.parcels import DAY, ESCALATING, parcel_graph


def test_a_wait_for_an_event_joins_the_runs_around_it(spans, memory):
    runner = Runner(parcel_graph().compile(memory), name="parcels", clock=Clock())
    runner.signal(runner.start({}).thread_id, "packed", {"boxes": 2, "to": "Elm Street"})
    (wait,) = (span["attributes"] for span in spans.named("wait packing"))
    assert (wait["agentkit.wait.event"], wait["agentkit.wait.timeout"]) == ("packed", 3 * DAY)
    assert wait["agentkit.status"] == "answered"
    assert spans.values("invoke", "agentkit.run.kind") == ["start", "signal"]
    assert (len(spans.traces()), spans.errors()) == (1, [])
    assert "Elm Street" not in spans.path.read_text()


def test_an_undo_names_its_effect_and_one_that_is_given_up_is_an_error(spans, memory):
    runner = Runner(parcel_graph().compile(memory), name="parcels", clock=(clock := Clock()))
    runner.start({"amount": 13})
    clock.now += 4 * DAY
    runner.resume(runner.sweep()[0].pending[0].id, "abort")
    key = spans.values("execute_tool charge", "agentkit.effect.key")
    assert spans.values("execute_tool undo charge", "agentkit.effect.undoes") == key
    assert spans.values("wait") == ["expired", "answered"]
    assert spans.values("wait undo", "agentkit.request.decision") == ["abort"]
    assert spans.errors() == [
        ("execute_tool undo charge", "ValueError"),
        ("invoke_workflow parcels", "undo_aborted"),
    ]


def test_a_requests_wait_shows_that_it_was_escalated(spans, memory):
    graph, clock = (
        refund_graph(lambda amount: None, {"policy": ESCALATING}).compile(memory),
        Clock(),
    )
    (request,) = (runner := Runner(graph, clock=clock)).start({"amount": 5}).pending
    clock.now += 3 * DAY
    runner.resume(request.id, "approve", by="boss", roles=["manager"])
    assert spans.values("wait", "agentkit.request.notices") == [["escalation"]]
