"""A report answers its question, or says that it cannot."""

import pytest

from agentkit import Corpus, build_baseline_system, build_lab_system, build_web_research_system
from agentkit.systems.authoring import Assignment
from agentkit.testing import ScriptedModel
from tests.systems.shelf import QUESTION, Fixed, analysis, report, said, section

NOTICE = "**The sources do not clearly answer this question.**"
MANUAL = """# Kiln

## Firing

A firing heats the chamber slowly to its peak. The default ramp is 80 degrees an hour.

## Cooling

Cooling lets the ware settle with the lid shut. It lasts about twelve hours.

## Support

The support desk of the kiln answers letters on weekdays.

## Glazes

Two people disagree about glazes. A mask is required for mixing.

## Shelves

The inspector must approve each new shelf before use.
"""
SHORT_ANSWERS = [build_lab_system, build_web_research_system, build_baseline_system]


@pytest.fixture
def manual(tmp_path):
    (tmp_path / "kiln.md").write_text(MANUAL)
    return Corpus(tmp_path / "kiln.md", index_dir=tmp_path)


@pytest.mark.parametrize(
    ("question", "answer"),
    [("What is the default ramp?", "80 degrees"), ("How long does cooling last?", "twelve hours")],
)
def test_an_answer_passes(research, manual, question, answer):
    state = research(question, search=manual)
    assert answer in section(state["report"], "Summary")
    assert NOTICE not in state["report"]


@pytest.mark.parametrize(
    "question",
    [
        "Does the kiln support Bluetooth?",
        "does the kiln support bluetooth",
        "Skutt's default ramp is what?",
        "Are two inspectors required to approve a firing?",
        "How many letters does the support desk answer?",
        "Who mixes the glazes?",
    ],
    ids=["name", "rare word", "name first", "scattered words", "no number", "nobody"],
)
def test_what_only_shares_words_is_shown_as_the_nearest_passage(research, manual, question):
    state = research(question, search=manual)
    assert state["quality_score"] < 60
    assert state["report"].split("\n\n")[1] == NOTICE
    assert "[1]" in section(state["report"], "Nearest passages")
    assert "## Summary" not in state["report"]


@pytest.mark.parametrize(
    "text",
    [
        "Refunds are paid.",
        "Many customers ask when refunds are paid.",
        "This page explains when refunds are paid.",
        "See chapter 4 for when refunds are paid.",
    ],
)
def test_repeating_the_question_earns_nothing(research, text):
    assert research("When are refunds paid?", search=Fixed(text))["quality_score"] == 0


def test_the_threshold_decides_how_the_report_opens(research, manual):
    state = research("What is the default ramp?", search=manual, quality_threshold=95)
    assert NOTICE in state["report"]
    assert state["attempt"]["assessment"]["coverage"] == 1


@pytest.mark.parametrize("build", SHORT_ANSWERS)
def test_every_system_says_when_it_has_no_answer(build, manual):
    state = build(search=manual).invoke({"query": "Does the kiln support Bluetooth?"})
    assert NOTICE in state["report"]


def test_passages_found_by_meaning_alone_are_shown(research):
    state = research("How do I stop double billing?", search=Fixed("A payment never runs twice."))
    assert "never runs twice" in section(state["report"], "Nearest passages")


@pytest.mark.parametrize(
    "question",
    [
        "Compare firing and cooling",
        "firing vs. cooling",
        "What's the difference between a firing and cooling?",
        "How does firing differ from cooling?",
        "What is the default ramp, and how long does cooling last?",
    ],
)
def test_each_side_is_covered(research, manual, question):
    summary = section(research(question, search=manual)["report"], "Summary")
    assert "80 degrees" in summary
    assert "twelve hours" in summary


@pytest.mark.parametrize("build", SHORT_ANSWERS)
def test_every_system_covers_each_side(build, manual):
    text = build(search=manual).invoke({"query": "Compare firing and cooling"})["report"]
    assert "heats the chamber" in text
    assert "lid shut" in text


def test_a_side_with_no_source_is_named(research, manual):
    state = research("Compare firing and sandblasting", search=manual)
    assert NOTICE in state["report"]
    assert section(state["report"], "Missing") == "- No clear answer was found on: sandblasting"


def test_most_of_a_list_passes_and_the_rest_is_named(research, manual):
    question = "Tell me about firing, cooling, glazes, the support desk and sandblasting"
    state = research(question, search=manual, quality_threshold=50)
    assert "lid shut" in section(state["report"], "Summary")
    assert section(state["report"], "Missing").endswith("sandblasting")


def test_an_overview_quotes_the_start_of_each_section(research, manual):
    text = research("Give me an overview of the kiln", search=manual)["report"]
    assert all(words in text for words in ("heats the chamber", "lid shut"))


def test_a_model_splits_an_overview_and_each_part_is_checked(research, manual):
    plan = {"subtasks": ["What is the default ramp?", "What does the warranty cover?"]}
    ramp = said("The default ramp is 80 degrees an hour.", 1)
    with ScriptedModel([plan, analysis(ramp), report(ramp)]) as model:
        state = research("Tell me about the kiln", search=manual, model=model, max_iterations=1)
    assert state["queries"] == ["the kiln", *plan["subtasks"]]
    assert section(state["report"], "Missing").endswith("What does the warranty cover?")


def test_a_model_that_finds_no_answer_is_believed(research):
    with ScriptedModel([analysis()]) as model:
        state = research(QUESTION, model=model, max_iterations=1)
    assert state["quality_score"] == 0
    assert "Marchetti" in section(state["report"], "Nearest passages")


@pytest.mark.parametrize(
    ("question", "parts"),
    [
        ("Explain the ramp, please", []),
        ("I am new here. Tell me about cooling.", []),
        ("Hi! What is the default ramp? Thanks, can you help?", []),
        ("If it cracks, are glazes and shelves replaced?", []),
        ("If it cracks, who replaces it and when?", []),
        ("Which day and which hour does it fire?", []),
        ("Who made the kiln whose lid is red and whose door is blue?", []),
        ("How do I compare a ramp to a peak?", []),
        ("Is there a kiln plugin for VS Code?", []),
        ("When was Roe vs. Wade decided?", []),
        ("What is the cost difference between gas and wood?", ["cost of gas", "cost of wood"]),
        ("Compare C++ and C#", ["C++", "C#"]),
        ("Compare b, c, e, f, g, h and k", ["b", "c", "e", "f", "g", "h, k"]),
    ],
)
def test_only_a_question_of_several_parts_is_split(question, parts):
    assert Assignment(question=question).parts == parts


def test_sides_with_one_stem_are_told_apart(research):
    search = Fixed("An organization owns many projects.")
    state = research("Compare an organization and an organizer", search=search)
    assert section(state["report"], "Missing").endswith("an organizer")


@pytest.mark.parametrize(
    ("question", "answer", "unanswered"),
    [
        (
            "Wie viele Tage Urlaub habe ich?",
            "Der Urlaub beträgt 30 Tage.",
            "Wie hoch ist die Miete?",
        ),
        ("Jak długo trwa dostawa?", "Dostawa trwa dwa dni.", "Ile kosztuje dostawa ekspresowa?"),
        ("Combien coûte la livraison ?", "La livraison coûte 5 euros.", "Qui signe la livraison ?"),
        ("Hi, how long is probation?", "Probation lasts six months.", "Hi, who extends probation?"),
    ],
)
def test_an_answer_need_not_hold_the_words_that_ask(research, question, answer, unanswered):
    assert research(question, search=Fixed(answer))["quality_score"] >= 60
    assert research(unanswered, search=Fixed(answer))["quality_score"] < 60
