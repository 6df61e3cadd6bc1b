import codecs
import json
import os
import sys

import pytest

from agentkit import Corpus, InputError, Source
from tests.search.files import pdf

HANDBOOK = """\
# Handbook

## Refunds

A refund above €40 needs the **manager\u2019s** [approval](approval.md).
The café in Zürich pays it with `pay()`.

| Plan | Limit |
| --- | --- |
| Basic | 40 |

```python
# not a heading
pay(40)
```
"""
NOTE = "The café in Zürich opens at nine and closes when the last\nguest has left.\n\nOpen daily.\n"
ROWS = '{"id": "z", "title": "Zürich", "text": "The café in Zürich is the city\u2019s oldest."}\n'


def test_markdown_cites_its_heading_and_loses_its_markup(corpus_of):
    assert corpus_of({"shop/handbook.md": HANDBOOK}).search("refund") == [
        Source(
            id="shop/handbook.md#refunds",
            title="Handbook: Refunds",
            location="shop/handbook.md#refunds",
            text="A refund above €40 needs the manager\u2019s approval. "
            "The café in Zürich pays it with `pay()`.\n\n"
            "Plan: Basic | Limit: 40\n\n```\n# not a heading\npay(40)\n```",
        )
    ]


def test_front_matter_html_and_admonitions(corpus_of):
    page = (
        "---\ntitle: 'Tea'\ndraft: true\n---\n<p>Tea is <b>hot</b></p><script>steal()</script>\n\n"
        "<!-- private -->\n\n!!! note\n\n    Tea needs water.\n"
    )
    [source] = corpus_of({"a.md": page}).search("tea")
    assert (source.title, source.text) == ("Tea", "Tea is hot\n\nTea needs water.")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: ("\n\n" + text.replace("\n", " \n") + "\n\n").encode(),
    ],
    ids=["bom", "utf-16", "windows-1252", "crlf", "cr", "padded"],
)
@pytest.mark.parametrize(("name", "text"), [("a.MD", HANDBOOK), ("a.txt", NOTE), ("a.jsonl", ROWS)])
def test_a_file_reads_the_same_however_it_was_saved(corpus_of, save, name, text):
    [clean] = corpus_of({name: text}).search("cafe")
    [saved] = corpus_of({name: save(text)}).search("cafe")
    assert (saved.id, saved.title, saved.text) == (clean.id, clean.title, clean.text)


@pytest.mark.parametrize(
    ("code_page", "text"),
    [
        ("cp1250", "Gdzie jest moja przesyłka? Proszę o zwrot pieniędzy."),
        ("cp1253", "Πού είναι το δέμα μου;"),
        ("cp1254", "Siparişim nerede? İade beş günde gelir."),
        ("cp1251", "Где мой заказ?"),
        ("cp932", "返金は五日以内に行われます。"),
        ("cp1252", "It costs £5."),
        ("cp1252", "Où est ma commande ?"),
    ],
)
def test_a_windows_code_page_keeps_its_letters(corpus_of, code_page, text):
    assert corpus_of({"a.txt": text.encode(code_page)}).search(text)[0].text == text


def test_text_about_another_encoding_is_not_read_in_it(corpus_of):
    text = "Old pages say charset=iso-8859-1 and spell the city Zürich."
    assert corpus_of({"a.txt": text}).search("pages")[0].text == text


def test_text_joins_wrapped_lines_and_drops_colour_codes(corpus_of):
    [source] = corpus_of({"hours.txt": f"{NOTE}- \x1b[32mTea\x1b[0m\n- Cake"}).search("cafe")
    assert source.text.split("\n\n") == [
        "The café in Zürich opens at nine and closes when the last guest has left.",
        "Open daily.",
        "- Tea\n- Cake",
    ]


@pytest.mark.parametrize("name", ["long.md", "long.txt"])
def test_long_text_becomes_bounded_passages_and_nothing_is_lost(corpus_of, name):
    text = " ".join(f"Crate {n} holds apples." for n in range(300)) + " apples" + "-x" * 300
    found = corpus_of({name: text}).search("apples", limit=100)
    assert len({source.id for source in found}) == len(found) > 5
    assert max(len(source.text) for source in found) <= 1200
    assert sorted(" ".join(source.text for source in found).split()) == sorted(text.split())


