import json
import time

import pytest

from agentkit import (
    Budget,
    Corpus,
    InvalidAnswerError,
    Runner,
    build_baseline_system,
    build_lab_system,
    build_research_system,
    export_handoffs,
    open_checkpointer,
)
from agentkit.testing import ScriptedModel
from tests.support.servers import wait_until
from tests.support.worker import append, lines, process
from tests.systems.shelf import (
    ANSWER,
    OPENED,
    QUESTION,
    Fixed,
    analysis,
    answer,
    critique,
    said,
    section,
)

ASKED = {"query": QUESTION}
PLAN = {"subtasks": ["Who designed the Kessel Bridge?", "Where was Odile Marchetti born?"]}
BORN = said("Odile Marchetti was born in the city of Turin.", 1)
DESIGNED = said("The Kessel Bridge is the work of Odile Marchetti.", 1)


def finding(prompt):
    return answer(BORN if "Question: Where was" in prompt[-1].text else DESIGNED)


def script(*later):
    return ScriptedModel([PLAN, finding, finding, *later], tokens=(100, 10))


@pytest.fixture
def lab(corpus, memory):
    def build(make_runner=Runner, **options):
        return make_runner(build_lab_system(checkpointer=memory, **{"search": corpus, **options}))

    return build


def routes(run):
    briefs = [json.loads(line)["brief"] for line in export_handoffs(run).splitlines()]
    return [f"{brief['sender']} > {brief['receiver']}" for brief in briefs]


def test_each_agent_gets_what_it_needs_and_every_handoff_is_logged(lab, make_runner):
    with script(answer(), critique()) as model:
        runner = lab(make_runner, model=model)
        run = runner.resume(runner.start(ASKED).pending[0].id, "approve", by="ana")
    _, *searchers, writer, critic = (prompt[-1].text for prompt in model.prompts)

    assert [sum(task in each for task in PLAN["subtasks"]) for each in searchers] == [1, 1]
    assert all(text in writer for text in (BORN["text"], "work of"))
    assert all(text in critic for text in (QUESTION, *PLAN["subtasks"], ANSWER["text"], "concise:"))
    assert "two crowns" not in critic
    assert routes(run) == [
        *["planner > searchers"] * 2,
        "searcher 1 > writer",
        "searcher 2 > writer",
        "writer > critic",
        "critic > review",
    ]
    assert run.values["outcome"] == "The brief was approved by ana."
    assert Budget.spent(run.values).usage.total_tokens == 550


def test_the_critic_gets_one_revision_and_no_more(lab):
    with script(answer(), critique(1, "Give the year."), answer(ANSWER, OPENED)) as model:
        run = lab(model=model).start(ASKED)
    assert "A critic asks: Give the year." in model.prompts[-1][-1].text
    assert routes(run)[-3:] == ["writer > critic", "critic > writer", "writer > review"]
    assert "1931" in run.pending[0].value["args"]["report"]


def test_a_reviewers_feedback_goes_to_the_writer_up_to_the_cap(lab):
    runner = lab(max_revisions=1)
    revise = {"type": "revise", "feedback": "Add the toll"}
    run = runner.resume(runner.start(ASKED).pending[0].id, revise)
    assert "two crowns" in run.values["report"]
    assert routes(run)[-2:] == ["review > writer", "writer > review"]
    with pytest.raises(InvalidAnswerError):
        runner.resume(run.pending[0].id, revise)
    assert runner.resume(run.pending[0].id, "reject").values["phase"] == "rejected"


def test_without_a_model_rules_plan_and_the_brief_quotes(lab):
    values = lab(require_human_approval=False).start(ASKED).values
    assert len(values["plan"]) in (2, 3)
    assert "born in the city of Turin.”" in values["report"]
    assert (values["phase"], Budget.spent(values).usage.calls) == ("complete", 0)


def test_a_failed_searcher_is_a_reported_gap(lab, corpus):
    search = Fixed(failures=[ValueError("index is gone")])
    search.sources = corpus.search(QUESTION)
    report = lab(search=search).start(ASKED).values["report"]
    assert "index is gone" in section(report, "Missing")
    assert "Marchetti" in report


