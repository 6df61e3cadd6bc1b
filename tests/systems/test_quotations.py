"""What can be quoted, and what a model's statement may cite."""

import re

import pytest
from markdown_it import MarkdownIt

from agentkit.testing import ScriptedModel
from tests.systems.shelf import Fixed, analysis, report, said, section

HOW = "How is the kiln started?"


def html_of(state):
    return MarkdownIt().render(state["report"])


def test_code_keeps_its_lines_and_stays_code(research):
    code = "if cold:\n    kiln.start(ramp=[80])\n# <b>[1]</b>"
    search = Fixed(f"The kiln is started from a script:\n\n```python\n{code}\n```")
    shown = code.replace("<", "&lt;").replace(">", "&gt;")
    assert f"<pre><code>{shown}\n</code></pre>" in html_of(research(HOW, search=search))


@pytest.mark.parametrize("threshold", [0, 100], ids=["summary", "nearest passages"])
def test_a_list_keeps_its_items_and_their_nesting(research, threshold):
    steps = "1. Shut the lid\n  - Check the <latch>\n2. Press *start*"
    search = Fixed(f"The kiln is started in two steps:\n\n{steps}")
    html = html_of(research(HOW, search=search, quality_threshold=threshold)).replace("\n", "")
    assert (
        "<ol><li>Shut the lid<ul><li>Check the &lt;latch&gt;</li></ul></li>"
        "<li>Press *start*</li></ol>"
    ) in html


@pytest.mark.parametrize(
    "scrap",
    [
        "How the kiln is started",
        "Starting The Kiln Safely",
        "## The kiln is started",
        "4.2 Starting the kiln from cold",
        "Starting the kiln . . . . . . . . 12",
        "and then the kiln is started by hand.",
        "The kiln is started whenever the",
        "The kiln is started as follows:",
    ],
)
def test_a_heading_or_a_fragment_is_no_evidence(research, scrap):
    state = research(HOW, search=Fixed(f"{scrap}\n\nThe Shelves hold pots."))
    assert scrap.lstrip("# ") not in state["report"]
    assert state["quality_score"] < 60


@pytest.mark.parametrize(
    "note", ["The kiln is started with the red key", "kilnctl starts the kiln from Linux."]
)
def test_a_note_is_evidence_without_a_capital_or_a_full_stop(research, note):
    assert note in section(research(HOW, search=Fixed(note))["report"], "Summary")


def written(research, question, statement, *texts):
    with ScriptedModel([analysis(statement), report(statement)]) as model:
        return research(question, model=model, search=Fixed(*texts), max_iterations=1)


@pytest.mark.parametrize("cited", [1, 2])
def test_an_answer_in_the_questions_words_is_cited_to_the_source_that_has_them(research, cited):
    right = "A policy can make it required that two people approve."
    yes = said("Yes, two people can be required to approve.", cited)
    question = "Can two people be required to approve?"
    state = written(research, question, yes, "A brief is required when two agents meet.", right)
    [claim] = state["attempt"]["draft"]["summary"]
    texts = {document["id"]: document["text"] for document in state["documents"]}
    assert (claim["text"], [texts[key] for key in claim["documents"]]) == (yes["text"], [right])


def test_a_yes_needs_a_source_that_names_what_was_asked(research):
    yes = said("Yes, the kiln supports Bluetooth.", 1)
    state = written(research, "Does the kiln support Bluetooth?", yes, "The kiln supports cones.")
    assert yes["text"] not in state["report"]
    assert state["quality_score"] < 60


@pytest.mark.parametrize(
    ("address", "is_kept"),
    [
        ("https://kiln.example/forms/refund", True),
        ("kiln.example/forms/refund", True),
        ("help@kiln.example", True),
        ("https://kiln.example/refund/forms", False),
        ("https://refund.example/forms", False),
        ("www.kiln-refund.com", False),
        ("refund@kiln.example", False),
    ],
)
def test_an_address_must_have_been_retrieved(research, address, is_kept):
    source = (
        "Claim a refund by form at https://kiln.example/forms/refund or from help@kiln.example."
    )
    statement = said(f"The refund form is at {address} for a claim.", 1)
    state = written(research, "Where do I get a refund?", statement, source)
    assert bool(re.search(f"is at {re.escape(address)}", state["report"])) == is_kept
