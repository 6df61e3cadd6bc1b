import asyncio
import json
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.types import Command, interrupt
from pydantic import BaseModel
from typing_extensions import TypedDict

from agentkit import (
    ConfigurationError,
    HandoffBrief,
    Runner,
    SupervisorState,
    Usage,
    make_supervisor,
    merge_by_id,
)
from agentkit.testing import ScriptedModel

THREAD = {"configurable": {"thread_id": "1"}}
RULES = {"research": lambda s: not s.get("notes"), "write": lambda s: not s.get("draft")}
ALWAYS = {"work": lambda s: True}


class State(SupervisorState):
    notes: str
    draft: str
    count: int


def count(state):
    return {"count": state.get("count", 0) + 1}


def wire(supervisor, state=State, **workers):
    builder = StateGraph(state)
    builder.add_node("supervisor", supervisor)
    builder.add_edge(START, "supervisor")
    for name, worker in workers.items():
        builder.add_node(name, worker)
        builder.add_edge(name, "supervisor")
    return builder


def team(**options):
    return wire(
        make_supervisor(**{"rules": RULES, **options}),
        research=lambda s: {"notes": "facts"},
        write=lambda s: {"draft": "text"},
    )


def route(state):
    return [each["next"] for each in state["decisions"]]


def outcomes(state):
    return [each["outcome"] for each in state["decisions"] if each["outcome"] != "delegated"]


@pytest.fixture(params=["invoke", "ainvoke"])
def run(request):
    if request.param == "invoke":
        return lambda graph, *args: graph.invoke(*args)
    return lambda graph, *args: asyncio.run(graph.ainvoke(*args))


def test_rules_decide_in_order_and_each_decision_is_recorded(run):
    state = run(team().compile(), {})
    assert route(state) == ["research", "write", END]
    assert [each["reason"] for each in state["decisions"]] == [
        "Rule 1 (research) holds.",
        "Rule 2 (write) holds.",
        "No rule holds.",
    ]
    assert [each["brief"]["receiver"] for each in state["handoffs"]] == ["research", "write"]
    assert json.loads(json.dumps(state)) == state


def test_a_rule_may_give_its_reason_and_a_worker_may_have_several():
    rules = [
        ("work", lambda s: s["count"] == 0 and "Not begun."),
        ("work", lambda s: s["count"] < 2),
    ]
    state = wire(make_supervisor(rules=rules), work=count).compile().invoke({"count": 0})
    assert [each["reason"] for each in state["decisions"][:2]] == [
        "Not begun.",
        "Rule 2 (work) holds.",
    ]


def test_the_model_is_asked_only_where_no_rule_decides(run):
    steps = [{"next": "write", "reason": "Notes are in.", "objective": "Draft it."}]
    rules = {"research": RULES["research"], END: lambda s: bool(s.get("draft"))}
    with ScriptedModel(steps, tokens=(50, 10)) as model:
        state = run(team(rules=rules, model=model, workers={"write": "Writes"}).compile(), {})
    assert [each["by"] for each in state["decisions"]] == ["rule", "model", "rule"]
    assert outcomes(state) == ["done"]
    assert state["handoffs"][-1]["brief"]["objective"] == "Draft it."
    assert Usage(**state["decisions"][1]["usage"]).total_tokens == 60
    assert "notes: facts" in model.prompts[0][-1].text


def test_the_model_cannot_choose_an_undeclared_node():
    with ScriptedModel([{"next": "pay", "reason": "r"}] * 3) as model:
        builder = team(rules={}, model=model, workers={"write": "Writes"})
        builder.add_node("pay", lambda s: pytest.fail("reached"))
        state = builder.compile().invoke({})
    assert outcomes(state) == ["no_decision"]
    assert state["decisions"][-1]["usage"]["calls"] == 3


def test_a_model_that_never_finishes_gets_as_many_calls_as_the_cap_with_bounded_prompts():
    with ScriptedModel([{"next": "work", "reason": "More."}] * 30) as model:
        supervisor = make_supervisor(model=model, workers={"work": "Works"}, max_steps=30)
        graph = wire(supervisor, work=lambda s: {"notes": s["notes"] + "word " * 500}).compile()
        state = graph.invoke({"notes": ""})
    assert outcomes(state) == ["step_cap"]
    assert max(sum(len(each.text) for each in prompt) for prompt in model.prompts) < 1_000


