"""Each format gives passages of one shape, with headings in the title and never in the text."""

import re
import sys
import tracemalloc

import pytest

from agentkit import Corpus, InputError
from tests.search.files import docx, paragraph, pdf, printed, table

MARKDOWN = """\
# Shop

## Refunds

To get one:

1. Find the receipt.
   * A copy will do.
2. Ask us.

```python
if late:
    pay(40)
```

| Plan | Limit |
| --- | --- |
| Basic | 40 |
| Pro | 90 |
"""
MDX = """\
---
title: Shop
---
import Tabs from '@theme/Tabs';
export const Box = ({children}) => {
  const wide = 2 > 1;

  return <b>{children}</b>;
};

## Refunds {#refunds}

{/* Ask the lawyers. */}
<Box style={{margin: {top: 1}}}
  onClick={() => close()}>
    To get <Em tone="a > b">one</Em>:{' '}
</Box>

:::tip[Quick]
""" + MARKDOWN.split("one:\n\n")[1].replace("us.\n", "us.\n:::\n")
HTML = """\
<!doctype html><title>Shop | Site</title><style>p {}</style>
<header><a href="/">Home</a> Free delivery!</header><nav>Menu</nav><div class="sidebar">Ads</div>
<h1>Shop</h1><ul><li><a href="#refunds">Refunds</a></ul>
<section id="refunds"><h2>Refunds<a class="headerlink" href="#refunds">#</a></h2>
To get
<b>one</b>:<ol><li><p>Find the receipt.</p><ul><li>A copy will do.</ul><li>Ask us.</ol>
<pre><span>if</span> late:<br>    pay(40)</pre><script>track()</script><p hidden>Draft.
<table><tr><th>Plan<th>Limit<tr><td>Basic<td>40<tr><td>Pro<td>90</table></section>
<footer>All rights kept.</footer>
"""
RST = """\
Shop
====

.. toctree::

   other

Refunds
-------

.. index:: single: money
.. A comment.

To *get* :ref:`one <refund-form>`:

#. Find the |proof|.

   * A copy will do.

#. Ask `us <https://shop.example>`_.

.. code-block:: python
   :emphasize-lines: 1

   if late:
       pay(40)

.. list-table::
   :header-rows: 1

   * - Plan
     - Limit
   * - Basic
     - 40
   * - Pro
     - 90

.. |proof| replace:: receipt
"""
DOCX = docx(
    paragraph("Shop", "Title"),
    paragraph("Refunds 1", "toc 1"),
    paragraph("Refunds", "heading 1"),
    paragraph("To get one:"),
    paragraph("Find the receipt.", depth=0),
    paragraph("A copy will do.", depth=1),
    paragraph("Ask us.", depth=0),
    paragraph("if late:", "Code"),
    paragraph("    pay(40)", "Code"),
    table(["Plan", "Limit"], ["Basic", "40"], ["Pro", "90"]),
)
PAGES = {
    "a.md": MARKDOWN,
    "a.mdx": MDX,
    "a.html": HTML,
    "a.rst": RST,
    "a.rst.txt": RST,
    "a.docx": DOCX,
}


def found(corpus, query):
    return sorted((s.location, s.title, s.text) for s in corpus.search(query, limit=1000))


@pytest.mark.parametrize("name", PAGES)
def test_every_format_gives_the_same_passage(corpus_of, name):
    corpus = corpus_of({name: PAGES[name]})
    text = (
        "To get one:\n\n1. Find the receipt.\n  - A copy will do.\n2. Ask us.\n\n"
        "```\nif late:\n    pay(40)\n```\n\nPlan: Basic | Limit: 40\n\nPlan: Pro | Limit: 90"
    )
    assert found(corpus, "refund") == [(f"{name}#refunds", "Shop: Refunds", text)]
    assert (len(corpus), corpus.skipped) == (1, ())


@pytest.mark.parametrize(
    ("name", "page"),
    [
        (
            "a.html",
            "<p>Outside.</p><div role=main><h1 id=tills>Tills</h1><p>It has these functions:</p>"
            "<dl><dt id=till.open><code>till.</code>open(<em>key</em>)</dt>"
            "<dd><p>Unlock it with <code>Key</code>.</p></dd></dl><p>Count daily.</p></div>",
        ),
        (
            "a.rst",
            "Tills\n=====\n\n.. module:: till\n   :synopsis: Money.\n\nIt has these functions:\n\n"
            ".. function:: open(key)\n   :noindex:\n\n   Unlock it with :class:`~till.Key`.\n\n"
            ".. note:: Count daily.\n",
        ),
    ],
)
def test_a_term_heads_its_description_and_nothing_after_it(corpus_of, name, page):
    corpus = corpus_of({name: page})
    assert found(corpus, "till outside") == [
        (f"{name}#till.open", "Tills: till.open(key)", "Unlock it with `Key`."),
        (f"{name}#tills", "Tills", "Count daily."),
    ]


