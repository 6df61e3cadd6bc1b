import json
import re

import pytest

from agentkit.testing import ScriptedModel
from tests.support.providers import serve
from tests.systems.shelf import ANSWER, OPENED, QUESTION, Fixed, analysis, report, said, section


def last_words(prompt):
    return prompt[-1].text


def test_a_model_writes_every_section_and_code_writes_the_references(research):
    written = report(
        analysis=[said("Marchetti was an engineer, which fits the work. [7]", 2)],
        conclusions=[said("Her work earned the Vega Medal", 2, 3)],
        recommendations=[said("Budget two crowns for the toll.", 1)],
    )
    with ScriptedModel([analysis(OPENED), written], tokens=(100, 10)) as model:
        state = research(QUESTION, model=model)
    text = state["report"]
    assert re.findall("^## (.*)", text, re.M) == [
        *("Summary", "Findings", "Analysis", "Conclusions", "Recommendations"),
        *("Method", "References"),
    ]
    assert section(text, "Summary") == f"{ANSWER['text']} [1], [2]"
    assert section(text, "Analysis") == "Marchetti was an engineer, which fits the work. [2]"
    assert section(text, "Conclusions").endswith("Marchetti**: Her work earned the Vega Medal. [2]")
    assert "Harlow" not in text
    assert state["analysis"]["gaps"] == ["the year of birth"]
    assert (state["quality_score"], state["usage"]["input_tokens"]) == (81, 200)


def test_only_the_sources_shown_can_be_cited_by_a_named_model(research, monkeypatch):
    with serve() as server:
        steps = [analysis(said("It opened.", -1)), analysis(said("It opened.")), analysis(OPENED)]
        server.say(*map(json.dumps, [*steps, report()]))
        monkeypatch.setenv("AGENTKIT_BASE_URL", server.url)
        state = research(QUESTION, model="ollama:smollm2")
    assert '"enum": [1, 2, 3]' in json.dumps(server.requests[0]["format"])
    assert (state["usage"]["calls"], state["quality_score"]) == (4, 81)


@pytest.mark.parametrize(
    "invention",
    [
        "The Kessel Bridge opened in 1932.",
        "The Kessel Bridge is the work of Odile Fontaine.",
        "The designer of the Kessel Bridge was a convicted smuggler.",
        "The designer of the Kessel Bridge was born in a city.",
        "It opened in 1931 with a toll of two crowns. It later fell down in a storm.",
        "Its toll was two crowns when it opened. In 1932.",
    ],
    ids=["number", "name", "assertion", "echo", "second sentence", "short sentence"],
)
def test_an_unsupported_statement_is_left_out_and_costs_score(research, invention):
    with ScriptedModel([analysis(said(invention, 1)), report()]) as model:
        state = research(QUESTION, model=model, max_iterations=1)
    assert invention not in state["report"]
    assert "Left out for lack of support: 1 statement" in state["report"]
    assert 60 < state["quality_score"] < 81


def test_a_source_about_someone_else_does_not_support_a_statement(research):
    search = Fixed("Ilse Varga is a painter of harbours.", "Tom Reyes is a sculptor.")
    mixed_up = said("It is Tom Reyes who is a painter of harbours.", 1)
    with ScriptedModel([analysis(mixed_up), report(mixed_up)]) as model:
        question = "What is the trade of Ilse Varga and of Tom Reyes?"
        text = research(question, model=model, search=search, max_iterations=1)["report"]
    assert mixed_up["text"] not in text


def test_a_summary_beside_the_point_is_joined_by_the_answering_passages(research):
    aside = said("A designer from Leeds made the Harlow Bridge.", 3)
    with ScriptedModel([analysis(OPENED), report(aside)]) as model:
        text = research(QUESTION, model=model, max_iterations=1)["report"]
    assert "born in the city of Turin.”" in section(text, "Summary")


def test_a_fact_under_the_wrong_number_is_cited_to_its_source(research):
    with ScriptedModel([analysis(said(OPENED["text"], 3)), report()]) as model:
        text = research(QUESTION, model=model)["report"]
    assert section(text, "Findings").endswith("- The bridge opened in 1931. [1]")


def test_a_copied_fragment_becomes_a_quotation_and_prompt_numbers_do_not_leak(research):
    written = report(analysis=[said("As source 2 says, she won the Vega Medal (source 2).", 2)])
    with ScriptedModel([analysis(said("toll was two crowns", 1)), written]) as model:
        text = research(QUESTION, model=model)["report"]
    assert section(text, "Findings").endswith("- **Kessel Bridge**: “Its toll was two crowns.” [1]")
    assert section(text, "Analysis") == "As Odile Marchetti says, she won the Vega Medal. [2]"


