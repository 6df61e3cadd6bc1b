import json

from agentkit.testing import ScriptedModel
from tests.systems.shelf import OPENED, QUESTION, Fixed, analysis, report, section

FACT = "The Kessel Bridge designer was born in the city of Turin."


def test_a_transient_failure_is_retried_and_is_no_iteration(runner_with):
    search = Fixed(FACT, failures=[TimeoutError("slow")] * 2)
    values = runner_with(search=search).start({"query": QUESTION}).values
    assert (values["phase"], values["iteration"], len(values["errors"])) == ("review", 1, 2)
    assert values["messages"][1]["content"] == "Trying again after TimeoutError: slow"


def test_three_failures_reach_a_person_who_can_retry(runner_with):
    runner = runner_with(search=Fixed(FACT, failures=[TimeoutError("slow")] * 3))
    [pending] = runner.start({"query": QUESTION}).pending
    assert pending.value["reason"] == "researcher failed (3 failures in a row)."
    assert "Turin" in runner.resume(pending.id, "retry").values["report"]


def test_an_abort_ends_with_the_reason_and_no_secret(runner_with):
    runner = runner_with(search=Fixed(failures=[ValueError("bad api_key=hunter2hunter2")]))
    values = runner.resume(runner.start({"query": QUESTION}).pending[0].id, "abort").values
    assert (values["phase"], values["report"]) == ("failed", "")
    assert values["outcome"] == "The run was given up because researcher failed."
    assert "hunter2" not in json.dumps(values)


def test_skipping_a_failed_model_quotes_instead_and_its_calls_are_counted(runner_with):
    with ScriptedModel([analysis(OPENED), {}, ValueError("no credit")], tokens=(9, 1)) as model:
        runner = runner_with(model=model)
        run = runner.resume(runner.start({"query": QUESTION}).pending[0].id, "skip")
    assert run.pending[0].value["name"] == "publish_report"
    assert "The writer failed and was skipped." in section(run.values["report"], "Method")
    assert (run.values["usage"]["calls"], run.values["usage"]["known_tokens"]) == (3, 20)


def test_an_abort_during_a_revision_is_no_approval(runner_with):
    with ScriptedModel([analysis(OPENED), report(), ValueError("no credit")]) as model:
        runner = runner_with(model=model)
        run = runner.start({"query": QUESTION})
        run = runner.resume(run.pending[0].id, {"type": "revise", "feedback": "Add the toll"})
        values = runner.resume(run.pending[0].id, "abort").values
    assert (values["phase"], values["approval"]) == ("failed", "")
    assert "- Approval: not given\n" in values["report"]


def test_one_failed_search_of_several_is_a_stated_gap(research):
    broken = Fixed(failures=[ValueError("bad api_key=hunter2hunter2")])
    state = research(QUESTION, search=[broken, Fixed(FACT)])
    assert "A search failed" in section(state["report"], "Method")
    assert [error["type"] for error in state["errors"]] == ["ValueError"]
    assert "hunter2" not in json.dumps(state)