def test_routing_stays_out_of_the_message_stream():
    model = ScriptedModel([{"next": "FINISH", "reason": "Done."}])
    graph = team(rules={}, model=model, workers={"write": "Writes"}).compile()
    assert list(graph.stream({}, stream_mode="messages")) == []
    model.assert_done()


def test_at_the_cap_the_partial_result_goes_on_with_the_reason(run):
    builder = wire(make_supervisor(rules=ALWAYS, max_steps=4, on_done="review"), work=count)
    builder.add_node("review", lambda s: {"notes": s["decisions"][-1]["reason"]})
    state = run(builder.compile(), {})
    assert state["count"] == 4
    assert state["notes"] == "The work was not finished at the cap of 4 steps."


def test_work_that_finishes_on_its_last_step_is_done():
    assert outcomes(team(max_steps=2).compile().invoke({})) == ["done"]


def test_stopped_work_may_have_its_own_route_and_the_cap_may_come_from_the_state():
    supervisor = make_supervisor(rules=ALWAYS, max_steps=lambda s: len(s["notes"]), on_stop="help")
    graph = wire(supervisor, work=count).add_node("help", lambda s: {}).compile()
    assert route(graph.invoke({"notes": "ab"})) == ["work", "work", "help"]


def test_a_worker_that_changes_nothing_is_noticed():
    state = wire(make_supervisor(rules=ALWAYS), work=lambda s: {}).compile().invoke({})
    assert route(state) == ["work", "work", END]
    assert outcomes(state) == ["no_progress"]


def test_two_workers_that_undo_each_other_are_noticed():
    rules = {"fill": lambda s: not s["notes"], "clear": lambda s: True}
    workers = {"fill": lambda s: {"notes": "x"}, "clear": lambda s: {"notes": ""}}
    state = wire(make_supervisor(rules=rules), **workers).compile().invoke({"notes": ""})
    assert route(state) == ["fill", "clear", "fill", "clear", END]


@pytest.mark.parametrize(
    ("options", "worker", "outcome"),
    [
        ({"progress": lambda s: s.get("notes")}, count, "no_progress"),
        ({"max_repeats": None}, lambda s: {}, "step_cap"),
    ],
)
def test_what_counts_as_progress_can_be_set(options, worker, outcome):
    graph = wire(make_supervisor(rules=ALWAYS, **options), work=worker).compile()
    assert outcomes(graph.invoke({})) == [outcome]


def test_each_input_on_a_thread_gets_the_whole_cap(run):
    graph = wire(make_supervisor(rules=ALWAYS, max_steps=3), work=count).compile(InMemorySaver())
    assert [run(graph, {"notes": "n"}, THREAD)["count"] for _ in range(8)] == [*range(3, 25, 3)]


@pytest.mark.parametrize("saver", [InMemorySaver, lambda: None])
def test_turns_that_end_at_a_worker_do_not_use_up_the_cap(saver):
    builder = wire(make_supervisor(rules=ALWAYS, max_steps=2)).add_node("work", count)
    graph, state = builder.compile(saver()), {}
    for turn in range(6):
        state = graph.invoke(state, {**THREAD, "recursion_limit": 20 + turn})
    assert state["count"] == 6


def test_input_after_a_crashed_run_gets_the_whole_cap():
    def work(state):
        if state.get("count") == 2 and state["notes"] == "first":
            raise RuntimeError("broken")
        return count(state)

    graph = wire(make_supervisor(rules=ALWAYS, max_steps=3), work=work).compile(InMemorySaver())
    with pytest.raises(RuntimeError):
        graph.invoke({"notes": "first"}, THREAD)
    assert graph.invoke({"notes": "second"}, THREAD)["count"] == 5


def test_a_pause_inside_a_worker_does_not_renew_the_cap(run):
    supervisor = make_supervisor(rules=ALWAYS, max_steps=3)
    graph = wire(supervisor, work=lambda s: interrupt("Go?") and count(s)).compile(InMemorySaver())
    run(graph, {"count": 0}, THREAD)
    for _ in range(3):
        state = run(graph, Command(resume=True), THREAD)
    assert outcomes(state) == ["step_cap"]
    assert len(state["handoffs"]) == 3


def reviewed(review):
    builder = wire(make_supervisor(rules=ALWAYS, max_steps=2, on_done="review"), work=count)
    return builder.add_node("review", review).add_edge("review", "supervisor")


def test_every_revision_by_a_person_gets_the_whole_cap():
    graph = reviewed(lambda s: {"notes": interrupt("Well?")}).compile(InMemorySaver())
    graph.invoke({"count": 0}, THREAD)
    counts = [graph.invoke(Command(resume="again"), THREAD)["count"] for _ in range(7)]
    assert counts == [*range(4, 17, 2)]


