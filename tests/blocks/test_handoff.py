import json
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt
from pydantic import ValidationError

from agentkit import HandoffBrief, HandoffState, InputError, export_handoffs

THREAD = {"configurable": {"thread_id": "1"}}


class Assignment(HandoffBrief):
    due: date
    id: str = "mine"


BRIEF = Assignment(sender="plan", receiver="write", objective="Draft", due=date(2030, 1, 2))


def wire(plan, **options):
    return StateGraph(HandoffState).add_node("plan", plan, **options).add_edge(START, "plan")


def send(state):
    return {"handoffs": [BRIEF.record(at=datetime(2030, 1, 1, tzinfo=UTC))]}


def test_the_receiver_reads_the_brief_as_its_own_class_or_the_base():
    seen = []

    def write(state):
        seen.extend([Assignment.received(state), HandoffBrief.received(state)])
        seen.append(HandoffBrief.received(state, receiver="other"))

    wire(send).add_node(write).add_edge("plan", "write").compile().invoke({})
    assert seen == [BRIEF, HandoffBrief(sender="plan", receiver="write", objective="Draft"), None]


def test_the_size_limit_covers_a_subclass_and_names_the_field():
    class Long(Assignment):
        max_chars = 20_000

    fields = {**dict(BRIEF), "id": "x" * 9_000}
    with pytest.raises(ValidationError, match=r"limit is 8,000\. Shorten 'id'"):
        Assignment(**fields)
    assert len(Long(**fields).id) == 9_000


def test_a_copy_cannot_slip_past_the_limit():
    large = BRIEF.model_copy(update={"context": "x" * 9_000})
    with pytest.raises(ValidationError, match="limit is 8,000"):
        wire(lambda s: {"handoffs": [large.record()]}).compile().invoke({})


def test_a_handoff_is_logged_once_across_retries_and_resumes():
    ids = []

    def plan(state):
        record = BRIEF.record()
        ids.append(record["id"])
        if len(ids) == 1:
            raise ConnectionError
        interrupt("Go?")
        return {"handoffs": [record]}

    policy = RetryPolicy(initial_interval=0, jitter=False)
    graph = wire(plan, retry_policy=policy).compile(InMemorySaver())
    graph.invoke({}, THREAD)
    state = graph.invoke(Command(resume=True), THREAD)
    assert ids == [each["id"] for each in state["handoffs"]] * 3


def test_the_same_brief_in_a_later_step_is_a_new_handoff_and_a_subgraph_doubles_none():
    builder = wire(send).add_node("inner", wire(send).compile()).add_edge("plan", "inner")
    graph = builder.compile(InMemorySaver())
    assert [len(graph.invoke({}, THREAD)["handoffs"]) for _ in range(2)] == [2, 4]


def test_one_step_may_send_several_briefs_to_one_receiver():
    other = BRIEF.model_copy(update={"objective": "Edit"})
    graph = wire(lambda s: {"handoffs": [BRIEF.record(), BRIEF.record(key="2"), other.record()]})
    assert len(graph.compile().invoke({})["handoffs"]) == 3


def test_the_export_is_versioned_json_lines():
    graph = wire(send).compile(InMemorySaver())
    output = graph.invoke({}, THREAD, version="v2")
    for source in (output, output.value, graph.get_state(THREAD)):
        text = export_handoffs(source, "log.jsonl")
        assert Path("log.jsonl").read_text() == text
        [record] = map(json.loads, text.splitlines())
        assert record == {
            "version": 1,
            "id": output.value["handoffs"][0]["id"],
            "thread_id": "1",
            "at": "2030-01-01T00:00:00+00:00",
            "schema": "Assignment",
            "brief": BRIEF.model_dump(mode="json"),
        }


def test_any_text_stays_on_one_line():
    odd = BRIEF.model_copy(update={"context": "a\nb\u2028c\x85é\x1b[2J"})
    state = wire(lambda s: {"handoffs": [odd.record()]}).compile().invoke({})
    [line] = export_handoffs(state).splitlines()
    assert json.loads(line)["brief"]["context"] == odd.context


def test_a_state_without_a_log_is_refused_and_the_file_is_kept():
    Path("log.jsonl").write_text("kept")
    with pytest.raises(InputError, match="HandoffState"):
        export_handoffs({"notes": "x"}, "log.jsonl")
    assert Path("log.jsonl").read_text() == "kept"