def test_rows_keep_their_ids_and_bad_rows_are_named(corpus_of):
    lines = [
        '{"id": 0, "title": "Q &amp; A", "text": "Otters swim."},',
        '{"_id": "b", "Content": "Otters\\u0000 dive.\\ud800", "url": "https://example.org/b"}',
        '{"text": "Otters sleep."',
        "",
        '{"id": "e", "title": "No text"}',
        '{"text": "Otters eat."}',
    ]
    corpus = corpus_of({"rows.jsonl": "\n".join(lines)})
    assert {(s.id, s.title, s.text, s.location) for s in corpus.search("otter")} == {
        ("0", "Q & A", "Otters swim.", "rows.jsonl, line 1"),
        ("b", "", "Otters dive.\ufffd", "https://example.org/b"),
        ("rows.jsonl:6", "", "Otters eat.", "rows.jsonl, line 6"),
    }
    assert corpus.skipped == (
        "rows.jsonl, line 3: not a valid JSON object",
        'rows.jsonl, line 5: no text under "text"',
    )


def test_rows_saved_as_one_array(corpus_of):
    corpus = corpus_of({"a.jsonl": json.dumps([json.loads(ROWS)], indent=2)})
    assert [(s.id, s.location) for s in corpus.search("cafe")] == [("z", "a.jsonl, item 1")]


def test_pdf_cites_its_page_and_names_a_page_without_text(corpus_of):
    corpus = corpus_of({"manual.pdf": pdf("Welcome.", "", "The war-\nranty lasts two years.")})
    [source] = corpus.search("warranty")
    assert (source.location, source.text) == ("manual.pdf, page 3", "The warranty lasts two years.")
    assert corpus.skipped == ("manual.pdf, page 2: no text; if it is a scan, run OCR on it",)


def test_pdf_is_read_once_its_extra_is_installed(corpus_of, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pypdfium2", None)
        [reason] = corpus_of({"a.txt": NOTE, "manual.pdf": pdf("Warranty.")}).skipped
    assert reason.startswith("manual.pdf: Reading PDF needs the 'pdf' extra")
    assert Corpus(folder).search("warranty")


def test_every_skipped_file_is_named_also_from_the_kept_index(corpus_of, folder):
    os.mkfifo(folder / "pipe.txt")
    (folder / "dangling.md").symlink_to("gone.md")
    (folder / "loop").symlink_to(folder)
    with (folder / "huge.txt").open("wb") as huge:
        huge.truncate(200_000_001)
    files = {
        "good.txt": NOTE,
        "empty.md": "",
        "binary.txt": bytes(range(256)) * 8,
        "broken.pdf": b"%PDF-1.7 cut off",
        "locked.pdf": pdf("Secret.", password="secret"),
        "slides\x1b.pptx": "x",
        ".git/notes.txt": "Hidden.",
    }
    skipped = corpus_of(files).skipped
    assert {name: why.split(" (")[0] for name, why in (s.split(": ", 1) for s in skipped)} == {
        "binary.txt": "not text in a known encoding; save it as UTF-8",
        "broken.pdf": "not a readable PDF",
        "dangling.md": "not a regular file",
        "empty.md": "no text",
        "huge.txt": "larger than 200 MB; split it",
        "locked.pdf": "protected by a password; save a copy without one",
        "loop": "a link to a folder is not followed",
        "pipe.txt": "not a regular file",
        "slides\\x1b.pptx": "not a supported format",
    }
    assert Corpus(folder).skipped == skipped


def test_a_path_with_nothing_to_search_says_why(corpus_of, folder):
    with pytest.raises(InputError, match=r"missing\.md: No such file"):
        Corpus(folder / "missing.md")
    with pytest.raises(InputError, match="it has no files"):
        Corpus(folder)
    with pytest.raises(InputError, match=r"a\.pptx: not a supported format"):
        corpus_of({"a.pptx": "x"})