def test_work_that_a_node_sends_back_for_ever_ends(run):
    state = run(reviewed(lambda s: {}).compile(), {})
    assert state["count"] == 10
    assert outcomes(state) == ["step_cap"] * 5 + ["round_cap"]


@given(cap=st.integers(1, 5), rounds=st.integers(1, 3), wants=st.lists(st.booleans(), min_size=1))
def test_no_rule_can_exceed_the_limits(cap, rounds, wants):
    rules = {"work": lambda s: wants[len(s["decisions"]) % len(wants)]}
    supervisor = make_supervisor(rules=rules, max_steps=cap, max_rounds=rounds, on_done="review")
    state = wire(supervisor, work=count, review=lambda s: {}).compile().invoke({"count": 0})
    assert state["count"] <= cap * rounds
    assert len(outcomes(state)) == rounds + 1


def test_the_worker_gets_a_brief_of_the_users_own_kind():
    class Assignment(HandoffBrief):
        topic: str

    supervisor = make_supervisor(
        rules={"write": RULES["write"]},
        brief=lambda s, default: Assignment(**dict(default), topic=s["notes"]),
    )
    graph = wire(supervisor, write=lambda s: {"draft": Assignment.received(s).topic}).compile()
    assert graph.invoke({"notes": "bees"})["draft"] == "bees"


def test_a_supervisor_under_a_supervisor_keeps_its_own_count(run):
    inner = wire(make_supervisor(rules=ALWAYS, max_steps=2), work=count).compile()
    graph = wire(make_supervisor(rules=ALWAYS, max_steps=3), work=inner).compile(InMemorySaver())
    state = run(graph, {"count": 0}, THREAD)
    assert state["count"] == 6
    assert len(state["handoffs"]) == 9


def test_pydantic_state(run):
    class Model(BaseModel):
        decisions: Annotated[list[dict], merge_by_id] = []
        handoffs: Annotated[list[dict], merge_by_id] = []
        remaining_steps: RemainingSteps = 0
        count: int = 0

    supervisor = make_supervisor(rules={"work": lambda s: s.count < 3})
    graph = wire(supervisor, Model, work=lambda s: {"count": s.count + 1}).compile()
    assert route(run(graph, Model())) == ["work"] * 3 + [END]


def test_a_rule_that_raises_fails_the_run():
    with pytest.raises(KeyError):
        team(rules={"write": lambda s: s["missing"]}).compile().invoke({})


def test_routes_are_drawn_and_a_misspelt_one_fails_at_compile():
    edges = team().compile().get_graph().edges
    assert {each.target for each in edges if each.source == "supervisor"} == {*RULES, END}
    with pytest.raises(ValueError, match="aprove"):
        team(on_done="aprove").compile()


def test_missing_state_keys_are_named():
    class Bare(TypedDict):
        count: int

    with pytest.raises(ConfigurationError, match="SupervisorState"):
        wire(make_supervisor(rules=ALWAYS), Bare, work=count).compile().invoke({"count": 0})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": {}}, "needs rules"),
        ({"rules": {}, "workers": {"work": "Works"}}, "needs rules"),
        ({"rules": {"work": True}}, "not True"),
        ({"rules": {"work": asyncio.sleep}}, "plain function"),
        ({"workers": ["work"]}, "must map"),
        ({"workers": {"FINISH": ""}}, "FINISH"),
        ({"max_steps": 0}, "max_steps .* not 0"),
        ({"max_repeats": 0}, "max_repeats"),
        ({"max_rounds": 1.5}, "max_rounds"),
        ({"on_done": None}, "on_done"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ConfigurationError, match=message):
        make_supervisor(**{"rules": ALWAYS, **options})


def test_under_the_runner_the_cap_holds_however_long_the_way_back_from_a_pause(memory):
    builder = wire(make_supervisor(rules=ALWAYS, max_steps=3), pay=count)
    builder.add_node("work", lambda s: {"notes": interrupt("Go on?")}).add_edge("work", "pay")
    runner = Runner(builder.compile(checkpointer=memory))
    for _ in range(2):
        run = runner.start({"count": 0}, thread_id="t")
        for _ in range(3):
            run = runner.resume(run.pending[0].id, "yes")
        assert run.status == "done"
    assert outcomes(run.values) == ["step_cap"] * 2
