"""What a supervisor and its workers are told of the goal."""

import pytest
from langchain_core.messages import HumanMessage
from langgraph.graph import END, START, StateGraph
from langgraph.types import Overwrite

from agentkit import ApprovalState, Runner, make_approval, make_new_job, make_supervisor
from agentkit.testing import ScriptedModel
from tests.blocks.teams import ASK, FINISH, State, prompts, send, supervised, team, worker


class Job(State, ApprovalState):
    customer: str
    cities: list[str]
    terms: dict[str, str]


def test_a_kept_key_is_always_state_and_never_the_goal(memory):
    boss, model = ScriptedModel([send("a"), FINISH] * 3), ScriptedModel(["Done."] * 3)
    builder = StateGraph(Job).add_node("begin", make_new_job(keep=["customer"]))
    builder.add_node("supervisor", make_supervisor(model=boss, workers={"a": "Works."}))
    builder.add_node("a", worker(model)).add_edge("a", "supervisor")
    runner = Runner(
        builder.add_edge(START, "begin").add_edge("begin", "supervisor").compile(memory)
    )
    for more in ({"customer": "C-42"}, {"notes": "Soon."}, {}):
        runner.start({"question": "Why?", **more}, thread_id="t")
    for prompt in prompts(model) + prompts(boss):
        assert "customer: C-42" in prompt.partition("\n\nState")[2]
        assert prompt.count("C-42") == 1


def test_a_list_is_shown_whole_if_it_fits():
    def shown(count):
        boss, model = ScriptedModel([send("a"), FINISH]), ScriptedModel(["Done."])
        cities = [f"City {number}" for number in range(count)]
        team(boss, {"a": worker(model)}, Job).compile().invoke({"cities": cities})
        return [" | ".join(cities) in prompts(each)[0] for each in (boss, model)], prompts(boss)[0]

    assert shown(60)[0] == [True, True]
    assert "900 entries, latest first: City 899" in shown(900)[1]


def test_a_gates_feedback_is_shown_beside_the_goal_and_not_in_the_next_job(memory):
    boss, model = ScriptedModel([send("a"), FINISH] * 3), ScriptedModel(["Draft."] * 3)
    proposal = {"name": "send", "args": {"text": "word " * 200}}
    gate = make_approval(lambda s: proposal, on_approve=END, on_revise="supervisor")
    builder = team(boss, {"a": worker(model)}, Job, on_done="gate").add_node("gate", gate)
    runner = Runner(builder.compile(memory))
    run = runner.start(ASK, thread_id="t")
    runner.resume(run.pending[0].id, {"type": "revise", "feedback": "In French."})
    for prompt in (prompts(boss)[2], prompts(model)[1]):
        assert "tides?\n\nFeedback on the work so far:\ngate (revise): In French." in prompt
    runner.start(ASK, thread_id="t", supersede=True)
    assert "Feedback" not in prompts(boss)[4]


@pytest.mark.parametrize(
    ("given", "values"),
    [
        ({"question": "Book Paris."}, {"question": "Book Rome."}),
        (
            {"messages": [HumanMessage("Book Paris.", id="1")]},
            {"messages": [HumanMessage("Book Rome.", id="1")]},
        ),
        ({"messages": ["Book Paris."]}, {"messages": Overwrite([HumanMessage("Book Rome.")])}),
    ],
)
def test_a_fork_changes_the_goal_and_keeps_the_brief(memory, given, values):
    boss, model = ScriptedModel([send("a", "By train."), FINISH, FINISH]), ScriptedModel([*"AB"])
    runner = Runner(team(boss, {"a": worker(model)}).compile(memory))
    runner.start(given, thread_id="t")
    runner.fork("t", before="a", values=values)
    for prompt in (prompts(model)[1], prompts(boss)[2]):
        assert ("Rome" in prompt, "Paris" in prompt, "By train." in prompt) == (True, False, True)


def test_a_team_in_a_subgraph_reads_its_brief_and_no_old_one(memory):
    lead, model = ScriptedModel([send("a"), FINISH, FINISH]), ScriptedModel(["Valid."])
    boss = ScriptedModel([send("desk", "Check the VAT number."), FINISH, send("front"), FINISH])
    builder = supervised(boss, ["desk", "front"]).add_node("front", lambda s: {})
    builder.add_node("desk", team(lead, {"a": worker(model)}).compile())
    runner = Runner(
        builder.add_edge("front", "desk").add_edge("desk", "supervisor").compile(memory)
    )
    for _ in range(2):
        runner.start(ASK, thread_id="t")
    assert ["VAT" in each for each in prompts(model) + prompts(lead)] == [True, True, True, False]


def test_prose_is_left_alone_and_credentials_are_masked(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2hunter2")
    prose, secrets = "Prior authorization: DENIED", "hunter2hunter2 sk-abcdefgh123 Bearer abc123def"
    boss, text = ScriptedModel([send("a"), FINISH]), f"{prose} {secrets}"
    given = {"messages": [text], "question": text, "terms": {"note": prose, "password": "tulip"}}
    team(boss, {"a": worker([text])}, Job).compile().invoke(given)
    assert prompts(boss)[1].count(prose) == 4
    assert not any(each in prompts(boss)[1] for each in ("hunter2", "sk-abc", "abc123def", "tulip"))