def test_repeats_and_findings_beside_the_point_are_dropped(research):
    aside = said("The Harlow Bridge's designer was born in Leeds.", 3)
    with ScriptedModel([analysis(ANSWER, aside), report(conclusions=[ANSWER])]) as model:
        text = research(QUESTION, model=model)["report"]
    assert re.findall("^## (.*)", text, re.M) == ["Summary", "Findings", "Method", "References"]
    assert section(text, "Findings") == (
        "- “The Kessel Bridge is the work of the designer Odile Marchetti.” [1]\n"
        "- “Odile Marchetti was an engineer, born in the city of Turin.” [2]"
    )


def test_weak_work_goes_back_with_its_faults_and_a_worse_draft_is_not_kept(research):
    wrong, worse = said("She was born in Paris.", 2), said("She died in Rome.", 2)
    steps = [analysis(OPENED), report(wrong)]
    with ScriptedModel([*steps, analysis(worse), report(wrong)]) as model:
        state = research(QUESTION, model=model, quality_threshold=95)
    assert "do not repeat: She was born in Paris." in last_words(model.prompts[3])
    assert state["queries"] == [QUESTION]
    assert "born in the city of Turin.”" in section(state["report"], "Nearest passages")
    assert (state["iteration"], state["quality_score"]) == (2, 81)
    assert state["analysis"]["evidence"][0]["text"] == OPENED["text"]


def test_feedback_reaches_the_search_and_the_writing(runner_with):
    first = [analysis(OPENED), report()]
    with ScriptedModel([*first, {"queries": ["paper boats"]}, *first]) as model:
        runner = runner_with(model=model)
        run = runner.start({"query": QUESTION})
        feedback = {"type": "revise", "feedback": "Add the Lantern Festival."}
        values = runner.resume(run.pending[0].id, feedback).values
    assert all("Add the Lantern Festival." in last_words(prompt) for prompt in model.prompts[2:])
    assert "fills the harbour" in last_words(model.prompts[4])
    assert ANSWER["text"] in last_words(model.prompts[4])
    assert values["queries"][1].startswith("lantern festival")
    assert values["queries"][2] == "paper boats"
    # This model ignored the feedback, so a quotation answers it.
    assert "fills the harbour" in section(values["report"], "Findings")


def test_a_model_rephrases_once_when_nothing_is_found(research):
    with ScriptedModel([{"queries": ["marimba"]}]) as model:
        state = research("Who tunes xylophones?", model=model)
    assert state["queries"] == ["Who tunes xylophones?", "marimba"]
    assert (state["phase"], state["report"]) == ("no_evidence", "")


def test_a_prompt_holds_a_bounded_amount_of_source_text(research):
    search = Fixed(*(f"The Kessel Bridge has span {n}. " * 500 for n in range(50)))
    with ScriptedModel([analysis()]) as model:
        research(QUESTION, model=model, search=search, context_chars=2000, max_iterations=1)
    assert 1500 < len(last_words(model.prompts[0])) < 2600


def test_own_knowledge_is_marked_unverified(research):
    notes = {"notes": [{"title": "Kessel Bridge", "text": ANSWER["text"]}]}
    answer = said(ANSWER["text"], 1)
    with ScriptedModel([notes, analysis(answer), report(answer)]) as model:
        state = research(QUESTION, model=model, search=None)
    assert state["report"].split("\n\n")[1].startswith("> **Unverified.**")
    assert "own knowledge, unverified" in section(state["report"], "References")
    assert state["documents"][0]["verified"] is False


def test_a_model_that_knows_nothing_writes_nothing(research):
    with ScriptedModel([{"notes": []}]) as model:
        assert research(QUESTION, model=model, search=None)["phase"] == "no_evidence"


def test_quoting_stands_in_for_unusable_answers_and_the_report_says_so(research):
    with ScriptedModel([{"nonsense": 1}] * 6) as model:
        state = research(QUESTION, model=model)
    assert "Turin" in section(state["report"], "Summary")
    assert "done without the model" in section(state["report"], "Method")
    assert [error["type"] for error in state["errors"]] == ["ModelOutputError"] * 2
    assert state["usage"]["calls"] == 6
