import json
import re
from html import unescape

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from markdown_it import MarkdownIt

from agentkit import ConfigurationError, Corpus, InputError, build_research_system
from agentkit.systems.authoring import as_text
from tests.systems.shelf import QUESTION, Fixed, section


def test_the_report_follows_the_hop_and_quotes_nothing_else(research):
    state = research(QUESTION, clock=lambda: 0)
    assert state["report"] == (
        f"# {QUESTION}\n\n"
        "## Summary\n\n"
        "“The Kessel Bridge is the work of the designer Odile Marchetti.” [1]\n\n"
        "“Odile Marchetti was an engineer, born in the city of Turin.” [2]\n\n"
        "## Method\n\n"
        "1 query found 3 passages. No model wrote this: it quotes the sentences that best match "
        "the question. Quality score: 81 of 100.\n\n"
        "## References\n\n"
        "- [1] Kessel Bridge — shelf.jsonl, line 1\n"
        "- [2] Odile Marchetti — shelf.jsonl, line 2\n\n"
        "---\n\n"
        f"- Date: 1970-01-01 00:00 UTC\n- Query: {QUESTION}\n- Documents: 3\n- Iterations: 1\n"
        "- Approval: not required\n"
    )
    assert state["outcome"] == "The report was finished without review, with a score of 81 of 100."
    assert (state["phase"], state["usage"]["calls"], state["errors"]) == ("complete", 0, [])
    assert state["started_at"] == state["ended_at"] == "1970-01-01T00:00:00+00:00"
    assert state["analysis"]["themes"] == ["Kessel Bridge", "Odile Marchetti"]
    first = state["documents"][0]
    assert (first["query"], first["rank"], first["verified"]) == (QUESTION, 1, True)
    assert [each["brief"]["receiver"] for each in state["handoffs"]] == [
        "researcher",
        "analyzer",
        "writer",
    ]
    assert json.loads(json.dumps(state)) == state


@pytest.mark.anyio
async def test_progress_streams_one_short_line_at_a_time(corpus):
    graph = build_research_system(search=corpus, require_human_approval=False)
    lines = [
        line
        async for update in graph.astream({"query": f"{QUESTION}\n" * 20}, stream_mode="updates")
        for values in update.values()
        for line in (values or {}).get("messages", [])
    ]
    senders = [line["sender"] for line in lines]
    assert senders == ["supervisor", "researcher", "analyzer", "writer", "supervisor"]
    assert all(re.fullmatch(".{1,160}", line["content"]) for line in lines)


def test_a_manual_is_quoted_by_its_prose_and_rows_and_not_by_its_code(research, tmp_path):
    (tmp_path / "manual.md").write_text(
        "# Payments\n\n## Retries\n\nEach payment has a key. It keeps a retry from being paid "
        "twice.\n\nTo see a payment that is paid twice:\n\n```python\npay(twice=True)\n```\n\n"
        "| Event | Result |\n| --- | --- |\n| A payment is sent twice | `pay` runs once |\n\n"
        "## Colours\n\nThe payment button is green.\n"
    )
    search = Corpus(tmp_path / "manual.md", index_dir=tmp_path)
    report = research("What keeps a payment from being paid twice?", search=search)["report"]
    assert section(report, "Summary") == (
        "“Each payment has a key. It keeps a retry from being paid twice.” [1]"
    )
    assert "twice=True" not in report
    report = research("What is the result when a payment is sent twice?", search=search)["report"]
    assert "“Event: A payment is sent twice | Result: `pay` runs once” [1]" in report


def test_a_question_in_another_script(research):
    search = Fixed("熊猫吃竹子。\n\n北京是中国的首都。")
    assert section(research("中国的首都", search=search)["report"], "Summary") == (
        "“北京是中国的首都。” [1]"
    )


@pytest.mark.parametrize(
    ("question", "why"),
    [
        ("Who tunes xylophones?", "no source was found"),
        ("Which city is the capital of Atlantis?", "gave no evidence"),
    ],
)
def test_no_evidence_means_no_report_and_no_review(research, question, why):
    state = research(question, require_human_approval=True)
    assert (state["report"], state["phase"], state["quality_score"]) == ("", "no_evidence", 0)
    assert why in state["outcome"]
    assert "__interrupt__" not in state


def test_length_earns_no_score(research):
    fact = "The Kessel Bridge opened in 1931."
    scores = [
        research(QUESTION, search=Fixed(text, title="Kessel Bridge"))["quality_score"]
        for text in (fact, f"{fact} The Kessel Bridge is long, wide and grey." * 5)
    ]
    assert 0 < scores[0] == scores[1] < 60


