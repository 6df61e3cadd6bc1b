import threading
from itertools import islice

from langgraph.config import get_stream_writer
from pydantic import BaseModel, field_validator

from agentkit import ApprovalPolicy, Runner, make_action_tool
from tests.support.agents import agent_of, refund_call, refund_tool, say, streaming_model, words
from tests.support.graphs import Bank, Clock, asking, chain, refund_graph
from tests.support.host import text_of
from tests.support.servers import wait_until

START = {"input": {"log": []}, "thread_id": "t"}


def agent_on(model, bank, saver):
    return agent_of(model, [make_action_tool(refund_tool(bank))], saver=saver)


def nested(node):
    subgraph = chain(node).compile()

    def outer(state):
        subgraph.invoke(state)

    return outer


def types(events):
    return [event["type"] for event in events]


def test_tokens_calls_and_results_stream_on_both_sides_of_an_approval(host, saver):
    text = ["Done", ".\n\ndata: x\n", "\u2028é"]
    with streaming_model(refund_call(5), words(*text)) as model:
        client = host(Runner(agent_on(model, bank := Bank(), saver)))
        with client("clerk").following("/runs/stream", {"input": say()}) as events:
            first = [*events]
        assert types(first) == ["start", "tool_call", "tool_call", "step", "end"]
        assert "".join(each.get("args", "") for each in first) == '{"amount": 5}'
        (request,) = first[-1]["pending"]
        with client().following(f"/inbox/{request['id']}/stream", {"answer": "approve"}) as events:
            second = [*events]
    assert [each["text"] for each in second if each["type"] == "token"] == text
    assert (types(second)[:2], second[-1]["status"]) == (["start", "tool_result"], "done")
    assert [each["id"] for each in first + second] == [*range(1, len(first + second) + 1)]
    assert (second[0]["thread_id"], bank.paid) == (request["thread_id"], [5])


def test_a_run_outlives_its_client_which_rejoins_through_another_server(host, saver):
    go = threading.Event()

    def count(state):
        for number in range(6):
            assert number < 3 or go.wait(60)
            get_stream_writer()(number)

    graph = chain(nested(count)).compile(checkpointer=saver)
    with host(Runner(graph))().following("/runs/stream", START) as events:
        seen = [*islice(events, 3)]
    other = host(Runner(graph))()
    with other.following("/threads/t/events", headers={"Last-Event-ID": "3"}) as events:
        seen.append(next(events))
        go.set()
        seen += events
    assert [each["data"] for each in seen if each["type"] == "custom"] == [*range(6)]
    assert seen[-1]["status"] == "done"
    assert other.get("/threads/t/events", params={"after": seen[-1]["id"]}).status_code == 204


def test_a_client_that_reads_nothing_holds_up_no_run_and_loses_nothing(host, memory):
    def flood(state):
        for number in range(1500):
            get_stream_writer()([number, "x" * 10_000])

    runner = Runner(chain(flood).compile(checkpointer=memory))
    with host(runner)().following("/runs/stream", START) as events:
        wait_until(lambda: runner.get("t").status == "done")
        assert [each["data"][0] for each in events if "data" in each] == [*range(1500)]


def test_a_cancel_ends_the_stream_in_mid_reply(host, memory):
    with streaming_model(words(*["word "] * 3000), seconds_a_chunk=0.02) as model:
        client = host(Runner(agent_on(model, Bank(), memory)))
        with client().following("/runs/stream", {"input": say(), "thread_id": "t"}) as events:
            assert text_of(islice(events, 2))
            client().post("/threads/t/cancel", json={})
            *rest, end = events
    assert (end["status"], len(rest) < 2999) == ("cancelled", True)


def test_a_failure_ends_the_stream_and_stays_inside(host, memory, caplog):
    def fail(state):
        raise RuntimeError("at /srv/app, password=hunter2hunter2")

    lead = host(Runner(chain(fail).compile(checkpointer=memory)))()
    with lead.following("/runs/stream", START) as events:
        *_, end = events
    assert (end["status"], "/srv" in str(end)) == ("failed", False)
    wait_until(lambda: "/srv/app" in caplog.text)
    assert "hunter2" not in caplog.text


def test_a_first_vote_and_a_refused_answer_say_that_the_thread_waits(host, memory):
    class Even(BaseModel):
        number: int

        @field_validator("number")
        @classmethod
        def is_even(cls, number):
            assert number % 2 == 0, "is odd"
            return number

    two = refund_graph(print, {"policy": ApprovalPolicy(approvers=2)})
    for name, builder, answer, expected in (
        ("vote", two, "approve", ["end"]),
        ("odd", chain(asking("Which?", Even)), {"number": 1}, ["start", "refused", "end"]),
    ):
        runner = Runner(builder.compile(checkpointer=memory), name=name)
        (request,) = runner.start({"amount": 1}).pending
        with host(runner)().following(f"/inbox/{request.id}/stream", {"answer": answer}) as events:
            events = [*events]
        assert (types(events), len(events[-1]["pending"])) == (expected, 1)


def test_an_answer_given_in_code_is_streamed_too_and_the_caller_gets_only_what_it_asked(
    host, memory
):
    def speak(state):
        get_stream_writer()("hello")

    runner = Runner(chain(asking("Go?"), nested(speak)).compile(checkpointer=memory))
    lead = host(runner)()
    (request,) = lead.start({"log": []}).json()["pending"]
    own = [*runner.stream_resume(request["id"], "yes")]
    assert {(each["type"], each["ns"]) for each in own} == {("updates", ()), ("run", ())}
    with lead.following("/threads/t/events") as events:
        assert [each["data"] for each in events if "data" in each] == ["hello"]


def test_events_are_dropped_after_a_day_and_a_late_client_is_told(host, memory):
    runner = Runner(chain(asking("Go?")).compile(checkpointer=memory), clock=(clock := Clock()))
    lead = host(runner)()
    lead.start({"log": []})
    clock.now += 86_401
    runner.sweep()
    with lead.following("/threads/t/events") as events:
        gap, end = events
    assert (gap["type"], end["status"]) == ("gap", "waiting")
