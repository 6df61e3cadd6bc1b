"""`rerank=`, `author=` and `wording=`, which every builder takes."""

import re
from string import Formatter

import pytest

import agentkit
from agentkit import Budget, ConfigurationError
from agentkit.systems.authoring import WORDING, Claim, Draft, QuotingAuthor
from agentkit.testing import ScriptedModel
from tests.systems.shelf import OPENED, QUESTION, Fixed, analysis, section

SALARY = "The salary goes out on the last Friday."
SEARCH = ("Staff are paid a visit when they are ill.", SALARY)
WHEN = "When are staff paid?"


@pytest.fixture(params=["research", "lab", "web_research", "baseline"])
def ask(request):
    build = getattr(agentkit, f"build_{request.param}_system")
    return lambda query, **options: build(**options).invoke({"query": query})


class KnowsSalary:
    def __init__(self):
        self.asked = []

    def score(self, query, passages):
        self.asked += [(query, passage) for passage in passages]
        return [0.95 if "salary" in passage else 0.02 for passage in passages]


def test_a_reranker_picks_and_scores_by_meaning_and_sees_each_passage_once(ask):
    reranker = KnowsSalary()
    summary = section(ask(WHEN, search=Fixed(*SEARCH), rerank=reranker)["report"], "Summary")
    assert summary.startswith(f"“{SALARY}”")
    assert [query for query, passage in reranker.asked if passage == SALARY].count(WHEN) == 1


def test_a_reranker_overrules_shared_words(ask):
    text = ask(WHEN, search=Fixed(SEARCH[0]), rerank=KnowsSalary())["report"]
    assert "paid a visit" in section(text, "Nearest passages")


def test_a_reranker_cannot_pass_a_passage_that_lacks_the_name(research):
    state = research("When are staff paid at Acme?", search=Fixed(SALARY), rerank=KnowsSalary())
    assert state["quality_score"] < 60


def test_logits_are_refused_with_the_fix():
    class Logits:
        def score(self, query, passages):
            return [7.5] * len(passages)

    with pytest.raises(ConfigurationError, match="sigmoid"):
        agentkit.build_baseline_system(search=Fixed(SALARY), rerank=Logits()).invoke(
            {"query": WHEN}
        )


def test_an_author_writes_and_is_checked_and_quoting_does_its_other_steps(ask):
    class Plain:
        def answer(self, assignment, documents, evidence=2):
            ids = [document["id"] for document in documents]
            texts = ("Staff get their pay on Friday.", "Staff get a bonus of 900 crowns.")
            return Draft(summary=[Claim(text=text, documents=ids, quoted=False) for text in texts])

        def write(self, assignment, documents, analysis):
            return self.answer(assignment, documents)

    text = ask(WHEN, search=Fixed("Staff are paid on Friday."), author=Plain())["report"]
    assert section(text, "Summary") == "Staff get their pay on Friday. [1]"


def test_every_phrase_of_a_report_can_be_replaced(corpus):
    fields = {
        name: [f for _, f, *_ in Formatter().parse(text) if f] for name, text in WORDING.items()
    }
    wording = {name: "§" + "".join(f" {{{f}}}" for f in each) for name, each in fields.items()}
    wording |= {"partial": "§", "work_undone": "§"}
    options = {"search": [corpus, Fixed(failures=[OSError()] * 9)], "wording": wording}
    reports = [
        agentkit.build_research_system(**options, require_human_approval=False).invoke({"query": q})
        for q in (QUESTION, "Compare the Kessel Bridge and the Zenith Tower")
    ]
    with ScriptedModel([analysis(OPENED)]) as model:
        cut = agentkit.build_research_system(**options, model=model, budget=Budget(calls=1))
        reports.append(cut.invoke({"query": QUESTION}))
    for state in reports:
        theirs = " ".join([state["query"], *(str(each) for each in state["documents"]), "UTC"])
        words = set(re.findall("[a-z]+", state["report"].lower()))
        assert "## §" in state["report"]
        assert words <= set(re.findall("[a-z]+", theirs.lower()))


def test_wording_is_text_and_has_plurals(ask):
    wording = {"summary": "<b>Résumé", "passages": "{count} extrait|{count} extraits"}
    text = ask(WHEN, search=Fixed("Staff are paid on Friday."), wording=wording)["report"]
    assert "## &lt;b>Résumé" in text
    assert "found 1 extrait." in text


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"rerank": True}, r"load_reranker\(\)"),
        ({"rerank": "ms-marco"}, r"load_reranker\(\)"),
        ({"author": QuotingAuthor}, "must be an object"),
        ({"author": "openai:gpt-4o"}, "must be an object"),
        ({"author": QuotingAuthor(), "model": "openai:gpt-4o"}, "not both"),
        ({"wording": "de"}, "must be like"),
        ({"wording": {"sumary": "Résumé"}}, "no 'sumary'.*summary"),
        ({"wording": {"score": "{points}"}}, "no other fields"),
        ({"wording": {"score": "{score.__class__}"}}, "no other fields"),
        ({"wording": {"score": "{"}}, "no other fields"),
        ({"wording": {"quotation": "«»"}}, "quotation"),
    ],
)
def test_a_bad_option_is_refused(options, problem):
    with pytest.raises(ConfigurationError, match=problem):
        agentkit.build_lab_system(search=Fixed(), **options)
