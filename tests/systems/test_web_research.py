import threading

import pytest

from agentkit import (
    Budget,
    InputError,
    NotPendingError,
    Runner,
    Webhook,
    WebSearch,
    build_web_research_system,
)
from agentkit.testing import ScriptedModel
from tests.support.graphs import at_once
from tests.support.providers import Reply
from tests.support.web import receiver, serving
from tests.systems.shelf import ANSWER, PASSAGES, QUESTION, Fixed, answer, said, section

ASKED = {"query": QUESTION}


@pytest.fixture
def delivered():
    return []


@pytest.fixture
def agent(corpus, memory, delivered):
    def build(make_runner=Runner, **options):
        options = {"search": corpus, "deliver": delivered.append, **options}
        return make_runner(build_web_research_system(checkpointer=memory, **options))

    return build


def revised(runner, run, feedback="Add the toll"):
    return runner.resume(run.pending[0].id, {"type": "revise", "feedback": feedback})


def test_what_the_reviewer_saw_is_delivered_once_it_is_approved(agent, make_runner, delivered):
    runner = agent(make_runner)
    run = runner.start(ASKED | {"user_id": "u1", "session_id": "s1"}, thread_id="t")
    shown = run.pending[0].value["args"]
    assert "Turin" in shown["report"]
    assert "Odile Marchetti" in [source["title"] for source in shown["sources"]]
    assert (delivered, shown["user_id"], shown["session_id"]) == ([], "u1", "s1")

    run = runner.resume(run.pending[0].id, "approve", by="ana")
    assert (delivered, run.values["outcome"]) == ([shown], "The answer was approved by ana.")
    assert runner.start(ASKED, thread_id="t").pending[0].value["args"]["user_id"] is None


def test_three_queries_run_at_once_for_three_results_each(agent):
    together, asked = threading.Barrier(3, timeout=30), {}

    class Wide(Fixed):
        def search(self, query, limit=5):
            together.wait()
            asked[query] = limit
            return self.sources

    texts = [f"{n}. {PASSAGES['Kessel Bridge']}" + " More." * 5000 for n in range(9)]
    documents = agent(search=Wide(*texts)).start(ASKED).values["documents"]
    assert ([*asked.values()], len(documents)) == ([3, 3, 3], 3)
    assert max(len(document["text"]) for document in documents) <= 10_000


def test_a_double_click_posts_the_webhook_once_and_logs_no_url(agent, caplog):
    app = receiver()
    caplog.set_level("INFO")
    with serving(app) as url:
        runner = agent(deliver=Webhook(url))
        request = runner.start(ASKED).pending[0]
        results = at_once(*[lambda: runner.resume(request.id, "approve")] * 4)
    [(key, body)] = app.state.posts
    assert (bool(key), body) == (True, request.value["args"])
    assert sum(isinstance(result, NotPendingError) for result in results) == 3
    assert url not in caplog.text


def test_a_delivery_with_an_unknown_outcome_goes_to_a_person(agent):
    app = receiver(504)
    with serving(app) as url:
        runner = agent(deliver=Webhook(url))
        run = runner.resume(runner.start(ASKED).pending[0].id, "approve")
        assert run.pending[0].kind == "outcome_unknown"
        run = runner.resume(run.pending[0].id, "abort")
    assert (len(app.state.posts), run.values["phase"]) == (1, "failed")


def test_a_revision_plans_again_with_the_comment_and_repeats_no_source(agent):
    runner = agent()
    run = revised(runner, runner.start(ASKED), "Add the Vega Medal")
    assert any("Vega" in query or "vega" in query for query in run.values["planned"])
    assert "Vega Medal" in run.values["report"]
    texts = [document["text"] for document in run.values["documents"]]
    assert (len(set(run.values["queries"])), len(set(texts))) == (6, len(texts))


def test_the_third_revision_and_a_rejection_end_with_their_reason(agent, delivered):
    runner = agent()
    run = revised(runner, revised(runner, runner.start(ASKED)))
    assert "last round" in run.pending[0].value["description"]
    capped = revised(runner, run, "Still thin").values
    rejected = runner.resume(runner.start(ASKED).pending[0].id, {"type": "reject", "message": "No"})
    assert capped["outcome"].endswith("After 3 rounds the reviewer still asked: Still thin")
    assert rejected.values["outcome"] == "Nothing was delivered. The answer was rejected: No."
    assert (capped["phase"], capped["round"], delivered) == ("rejected", 3, [])


def test_a_failed_search_is_a_gap_and_never_a_source(agent, tavily):
    page = ("https://example.org/kessel", "Kessel Bridge", PASSAGES["Kessel Bridge"])
    tavily.say(Reply(pages=[page]), Reply(pages=[page]), Reply("Kessel designer city", status=400))
    values = agent(search=WebSearch()).start(ASKED).values
    assert [document["source"] for document in values["documents"]] == [page[0]]
    assert "HTTP 400" in section(values["report"], "Missing")


@pytest.mark.parametrize(("status", "phase"), [(401, "failed"), (200, "no_evidence")])
def test_with_no_source_nobody_is_asked_and_nothing_is_sent(
    agent, tavily, delivered, status, phase
):
    tavily.say(*[Reply(status=status)] * 3)
    run = agent(search=WebSearch()).start(ASKED)
    assert (run.status, run.values["phase"], run.values["report"]) == ("done", phase, "")
    assert (delivered, "TAVILY_API_KEY" in run.values["outcome"]) == ([], status == 401)


def test_a_models_answer_is_checked_and_the_ids_reach_no_prompt(agent):
    invented = said("The bridge was blown up by Napoleon in 1807.", 1)
    with ScriptedModel([{"queries": ["Odile Marchetti born"]}, answer(ANSWER, invented)]) as model:
        report = agent(model=model).start(ASKED | {"user_id": "u-77"}).values["report"]
    assert ANSWER["text"] in report
    assert "Napoleon" not in report
    assert "u-77" not in str(model.prompts)


def test_the_budget_holds_over_rounds_and_a_partial_answer_is_not_delivered(agent, delivered):
    with ScriptedModel([{"queries": []}, answer()]) as model:
        runner = agent(model=model, budget=Budget(calls=2))
        run = revised(runner, runner.start(ASKED))
    assert (run.status, run.values["phase"], delivered) == ("done", "partial", [])
    assert "Not done: the revision" in section(run.values["report"], "Missing")
    assert ANSWER["text"] in run.values["report"]


@pytest.mark.parametrize("input", [{"query": " "}, {"query": "x" * 2001}, ASKED | {"user_id": []}])
def test_bad_input_is_refused(agent, input):
    with pytest.raises(InputError):
        agent().start(input)
