from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentkit import Faq, InputError

ENTRIES = [("When do you open?", "At nine, café too."), ("How do I pay?", "By card.")]


def read(text):
    Path("a.md").write_text(text, encoding="utf-8")
    return [(entry.question, entry.answer) for entry in Faq("a.md").entries]


@pytest.mark.parametrize(
    "above", ["", "# FAQ\nHello.\n\n", "---\ntitle: Help\n---\n# How can we help?\nHi.\n## Shop\n"]
)
@pytest.mark.parametrize(
    "form",
    [
        "### {q}\n{a}\n",
        "### {n}. **{q}** {{#q{n}}}\n\n{a}\n\n[Back to top](#top)\n\n---\n",
        "### Q{n}: {q}\n**Answer:** {a}\n",
        "**{q}**\n{a}\n",
        "**{q}**\n\n{a}\n\n",
        "**{q}** {a}\n\n",
        "__{n}. {q}__  \n{a}\n\n",
        "<b>{q}</b><br>{a}\n\n",
        "*{q}*\n\n> {a}\n\n",
        "**Topic {n}**\n\n**{q}**\n{a}\n\n",
        "{n}. **{q}**\n   {a}\n",
        "- **{q}** - {a}\n",
        "* **{q}**\n    * {a}\n",
        "**Q: {q}**\nA: {a}\n\n",
        "**Q:** {q}\n**A:** {a}\n",
        "Q: {q}\n\nA: {a}\n\n",
        "Q{n}. {q} A: {a}\n",
        "- Q: {q}\n  - A: {a}\n",
        "<details>\n<summary>{q}</summary>\n\n{a}\n\n</details>\n\n",
        "<details><summary>**{q}**</summary>{a}</details>\n",
        "<details open>\n  <summary><h3>{q}</h3></summary>\n\n    {a}\n</details>\n<br>\n\n",
        "<details>\n<summary>\n<b>{q}</b>\n</summary>\n<p>{a}</p>\n</details>\n",
        "<details><summary>Topic</summary>\n<details><summary>{q}</summary>{a}</details></details>",
        '??? question "{q}"\n\n    {a}\n\n',
        "<dl><dt>{q}</dt><dd>{a}</dd></dl>\n",
        "| Question | Answer |\n| - | - |\n| {q} | {a} |\n\n",
    ],
)
def test_every_way_of_marking_a_question_gives_the_same_entries(above, form):
    body = "".join(form.format(n=n, q=q, a=a) for n, (q, a) in enumerate(ENTRIES, 1))
    assert read(above + body) == ENTRIES


@pytest.mark.parametrize("form", ["{q}\n{a}\n\n", "1. {q}\n\n   {a}\n", "{q}\n: {a}\n\n"])
def test_plain_questions_count_where_none_stands_out(form):
    assert read("# FAQ\n" + "".join(form.format(q=q, a=a) for q, a in ENTRIES)) == ENTRIES


@pytest.mark.parametrize("form", ["## {}\n{}\n", "**{}**\n{}\n\n"])
def test_a_subject_can_stand_for_a_question(form):
    entries = [("Opening hours", "Nine."), ("Payment", "By card.")]
    assert read("# FAQ\nHello.\n\n" + "".join(form.format(*each) for each in entries)) == entries


@pytest.mark.parametrize(
    "form", ["## {}\n{}\n", "**{}**\n{}\n\n", "<details>\n<summary>{}</summary>\n{}\n</details>\n"]
)
@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("**Yes**\n\n1. Order.\n2. Wait.", "Yes\n\n1. Order.\n2. Wait."),
        (
            "So:\n1. **Pack** it.\n   - Tape\n1. Post it.",
            "So:\n\n1. Pack it.\n   - Tape\n2. Post it.",
        ),
        ("1. Pack.\n\n   Use tape.\n\n2. Post.", "1. Pack.\n   Use tape.\n2. Post."),
        ("Step 1: pack\nStep 2: post", "Step 1: pack\nStep 2: post"),
        ("Mon to Fri 9-5\nSat 10-2", "Mon to Fri 9-5\nSat 10-2"),
        ("Send it back\nby post.\nChanged your mind?", "Send it back by post.\nChanged your mind?"),
        ("#### Online\nClick.\n#### In a shop\nAsk.", "Online\n\nClick.\n\nIn a shop\n\nAsk."),
        (
            "So.\n\n**Note:** be quick.\n\n**Abroad**\nPay.",
            "So.\n\nNote: be quick.\n\nAbroad\nPay.",
        ),
        ("See [the map](https://shop.example/map).", "See the map (https://shop.example/map)."),
        ("Text <order number> to us.", "Text <order number> to us."),
        ("```\n## Why?\n```", "```\n## Why?\n```"),
        ("So.\n\n<details><summary>More</summary>This.</details>", "So.\n\nMore\n\nThis."),
    ],
)
def test_an_answer_keeps_its_steps_subheadings_and_lines(form, written, answer):
    text = form.format("How do I return it?", written) + form.format("My box is wet", "Dry it.")
    assert read(text) == [("How do I return it?", answer), ("My box is wet", "Dry it.")]


def test_a_question_within_an_answer_is_found_and_cuts_nothing_off():
    assert read("## Can I return it?\nYes.\n### No label?\nWrite to us.\n## Why?\nSo.") == [
        ("Can I return it?", "Yes.\n\nNo label?\n\nWrite to us."),
        ("No label?", "Write to us."),
        ("Why?", "So."),
    ]


def test_steps_may_be_indented_with_their_html():
    text = "  <details>\n    <summary>How?</summary>\n    1. Pack.\n    2. Post.\n  </details>"
    assert read(text) == [("How?", "1. Pack.\n2. Post.")]


def test_a_table_of_contents_is_no_entry():
    assert read("# FAQ\n## Contents\n- [**Why?**](#why)\n## Why?\nSo.") == [("Why?", "So.")]


def test_a_question_under_two_topics_names_them_so_that_each_can_be_picked():
    read("## Beds\n**Is there a warranty?** Ten years.\n## Pillows\n**Is there a warranty?** One.")
    faq = Faq("a.md")
    found = faq.find("Is there a warranty?")
    assert found.answer is None
    assert [faq.find(each.question).answer.answer for each in found.choices] == [
        "Ten years.",
        "One.",
    ]


PIECES = (
    "# |**|Why?|So.|\n|\n\n|- |1. |Q: |A: |<details>|</details>|<summary>|</summary>|[a](#b)|```"
)


@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=20).map("".join))
def test_any_markdown_gives_entries_or_an_input_error(text):
    with suppress(InputError):
        assert read(text)


def test_a_bold_label_among_bold_questions_and_a_heading_in_a_summary():
    text = "## Visiting\n\n**Opening hours**\n\n8 to 7.\n\n**Is there parking?**\n\nYes.\n\n"
    text += "<details>\n<summary>\n\n### Do you clip nails?\n\n</summary>\n\nNo.\n</details>\n"
    assert read(text) == [
        ("Opening hours", "8 to 7."),
        ("Is there parking?", "Yes."),
        ("Do you clip nails?", "No."),
    ]
