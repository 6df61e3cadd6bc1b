import json
from pathlib import Path

import pytest

from agentkit import Faq, InputError

ENTRIES = [("When do you open?", "At nine, café too."), ("How do I pay?", "By card.")]
CSV = 'question,answer\nWhen do you open?,"At nine, café too."\nHow do I pay?,By card.\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV.encode()),
        ("a.CSV", CSV.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.csv", f"Our FAQ,\n,\n{CSV},\n".encode("cp1252")),
        (
            "a.csv",
            "sep=;\n Answer ;Q\nAt nine, café too.;When do you open?\nBy card.;How do I pay?",
        ),
        ("a.txt", "".join(f"{q}\t{a}\n" for q, a in [("Q", "A"), *ENTRIES]).encode("utf-16")),
        ("a.jsonl", "\n\n".join(json.dumps({"Question": q, "answer": a}) for q, a in ENTRIES)),
        ("a.md", "# FAQ\nHello.\n## Shop\n" + "".join(f"### {q}\n{a}\n" for q, a in ENTRIES)),
    ],
)
def test_every_way_of_saving_gives_the_same_entries(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    assert [(entry.question, entry.answer) for entry in Faq(name).entries] == ENTRIES


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.csv", "topic,reply\na,b\n", "columns question and answer"),
        ("a.csv", "question,answer\nWhy?,\n", "line 2: answer"),
        ("a.csv", "question,answer\nWhy?,This, and that\n", "line 2: more cells"),
        ("a.csv", 'question,answer\nWhy?,"So\nHow?,Thus\n', "Close each quote"),
        ("a.jsonl", "{oops\n", "line 1: not a valid JSON"),
        ("a.md", "Only prose.", "no entries"),
        ("a.md", "## Why?\n## How?\nThus.", "'Why.': answer"),
    ],
)
def test_a_bad_file_names_the_place(name, content, problem):
    Path(name).write_text(content)
    with pytest.raises(InputError, match=problem):
        Faq(name)


def test_overlap_forgives_chatter_and_typos_but_not_another_subject():
    faq = Faq(
        [{"question": "How do I reset my password?", "answer": "Click.", "keywords": "login"}]
    )
    assert faq.overlap("Lovely weather today. Hi, how can I reset my pasword please?") == 1
    assert faq.overlap("login") == 1
    assert faq.overlap("How do I reset my router?") <= 0.5
    assert faq.overlap("") == 0


@pytest.mark.parametrize("question", ["Laë Lösä-Giçvôtö?", "Lab 👩\u200d🔬 ✅?", "Ниде café?"])
def test_unusual_text_in_utf_8_is_read_as_it_is(question):
    Path("a.csv").write_text(f"question,answer\n{question},Yes.\n", encoding="utf-8")
    assert Faq("a.csv").entries[0].question == question


def test_a_title_like_a_binary_signature_and_no_break_spaces_lose_nothing():
    Path("a.md").write_text("BMW parts\n\n##\xa0Do\xa0you ship?\n\nYes.\n", encoding="utf-8")
    assert [entry.question for entry in Faq("a.md").entries] == ["Do you ship?"]
