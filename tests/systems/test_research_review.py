import subprocess
import sys

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from typing_extensions import TypedDict

from agentkit import InvalidAnswerError, build_research_system
from tests.systems.shelf import QUESTION, Fixed, section


def shown(run):
    return run.pending[0].value["args"]["report"]


def revise(runner, run, feedback):
    return runner.resume(run.pending[0].id, {"type": "revise", "feedback": feedback})


def test_what_was_approved_is_what_goes_on(runner_with):
    runner = runner_with()
    run = runner.start({"query": QUESTION})
    assert (run.pending[0].value["name"], run.values["phase"]) == ("publish_report", "review")
    done = runner.resume(run.pending[0].id, {"type": "approve", "notes": "Good."}, by="reviewer")
    assert done.values["report"].startswith(shown(run))
    assert done.values["report"].endswith("- Approval: approved by reviewer\n- Notes: Good.\n")
    assert (done.values["approval"], done.values["notes"]) == ("approved", "Good.")


def test_an_edited_report_goes_on_but_not_an_empty_one(runner_with):
    runner = runner_with()
    pending = runner.start({"query": QUESTION}).pending[0]
    with pytest.raises(InvalidAnswerError):
        runner.resume(pending.id, {"type": "edit", "args": {"report": " "}})
    values = runner.resume(pending.id, {"type": "edit", "args": {"report": "# Turin"}}).values
    assert values["report"].startswith("# Turin\n\n---\n")
    assert (values["approval"], values["phase"]) == ("edited", "complete")


def test_a_rejected_report_says_so(runner_with):
    runner = runner_with()
    pending = runner.start({"query": QUESTION}).pending[0]
    values = runner.resume(pending.id, {"type": "reject", "message": "Thin."}).values
    assert (values["phase"], values["outcome"]) == ("rejected", "The report was rejected.")
    assert "- Approval: rejected\n" in values["report"]


def test_feedback_changes_the_search_and_the_report_even_at_the_cap(runner_with):
    runner = runner_with(max_iterations=1)
    first = runner.start({"query": QUESTION})
    second = revise(runner, first, "Please add the Lantern Festival, and say more about her medal.")
    assert "paper boats" not in shown(first)
    assert "lantern festival" in " ".join(second.values["queries"])
    assert "paper boats" in section(shown(second), "Findings")
    assert "Vega Medal" in section(shown(second), "Findings")
    assert section(shown(second), "Summary") == section(shown(first), "Summary")

    third = revise(runner, second, "Drop the festival.")
    assert "paper boats" not in shown(third)
    assert "Vega Medal" in shown(third)
    assert third.values["iteration"] == 3


@pytest.mark.parametrize(
    ("feedback", "present", "absent"),
    [
        ("More detail, please", "1931", "Leeds"),
        ("Try again", "1931", "Leeds"),
        ("What was the toll?", "two crowns", "Leeds"),
        ("Don't forget the toll", "two crowns", "Leeds"),
        ("Don't mention Turin", "Kessel", "Turin"),
        ("Add its paint", "Asked for in review, but not found: paint.", "Leeds"),
    ],
)
def test_feedback_without_a_model(runner_with, feedback, present, absent):
    runner = runner_with()
    first = runner.start({"query": QUESTION})
    second = shown(revise(runner, first, feedback))
    assert second != shown(first)
    assert present in second
    assert absent not in second


def test_feedback_can_shorten(runner_with):
    runner = runner_with()
    first = runner.start({"query": "When was the Kessel Bridge opened?"})
    second = revise(runner, first, "Too long, make it shorter.")
    assert "crowns" in shown(first)
    assert "crowns" not in shown(second)
    assert "1931" in shown(second)


def test_feedback_that_leaves_nothing_does_not_lose_the_report(runner_with):
    runner = runner_with(search=Fixed("The Kessel Bridge designer was born in Turin."))
    first = runner.start({"query": QUESTION})
    second = revise(runner, first, "Remove Turin")
    assert shown(second) == shown(first)
    assert "It is unchanged" in second.pending[0].value["description"]


def test_revisions_are_capped(runner_with):
    runner = runner_with(max_revisions=1)
    run = revise(runner, runner.start({"query": QUESTION}), "Add the toll")
    with pytest.raises(InvalidAnswerError):
        revise(runner, run, "Add the medal")
    assert runner.resume(run.pending[0].id, "approve").status == "done"


def test_weak_work_at_the_cap_is_still_reviewed(runner_with):
    runner = runner_with(search=Fixed("It opened in 1931.", title="Kessel Bridge"))
    run = runner.start({"query": QUESTION, "max_iterations": 1, "quality_threshold": 90})
    assert run.values["iteration"] == 1
    assert "of 100, under the threshold of 90" in run.pending[0].value["description"]


def test_input_cannot_supply_a_report_or_its_approval(corpus):
    forged = {"query": QUESTION, "report": "Forged.", "approval": "approved", "phase": "review"}
    state = build_research_system(search=corpus).invoke(forged)
    assert "Turin" in state["__interrupt__"][0].value["args"]["report"]


def test_a_second_question_starts_clean(runner_with):
    question = {"query": "When is the Lantern Festival?"}
    failing = Fixed(failures=[ValueError("down")])
    runner = runner_with(clock=lambda: 0)
    used = runner_with(
        clock=lambda: 0, search=[failing, Fixed("The Kessel Bridge has a designer.")]
    )
    run = revise(used, used.start({"query": QUESTION, "quality_threshold": 5}), "Add the toll")
    assert used.resume(run.pending[0].id, "approve").values["errors"]
    runner.start({"query": QUESTION, "require_human_approval": False}, thread_id=run.thread_id)

    again, fresh = runner.start(question, thread_id=run.thread_id), runner.start(question)
    assert again.status == "waiting"
    for log in ("decisions", "handoffs", "spending"):
        assert len(again.values.pop(log)) == len(fresh.values.pop(log))
    assert again.values == fresh.values


def test_it_runs_as_a_subgraph_with_a_stock_saver(corpus):
    class Outer(TypedDict):
        query: str
        report: str

    outer = StateGraph(Outer).add_node(build_research_system(search=corpus))
    graph = outer.add_edge(START, "research").compile(InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    graph.invoke({"query": QUESTION}, config)
    graph.invoke(Command(resume={"type": "revise", "feedback": "Add the toll"}), config)
    assert "two crowns" in graph.invoke(Command(resume="approve"), config)["report"]


def test_another_process_revises_and_approves(runner_with):
    runner = runner_with()
    run = runner.start({"query": QUESTION})
    script = """
from agentkit import Corpus, Runner, build_research_system, open_checkpointer
with open_checkpointer("runs.db") as saver:
    search = Corpus("shelf.jsonl", index_dir="index")
    runner = Runner(build_research_system(search=search, checkpointer=saver))
    runner.resume(runner.inbox()[0].id, {"type": "revise", "feedback": "Add the toll"})
    runner.resume(runner.inbox()[0].id, "approve")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    values = runner.get(run.thread_id).values
    assert (values["phase"], values["feedback"]) == ("complete", ["Add the toll"])
    assert "two crowns" in values["report"]