def test_weak_work_goes_back_with_what_is_missing(research):
    class Narrow(Fixed):
        def search(self, query, limit=5):
            return super().search(query)[: len(self.queries)]

    search = Narrow("It opened in 1931.", "Its designer was born in Turin.", title="Kessel Bridge")
    state = research(QUESTION, search=search)
    assert search.queries[1].startswith("city designer born")
    lines = "\n".join(line["content"] for line in state["messages"])
    assert "is under 60. Not covered: city, designer, born." in lines
    assert state["iteration"] == 2
    assert "Turin" in section(state["report"], "Summary")


def test_work_stops_when_an_iteration_brings_nothing_better(research):
    state = research(
        QUESTION, search=Fixed("It opened in 1931.", title="Kessel Bridge"), max_iterations=20
    )
    assert state["iteration"] == 2
    assert state["outcome"].endswith("of 100, under the threshold of 60.")


def test_several_searches_share_ids_and_passages_without_confusion(research):
    opened = "The Kessel Bridge opened in 1931."
    retriever = RunnableLambda(lambda query: [Document(opened, id="9")])
    searches = [Fixed(opened), Fixed("The Kessel Bridge designer was born in Turin."), retriever]
    assert len(research(QUESTION, search=searches)["documents"]) == 2


def test_a_huge_source_is_cut_down_to_what_matters(research):
    text = "Filler goes on and on. " * 5000 + "The Kessel Bridge designer was born in Turin."
    state = research(QUESTION, search=Fixed(text))
    assert len(state["documents"][0]["text"]) <= 3000
    assert "Turin" in section(state["report"], "Summary")


def test_a_source_cannot_forge_a_citation_or_markup(research):
    search = Fixed(
        "The Kessel Bridge [3] designer <img src=x> was born [here](http://a.example)\x1b[2J.",
        title="# *Bold* <script> [1]",
        location="https://a.example/x><b>[2]",
    )
    report = research(f"{QUESTION} <i>", search=search)["report"]
    html = MarkdownIt().render(report)
    assert set(re.findall(r"<(\w+)", html)) == {"h1", "h2", "p", "strong", "ul", "li", "a", "hr"}
    assert re.findall('href="([^"]*)', html) == ["https://a.example/x%3E%3Cb%3E%5B2%5D"]
    assert re.findall(r"\[\d+\]", re.sub("<a .*</a>", "", html)) == ["[1]", "[1]"]
    assert "\x1b" not in report


@given(st.lists(st.sampled_from([*"ab1 *_[]()<>!#&;\\~-+.:=|/", "amp", "http"])).map("".join))
@example("1. a")
@example("---")
@example("a #")
def test_any_text_renders_as_itself(text):
    html = MarkdownIt().enable(["table", "strikethrough"]).render(f"{as_text(text)} z")
    shown = unescape(re.fullmatch("<p>([^<]*)</p>\n", html)[1])
    assert shown.replace("⟦", "[").replace("⟧", "]").split() == [*text.split(), "z"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [("Use `rows[0]`", "Use `rows[0]`"), ("See `[2]`", "See `⟦2⟧`"), ("``<b>`", r"\`\`&lt;b>\`")],
)
def test_inline_code_stays_code(text, shown):
    assert as_text(text) == shown


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"search": None}, r"Pass search=Corpus\(.*model="),
        ({"search": []}, "needs sources or a model"),
        ({"search": "docs/"}, r"Corpus\(path\)"),
        ({"max_iterations": 0}, "max_iterations .* not 0"),
        ({"quality_threshold": 101}, "quality_threshold .* not 101"),
        ({"require_human_approval": "no"}, "require_human_approval .* not 'no'"),
    ],
)
def test_the_builder_refuses_a_bad_setting(options, problem):
    with pytest.raises(ConfigurationError, match=problem):
        build_research_system(**{"search": Fixed(), **options})


@pytest.mark.parametrize(
    ("given_input", "problem"),
    [
        ({"question": "Why?"}, "no question"),
        ({"query": " ?"}, "no question"),
        ({"query": "why " * 1000}, "4,000 characters"),
        ({"query": "Why?", "max_iterations": 21}, "max_iterations .* not 21"),
    ],
)
def test_bad_input_is_refused_before_any_search(given_input, problem):
    search = Fixed()
    with pytest.raises(InputError, match=problem):
        build_research_system(search=search).invoke(given_input)
    assert search.queries == []
