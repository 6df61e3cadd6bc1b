import re
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.embeddings import Embeddings

from agentkit import ConfigurationError, Faq, FaqResult, SearchError
from agentkit.systems.support import SAMPLE_FAQ

SAMPLE = Faq(SAMPLE_FAQ)
ROWS = [
    {"id": name, "question": question, "answer": answer}
    for name, question, answer in [
        ("hours", "What are your opening hours?", "Six to ten, also on Sundays."),
        ("price", "How much does a membership cost?", "39 USD a month."),
        ("quit", "How do I cancel my membership?", "Write to us. You can still book a class."),
        ("book", "How do I book a class?", "Use the app."),
        ("parking", "Do you have parking?", "Behind the building."),
        ("student", "Is there a student discount?", "Ten percent."),
        ("data", "Where is my data stored?", "In Frankfurt."),
        ("export", "How do I export my training history?", "Under Settings."),
        ("login", "Why can't I connect?", "Reset your password."),
        ("france", "How long does delivery to France take?", "Four days."),
        ("refund", "Can I get a refund before the course starts?", "In full."),
    ]
]


class Concepts(Embeddings):
    """Like a real model, it takes synonyms and opposites for one, and misses small words."""

    def __init__(self, offset=0.0):
        self.offset, self.error, self.texts = offset, None, []

    def embed_query(self, text):
        same = {"reserve": "book", "lesson": "class", "import": "export", "germany": "france"}
        vector = [0.0] * 4096
        for word in re.findall(r"[a-z]{4,}", text.lower()):
            if word not in ("does", "have", "there", "what", "your", "where", "before", "after"):
                vector[zlib.crc32(same.get(word, word).encode()) % len(vector)] = 1
        length = sum(vector) ** 0.5 or 1
        return [*(each / length for each in vector), self.offset]

    def embed_documents(self, texts):
        if self.error:
            raise self.error
        self.texts += texts
        return [self.embed_query(text) for text in texts]


WORDS = Faq(ROWS)
MEANING = WORDS.with_embeddings(Concepts())
both_ways = pytest.mark.parametrize("faq", [WORDS, MEANING], ids=["words", "meaning"])


def ids(found):
    return found.answer and found.answer.id, [choice.id for choice in found.choices]


@both_ways
@pytest.mark.parametrize(
    ("message", "entry"),
    [
        ("Hi, what's the membership price please?", "price"),
        ("i want to cancel my membrship", "quit"),
        ("opening hours on Sunday", "hours"),
        ("I cannot connect", "login"),
        ("how long does shipping to France usually take", "france"),
    ],
)
def test_an_entry_that_covers_the_whole_message_is_stated(faq, message, entry):
    answer, choices = ids(faq.find(message))
    assert answer == choices[0] == entry


@both_ways
@pytest.mark.parametrize(
    ("message", "near"),
    [
        ("How much does a family membership cost?", "price"),
        ("How much does it cost to cancel my membership?", "quit"),
        ("How do I cancel a class?", "book"),
        ("Do you have bike parking?", "parking"),
        ("Do you have parking in Leeds?", "parking"),
        ("I live in Leeds. Do you have parking?", "parking"),
        ("how long does delivery to germany take", "france"),
        ("How long does delivery take?", "france"),
        ("I can't book a class", "book"),
        ("How do I connect?", "login"),
        ("My membership was cancelled", "quit"),
        ("my student discount expired", "student"),
        ("How long is my data stored?", "data"),
        ("How do I import my training history?", "export"),
        ("Can I get a refund after the course starts?", "refund"),
    ],
)
def test_a_message_that_asks_something_else_is_only_offered_the_entry(faq, message, near):
    answer, choices = ids(faq.find(message))
    assert answer is None
    assert near in choices


@pytest.mark.parametrize(
    ("message", "offered"),
    [
        ("How much does return shipping cost?", "returns"),
        ("How long is delivery to Germany?", "international"),
        ("My payment was declined", "payment"),
    ],
)
def test_the_sample_offers_what_it_cannot_state(message, offered):
    answer, choices = ids(SAMPLE.find(message))
    assert answer is None
    assert offered in choices


