"""What can be quoted, and what a model's statement may cite."""

import re

import markdown
import pytest
from markdown_it import MarkdownIt

from agentkit import Corpus
from agentkit.testing import ScriptedModel
from tests.systems.shelf import Fixed, analysis, report, said, section

HOW = "How is the kiln started?"


def notes(folder, page):
    (folder / "notes.md").write_text(f"# Notes\n\n{page}\n\n## Dogs\n\nDogs are welcome.")
    return Corpus(folder / "notes.md", index_dir=folder)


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
        "Chapter 3: The kiln is started from cold",
        "Starting the kiln on 230 volt mains",
        "- How is the kiln started?",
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
    "note",
    [
        "The kiln is started with the red key",
        "kilnctl starts the kiln from Linux.",
        "the kiln is started from AWS.",
        "See that the kiln is started with a key.",
        "For more than ten pots, the kiln is started cold.",
        "The kiln is started when the pots are covered in glaze.",
        "The kiln is started with the ramps `[1, 2, 4]`.",
    ],
)
def test_a_statement_is_evidence_however_it_is_written(research, note):
    assert f"“{note}”" in research(HOW, search=Fixed(note))["report"]


@pytest.mark.parametrize(
    "above", ["", "\n\n1. Shut it\n  - Bolt it\n    - Run this", "\n\n1. Run this\n\n```\nx\n```"]
)
@pytest.mark.parametrize("threshold", [0, 100], ids=["summary", "nearest passages"])
def test_code_is_no_markup_to_other_renderers(research, above, threshold):
    search = Fixed(f"The kiln is started like this:{above}\n\n```\n<a>\n\n<script>x\n```")
    text = research(HOW, search=search, quality_threshold=threshold)["report"]
    for html in (markdown.markdown(text), MarkdownIt().render(text)):
        assert "&lt;script&gt;x" in html


def test_steps_are_quoted_to_their_end(research):
    steps = [
        f"{n}. Turn valve {n} a quarter to the left, and wait for its light." for n in range(1, 13)
    ]
    state = research(HOW, search=Fixed("The kiln is started so:\n\n" + "\n".join(steps)))
    assert all(step in section(state["report"], "Summary") for step in steps)


@pytest.mark.parametrize(
    ("page", "question", "answer"),
    [
        (
            "**Is clay sold?**\nYes.\n\n**Is glaze sold?**\nNo, never.",
            "Is glaze sold?",
            "No, never.",
        ),
        ("Is clay sold?\n\nYes.\n\nIs glaze sold?\n\nNo, never.", "Is glaze sold?", "No, never."),
        ("How long is firing?\n\nTwo days\n\nWe are in Oslo.", "How long is firing?", "Two days"),
        ("Can I cancel? Is there a fee?\n\nYes, and no fee.", "Can I cancel?", "Yes"),
        ("## Support phone\n\n555 0100", "What is the support phone?", "555 0100"),
        (
            "## Installation\n\n```\npip install oven\n```",
            "How do I install it?",
            "pip install oven",
        ),
        ("We met.\n\n- Printer on the 3rd floor", "Where is the printer?", "3rd floor"),
        ("- Door code 4711\n- Standup at 9:30", "When is standup?", "9:30"),
        ("- Launch in May\n- Priya owns the budget", "Who owns the budget?", "Priya"),
    ],
)
def test_an_answer_need_not_be_a_sentence(research, tmp_path, page, question, answer):
    state = research(question, search=notes(tmp_path, page))
    assert answer in section(state["report"], "Summary")


@pytest.mark.parametrize(
    "page",
    [
        "## Is glaze sold?\n\nTODO",
        "## Is glaze sold?\n\nComing soon",
        "- Is clay sold?\n- Is glaze sold?",
        "Is glaze sold?\n\nThe next meeting is on Friday.",
    ],
)
def test_an_open_question_is_no_answer(research, tmp_path, page):
    assert research("Is glaze sold?", search=notes(tmp_path, page))["quality_score"] < 60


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


def test_a_yes_is_not_pieced_together_from_unrelated_sources(research):
    yes = said("Yes, two people can be required to approve.", 1, 2)
    texts = "Several people approve a refund.", "Two columns are required in a file."
    state = written(research, "Can two people be required to approve?", yes, *texts)
    assert yes["text"] not in state["report"]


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
        ("kiln.ru", False),
        ("//10.1.2.3/refund", False),
    ],
)
def test_an_address_must_have_been_retrieved(research, address, is_kept):
    source = (
        "Claim a refund by form at https://kiln.example/forms/refund or from help@kiln.example."
    )
    statement = said(f"The refund form is at {address} for a claim.", 1)
    state = written(research, "Where do I get a refund?", statement, source)
    assert bool(re.search(f"is at {re.escape(address)}", state["report"])) == is_kept


PRICES = """Standard shipping costs $5.

Express shipping costs $15.

A lost parcel is refunded after six weeks.

Insurance covers $1,500 for twenty-five days.

Is tracking offered? Yes, it is.

Is pickup offered? No, it is not."""


@pytest.mark.parametrize(
    ("question", "statement", "is_kept"),
    [
        ("How much is express shipping?", "The express option costs $15 for shipping.", True),
        ("How much is express shipping?", "The express option costs $5 for shipping.", False),
        ("How much is shipping?", "Express costs $15, and standard costs $5.", True),
        ("When is a parcel refunded?", "A parcel that is lost is refunded in 6 weeks.", True),
        ("When is a parcel refunded?", "A parcel that is lost is refunded in nine weeks.", False),
        ("When is a parcel refunded?", "Google refunds a lost parcel after six weeks.", False),
        ("When is a parcel refunded?", "It is refunded after six weeks. Vouchers only.", False),
        ("What does insurance cover?", "The insurance is for $1500 and 25 days.", True),
        ("What does insurance cover?", "The insurance is for $500 and 25 days.", False),
        ("What does insurance cover?", "The insurance is for $1500 and five days.", False),
        ("Is pickup offered?", "No, pickup is not offered.", True),
        ("Is pickup offered?", "Yes, pickup is offered.", False),
    ],
)
def test_a_statement_keeps_to_its_sources_specifics(research, question, statement, is_kept):
    assert (
        statement in written(research, question, said(statement, 1), PRICES)["report"]
    ) == is_kept
