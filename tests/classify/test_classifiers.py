import json
import re
from pathlib import Path

import pytest
from fastapi import FastAPI
from langchain_core.embeddings import Embeddings
from langchain_openai.decisions import OpenAIClassifier

from agentkit import (
    Classification,
    ConfigurationError,
    DecisionClassifier,
    ExampleClassifier,
    Faq,
    InputError,
    ModelClassifier,
    RuleClassifier,
    load_examples,
    load_model,
    pick_threshold,
)
from tests.support.providers import serve
from tests.support.web import serving

EXAMPLES = [
    *((text, "refund") for text in ("refund my order", "I want a refund", "give my money back")),
    *((text, "track") for text in ("where is my parcel", "track my parcel", "has it shipped")),
    *((text, "hours") for text in ("when do you open", "opening hours", "are you open today")),
]


def guess(classifier, text):
    result = classifier.classify(text)
    return result.label, round(result.confidence, 2)


def test_rules_match_whole_words_in_any_form_and_share_their_confidence():
    faq = Faq([{"question": "When do you open?", "answer": "At nine."}])
    rules = RuleClassifier(
        {"refund": ["refund", "money back"], "track": re.compile(r"T-\d+"), "faq": faq}
    )
    assert guess(rules, "REFUNDS, and my Money  back") == ("refund", 0.9)
    assert guess(rules, "refund T-1") == ("refund", 0.45)
    assert guess(rules, "when are you opening") == ("faq", 1)
    assert guess(rules, "nonrefundable") == guess(rules, "") == ("other", 0)


@pytest.mark.parametrize("rules", [{}, {"a": [3]}, {"a": ["?"]}])
def test_bad_rules_are_refused(rules):
    with pytest.raises(ConfigurationError):
        RuleClassifier(rules)


def test_examples_generalise_over_typos_and_a_stray_text_gets_a_low_confidence():
    classifier = ExampleClassifier(EXAMPLES)
    assert classifier.classify("I want a refnud").label == "refund"
    assert classifier.classify("track my parcel").confidence > 0.8
    assert all(classifier.classify(text).confidence < 0.5 for text in ("zzz qqq", "", "🙂"))
    assert ExampleClassifier(EXAMPLES).classify("open?") == classifier.classify("open?")


def test_two_labels_are_enough():
    classifier = ExampleClassifier(EXAMPLES[:6])
    assert [classifier.classify(text).label for text in ("refund", "parcel")] == ["refund", "track"]


def test_embeddings_match_by_meaning():
    class Topics(Embeddings):
        def embed_query(self, text):
            topics = ("refund|money|xyzzy", "parcel|shipped", "open")
            return [float(bool(re.search(topic, text))) for topic in topics]

        def embed_documents(self, texts):
            return [*map(self.embed_query, texts)]

    result = ExampleClassifier(EXAMPLES, embeddings=Topics()).classify("xyzzy")
    assert (result.label, result.confidence > 0.5) == ("refund", True)


@pytest.mark.parametrize(
    ("examples", "problem"),
    [
        ([], "two labels"),
        (EXAMPLES[:3], "two labels"),
        ("a.csv", "load_examples"),
        ([("a", 1)], "1"),
    ],
)
def test_bad_examples_are_refused(examples, problem):
    with pytest.raises(InputError, match=problem):
        ExampleClassifier(examples)


def test_examples_load_as_a_spreadsheet_saves_them():
    saved = 'Our traffic\r\n\r\nText;Intent\r\n"café; late";track\r\n;\r\nrefund me;7\r\n'
    Path("a.csv").write_bytes(saved.encode("utf-16"))
    assert load_examples("a.csv") == [("café; late", "track"), ("refund me", "7")]
    Path("c.csv").write_text("text,label\nmy\xa0parcel,Track\nlate,track\n", encoding="utf-8")
    assert load_examples("c.csv") == [("my parcel", "track"), ("late", "track")]
    Path("b.jsonl").write_text('{"text": "a", "label": "b"}\n{"text": "c"}\n')
    with pytest.raises(InputError, match=r"b\.jsonl, line 2: label"):
        load_examples("b.jsonl")


def test_the_threshold_routes_the_most_at_the_wanted_precision():
    class Stated:
        def classify(self, text):
            return Classification(label="a", confidence=float(text))

    traffic = [("0.9", "a"), ("0.8", "b"), ("0.7", "a"), ("0.6", "a"), ("0.2", "a")]
    traffic += [("0.2", "other"), ("0.2", "other"), ("0.1", "other")]
    picked = pick_threshold(Stated(), traffic, precision=0.75)
    assert vars(picked) == {
        "threshold": 0.6,
        "precision": 0.75,
        "coverage": 0.5,
        "out_of_scope_recall": 1,
    }
    with pytest.raises(InputError, match="the best is 67%"):
        pick_threshold(Stated(), traffic[1:], precision=0.9)


def test_a_chat_model_can_give_only_a_listed_label():
    with serve() as server:
        server.say(*(json.dumps({"label": label, "confidence": 0.8}) for label in ("x", "refund")))
        model = load_model("openai:gpt-4o-mini", base_url=server.base_url("openai"))
        result = ModelClassifier(model, {"refund": "Money back."}).classify("Pay me back")
    assert (result.label, result.confidence, result.usage.calls) == ("refund", 0.8, 2)
    assert '["refund", "other"]' in json.dumps(server.requests[0])


@pytest.mark.filterwarnings("ignore:.*is in beta")
def test_a_decision_model_through_its_real_client():
    app, asked = FastAPI(), []

    @app.post("/decisions")
    def decide(body: dict):
        asked.append(body)
        shares = [{"value": "refund", "probability": 0.7}, {"value": "other", "probability": 0.3}]
        answer = {"name": "label", "type": "choice", "choice": "refund", "confidence": 0.4}
        return {
            "model": "decider",
            "answers": [answer | {"probabilities": shares}],
            "usage": {"input_tokens": 9, "output_tokens": 1},
        }

    with serving(app) as url:
        model = OpenAIClassifier(model="decider", api_key="test", base_url=url)
        result = DecisionClassifier(model, {"refund": "Money back."}).classify("Pay me back")
    assert (result.label, result.confidence, result.usage.total_tokens) == ("refund", 0.4, 10)
    assert "Money back." in json.dumps(asked)