@pytest.mark.parametrize(
    "message", ["What's the weather like in Paris?", "Do you sell gift cards?", "asdkfj", "", "?"]
)
def test_another_subject_gets_nothing(message):
    assert SAMPLE.find(message) == SAMPLE.find(message, threshold=0) == FaqResult()


def test_an_answer_covers_another_entrys_subject_only_in_the_same_phrase():
    assert SAMPLE.find("How much is express shipping?").answer.id == "shipping-costs"
    assert SAMPLE.find("Can I cancel a return?").answer is None


def test_a_lower_threshold_states_more():
    messages = ["book a class", "export training", "book a yoga class", "book a hot yoga class"]
    stated = [
        sum(bool(WORDS.find(message, threshold=threshold).answer) for message in messages)
        for threshold in (0.9, 0.55, 0.4, 0.2)
    ]
    assert stated == [1, 2, 3, 4]


def test_an_entrys_own_question_always_finds_it():
    questions = ["Why?", "Who are you?", "Cost", "cost", "The cost?", "Not the cost", "???"]
    faq = Faq({"question": each, "answer": f"No. {at}"} for at, each in enumerate(questions))
    assert [faq.find(each, threshold=1).answer.question for each in questions] == questions
    assert faq.find("who are you").answer.question == "Who are you?"


@both_ways
def test_a_keyword_of_two_entries_states_neither(faq):
    rows = [{**row, "keywords": "voucher"} for row in ROWS[:4]]
    shared = Faq(rows, embeddings=Concepts() if faq is MEANING else None)
    assert ids(shared.find("voucher")) == (None, ["hours", "price", "quit"])


def test_entries_with_one_answer_are_one_choice_and_cover_a_message_together():
    questions = ["Do you have parking?", "Is parking free?", "Parking for bikes"]
    faq = Faq({"question": question, "answer": "Yes."} for question in questions)
    assert ids(faq.find("free parking for bikes")) == ("faq-1", ["faq-1"])


@pytest.mark.parametrize("offset", [0, 2], ids=["cosines from 0", "cosines from 0.8"])
def test_embeddings_find_other_words_whatever_their_scale(offset):
    faq = WORDS.with_embeddings(Concepts(offset))
    assert ids(faq.find("reserve a lesson")) == ("book", ["book"])
    assert faq.find("Lovely weather") == WORDS.find("reserve a lesson") == FaqResult()


def test_the_faq_is_embedded_once():
    model = Concepts()
    faq = Faq(ROWS, embeddings=model)
    model.texts.clear()
    faq.find("book a class")
    assert model.texts == ["book a class"]


def test_failing_embeddings_leave_the_words_and_log_no_secret(caplog, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-verysecretkey123")
    model = Concepts()
    faq = Faq(ROWS, embeddings=model)
    model.error = ConnectionError("refused sk-verysecretkey123")
    assert faq.find("book a class").answer.id == "book"
    assert "ConnectionError" in caplog.text
    assert "verysecret" not in caplog.text
    with pytest.raises(SearchError, match="ConnectionError"):
        Faq(ROWS, embeddings=model)
    model.error = None
    assert faq.find("reserve a lesson").answer.id == "book"


def test_bad_embeddings_are_refused():
    with pytest.raises(ConfigurationError, match="init_embeddings"):
        Faq(ROWS, embeddings="openai:text-embedding-3-small")
    with pytest.raises(SearchError, match="finite numbers"):
        Faq(ROWS, embeddings=Concepts(float("nan")))


@given(st.text(max_size=40))
def test_any_text_gets_at_most_three_different_answers(text):
    answers = [choice.answer for choice in SAMPLE.find(f"order {text}").choices]
    assert len(set(answers)) == len(answers) <= 3


def test_a_message_midway_between_two_meanings_states_neither():
    rows = [{"question": f"Book class for {what}", "answer": what} for what in ("yoga", "dance")]
    assert Faq(rows[:1], embeddings=Concepts()).find("reserve lesson", threshold=0.7).answer
    assert not Faq(rows, embeddings=Concepts()).find("reserve lesson", threshold=0.7).answer