def test_when_all_searchers_fail_the_run_says_why(lab):
    run = lab(search=Fixed(failures=[ValueError("index is gone")] * 3)).start(ASKED)
    assert (run.status, run.values["phase"]) == ("done", "failed")
    assert "index is gone" in run.values["outcome"]


@pytest.mark.parametrize("calls", [1, 2, 3, 4])
def test_a_budget_ends_it_anywhere_with_what_it_has_and_lacks(lab, calls):
    model = script(answer())
    run = lab(model=model, budget=Budget(calls=calls)).start(ASKED)
    assert (run.status, run.values["phase"], len(model.prompts)) == ("done", "partial", calls)
    assert "Not done: the critic's check" in section(run.values["report"], "Missing")
    assert ("## References" in run.values["report"]) == (calls > 1)


def test_the_research_system_takes_a_budget_too(corpus):
    with ScriptedModel([analysis(ANSWER)]) as model:
        graph = build_research_system(search=corpus, model=model, budget=Budget(calls=1))
        values = graph.invoke(ASKED)
    assert (values["phase"], "Turin" in values["report"]) == ("partial", True)
    assert "the work of the writer" in section(values["report"], "Missing")


def test_a_fork_before_the_writer_follows_a_changed_plan(lab):
    runner = lab()
    question = (
        "When did the Kessel Bridge open, and what fills the harbour at the Lantern Festival?"
    )
    original = runner.start({"query": question})
    plan = [original.values["plan"][1], "Who paid?"]
    fork = runner.fork(original.thread_id, before="writer", values={"plan": plan})
    before, after = runner.diff(original.thread_id, fork.thread_id)["report"]
    assert ("1931" in before, "1931" in after, "paper boats" in after) == (True, False, True)
    assert "Not researched: Who paid?" in after


class Recorded:
    """Writes down each search. With `hang`, the last of three never ends."""

    def __init__(self, folder, hang=False):
        self.corpus = Corpus(folder / "shelf.jsonl", index_dir=folder / "index")
        self.log, self.hang = folder / "searches", hang

    def search(self, query, limit=5):
        append(self.log, query.replace(" ", "_"))
        if self.hang and query.startswith("Who"):
            time.sleep(600)
        return self.corpus.search(query, limit)


def recorded_lab(saver, folder, hang=False):
    graph = build_lab_system(search=Recorded(folder, hang), checkpointer=saver)
    return Runner(graph, lease_seconds=0.3)


def start_and_hang(url, folder):
    question = "Who designed the Kessel Bridge? When did it open? What is the Lantern Festival?"
    recorded_lab(open_checkpointer(url), folder, True).start({"query": question}, thread_id="t")


def test_killed_among_the_searchers_it_resumes_without_the_finished(corpus, sqlite_url, tmp_path):
    with open_checkpointer(sqlite_url) as saver:
        runner = recorded_lab(saver, tmp_path)
        with process(start_and_hang, sqlite_url, tmp_path):
            wait_until(lambda: len(lines(tmp_path / "searches")) == 3)
            wait_until(lambda: len(runner.get("t").values["branches"]) == 2)
        run = runner.recover("t")
    assert lines(tmp_path / "searches")[3:] == ["Who_designed_the_Kessel_Bridge?"]
    assert [branch["status"] for branch in run.values["branches"]] == ["done"] * 3
    assert (run.status, routes(run).count("planner > searchers")) == ("waiting", 3)


def test_the_baseline_searches_again_until_it_can_answer(corpus):
    steps = [{"answered": False, "search": "Marchetti born"}, {"answered": True, "search": ""}]
    with ScriptedModel([*steps, answer()]) as model:
        values = build_baseline_system(search=corpus, model=model).invoke(ASKED)
    assert values["queries"] == [QUESTION, "Marchetti born"]
    assert ANSWER["text"] in values["report"]


def test_the_baseline_has_the_labs_citation_check_and_a_second_try(corpus):
    invented = said("The designer was born in Lisbon in 1802.", 1)
    with ScriptedModel([{"answered": True, "search": ""}, answer(invented), answer()]) as model:
        report = build_baseline_system(search=corpus, model=model).invoke(ASKED)["report"]
    assert "do not repeat: The designer was born in Lisbon" in model.prompts[-1][-1].text
    assert ("Lisbon" in report, ANSWER["text"] in report) == (False, True)