def test_a_query_that_names_a_heading_gets_the_start_of_its_section(corpus_of):
    talk = "".join(f"## Case {n}\n\nDepends beats Suggests; Depends wins.\n\n" for n in range(9))
    corpus = corpus_of(
        {"a.md": f"## Depends\n\n{'The package cannot run without it. ' * 30}\n\n{talk}"}
    )
    assert "Depends" in [source.title for source in corpus.search("Depends or Suggests", limit=2)]


def test_bold_and_underlined_lines_are_headings(corpus_of):
    files = {"a.md": "**Hours**\n\nWe open at nine.", "b.txt": "Hours\n=====\nWe open at nine."}
    assert found(corpus_of(files), "hours") == [
        ("a.md#hours", "Hours", "We open at nine."),
        ("b.txt", "Hours", "We open at nine."),
    ]


def test_cells_that_span_rows_and_columns_keep_their_names(corpus_of):
    page = (
        "<table><caption>Fees</caption><tr><th rowspan=2>Plan<th colspan=2>Fee<tr><th>Day<th>Night"
        "<tr><td rowspan=2>Basic<td>1<td>2<tr><td>3<td>2<sup>8</sup></table>"
    )
    text = "Plan: Basic | Fee Day: 1 | Fee Night: 2\n\nPlan: Basic | Fee Day: 3 | Fee Night: 2^8"
    assert found(corpus_of({"a.html": page}), "basic") == [("a.html", "Fees", text)]


def test_mdx_with_spaces_at_its_line_ends_reads_the_same(corpus_of):
    clean = found(corpus_of({"a.mdx": MDX}), "refund shop")
    assert found(corpus_of({"a.mdx": MDX.replace("\n", " \n")}), "refund shop") == clean


def test_mdx_names_its_tabs_and_leaves_code_alone(corpus_of):
    page = (
        '<Tabs>\n<TabItem value="a" label="Yarn">\n\nWrite `<Box a={1} />` or\n\n'
        "```jsx\nimport Box from 'box';\n\n<Box />\n```\n\n</TabItem>\n</Tabs>\n"
    )
    text = "Write `<Box a={1} />` or\n\n```\nimport Box from 'box';\n\n<Box />\n```"
    assert found(corpus_of({"a.mdx": page}), "box") == [("a.mdx", "Yarn", text)]


def test_a_long_list_is_cut_between_items_and_starts_beside_its_lead_in(corpus_of):
    items = [f"- Pear {n} is ripe." for n in range(100)]
    page = "Pears are good. " * 70 + "We sell these pears:\n\n" + "\n".join(items)
    texts = [text for _, _, text in found(corpus_of({"a.md": page}), "pear")]
    assert max(map(len, texts)) <= 1200
    assert any(text.startswith("We sell these pears:\n\n- Pear 0 is") for text in texts)
    lines = [line for text in texts for line in text.split("\n")]
    assert sorted(line for line in lines if "ripe" in line) == sorted(items)


@pytest.mark.parametrize(
    ("opening", "line", "shape"),
    [
        ("```\n", "# pear {}\n\n", r"```\n# pear [^`]*\n```"),
        ("| Fruit |\n| --- |\n", "| pear {} |\n", r"(Fruit: pear \d+\s*)+"),
    ],
)
def test_code_and_tables_go_on_across_the_parts_of_a_large_file(
    corpus_of, monkeypatch, opening, line, shape
):
    monkeypatch.setattr("agentkit.search._plain._WINDOW_CHARS", 500)
    corpus = corpus_of({"a.md": opening + "".join(map(line.format, range(300)))})
    texts = [text for _, _, text in found(corpus, "pear")]
    assert sum(text.count("pear") for text in texts) == 300
    assert all(re.fullmatch(rf"(?:{shape}\s*)+", text) for text in texts)


def test_memory_does_not_grow_with_the_markup_of_a_markdown_file(corpus_of, monkeypatch):
    monkeypatch.setattr("agentkit.search._plain._WINDOW_CHARS", 300)
    corpus_of({"a.md": MARKDOWN})
    page = "- *a* `b` c\n\n" * 1200
    tracemalloc.start()
    try:
        corpus_of({"a.md": page})
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 100 * len(page)


def test_restructured_text_includes_no_file(corpus_of, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("Swordfish.")
    page = (
        f"Plain.\n\n.. include:: {secret}\n\n.. literalinclude:: {secret}\n\n"
        f".. raw:: html\n   :file: {secret}\n\n.. csv-table::\n   :file: {secret}\n\n"
        f".. csv-table::\n   :url: {secret.as_uri()}\n\n.. note::\n\n   .. include:: {secret}\n"
    )
    assert found(corpus_of({"a.rst": page}), "plain swordfish") == [("a.rst", "a", "Plain.")]


def test_pdf_loses_its_running_heads_and_contents_and_keeps_sentences_whole(corpus_of):
    def page(number, *lines):
        return [printed("Shop manual", 770), *lines, printed(f"Part {number * 7} | {number}", 30)]

    manual = pdf(
        page(1, printed("Contents", 700, size=18), printed("Refunds . . . . . . 2", 670)),
        page(
            2,
            printed("Refunds", 700, size=18),
            printed("Late", 670, font="bold"),
            printed("A refund that comes late is paid with interest, and the", 656, x=75),
            printed("Ask at the desk about a refund.", 60, size=8),
        ),
        page(
            3,
            printed("manager signs it.", 700, x=75),
            printed("Any refund is made so:", 670),
            printed("if late:", 650, font="code"),
            printed("pay()", 636, x=79, font="code"),
            printed("- Sign.", 610),
            printed("- Smile.", 596),
        ),
    )
    late = "A refund that comes late is paid with interest, and the manager signs it."
    steps = "Any refund is made so:\n\n```\nif late:\n    pay()\n```\n\n- Sign.\n- Smile."
    assert found(corpus_of({"a.pdf": manual}), "refund shop part contents") == [
        ("a.pdf, page 2", "Refunds: Late", late),
        ("a.pdf, page 2", "a", "Ask at the desk about a refund."),
        ("a.pdf, page 3", "Refunds", steps),
    ]


def test_a_built_site_is_read_once_and_its_assets_are_not_reported(corpus_of):
    extras = ["searchindex.js", "search.html", "genindex-A.html", "_sources/a.rst.txt", "site.css"]
    pictures = [f"{number}.png" for number in range(9)]
    corpus = corpus_of({"a.html": HTML} | dict.fromkeys(extras + pictures, "Refund."))
    assert [source.location for source in corpus.search("refund")] == ["a.html#refunds"]
    assert [line.split(":")[0] for line in corpus.skipped] == ["0.png and 8 more .png files"]


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.docx", lambda: docx(" " * 11_000_000), "unpacks to over"),
        ("a.docx", lambda: DOCX[:200], "not a readable DOCX"),
        ("a.html", lambda: " " * 10_000_001, "larger than 10 MB"),
        ("a.html", lambda: "<div>" * 2000 + "Deep.", "nested too deeply"),
    ],
)
def test_a_file_that_is_too_much_says_why(corpus_of, name, content, problem):
    with pytest.raises(InputError, match=problem):
        corpus_of({name: content()})


def test_docx_is_read_once_its_extra_is_installed(corpus_of, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "mammoth", None)
        [reason] = corpus_of({"a.txt": "Hello.", "b.docx": DOCX}).skipped
    assert reason.startswith("b.docx: Reading DOCX needs the 'docx' extra")
    assert Corpus(folder).search("receipt")


@pytest.mark.parametrize(
    ("name", "content", "title", "text"),
    [
        (
            "a.html",
            "<section><header><h2>Tea</h2></header>It is hot.</section>",
            "Tea",
            "It is hot.",
        ),
        ("a.html", "<header><h1>Tea</h1><p>It is hot.</header>", "Tea", "It is hot."),
        ("a.html", "<div id=menu><p>Tea is $4.</div><ul id=menu><li>Tea</ul>", "a", "Tea is $4."),
        (
            "a.html",
            "<button>Is tea hot?</button><div role=region hidden>Yes.</div><button>Buy</button>",
            "a",
            "Is tea hot?\n\nYes.",
        ),
        (
            "a.html",
            "<p>Tea<br>Monday 9-5<br>and by<br>request",
            "a",
            "Tea | Monday 9-5 and by request",
        ),
        ("a.html", "<p>Tea is hot for<br>10 minutes.", "a", "Tea is hot for 10 minutes."),
        ("a.html", "<button>Tea?</button><div hidden>No.</div>", "a", "Tea?\n\nNo."),
        ("a.docx", docx(table(["Tea", "Maker"], ["Red", "Ann"])), "a", "Tea: Red | Maker: Ann"),
        ("a.mdx", '<Field path="tea">Cups a day.</Field>', "a", "tea: Cups a day."),
        ("a.mdx", "Tea {/* is\n\n{/* not */}hot.", "a", "Tea {/* is\n\nhot."),
        ("a.docx", docx(paragraph("• Tea"), paragraph("• Milk")), "a", "- Tea\n- Milk"),
        (
            "a.docx",
            docx(table(["Tea", "Assam"], ["Cups", "2"], ["Milk", "None"])),
            "a",
            "Tea | Assam\n\nCups | 2\n\nMilk | None",
        ),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_content_is_not_taken_for_furniture(corpus_of, name, content, title, text):
    assert [each[1:] for each in found(corpus_of({name: content}), "tea")] == [(title, text)]


def test_c_sharp_is_not_c(corpus_of):
    corpus = corpus_of(
        {"a.md": "C++ has templates.", "b.md": "C# has events.", "c.md": "C is old."}
    )
    assert [text for *_, text in found(corpus, "c#")] == ["C# has events."]
