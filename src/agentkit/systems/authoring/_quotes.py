"""The pieces of a document that can be quoted on their own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from agentkit.search.text import keywords, sentences, subject_of, tokens
from agentkit.systems.authoring._shapes import Document

QUOTE_CHARS = 450
_FENCED = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)", re.M | re.S)
_LEANS_ON_PREVIOUS = re.compile(
    r"(?:It|Its|This|That|These|Those|They|Their|So|Then|But|Otherwise|However|Instead|There|"
    r"If not|If so|Without (?:it|one))\b"
)


@dataclass(frozen=True, eq=False)
class Quote:
    """A sentence or a table row.

    Attributes:
        stems: Those of its own keywords.
        title: Those of its document's title.
        context: Those of itself, the title, and the sentences on either side.
    """

    document: Document
    paragraph: int
    position: int
    text: str
    stems: frozenset[str]
    title: frozenset[str]
    context: frozenset[str]

    @cached_property
    def subject(self) -> str:
        return f" {subject_of(self.document['title'])} "

    def is_named_in(self, text: str) -> bool:
        """Whether its document's title stands in the text as a name."""
        words = f" {' '.join(tokens(text))} "
        found = re.finditer(re.escape(self.subject), words, re.I) if self.title else ()
        # A single word is capitalised at the start of a sentence anyway.
        return any(not m[0][1].islower() and (m.start() or " " in m[0].strip()) for m in found)

    def is_linked_to(self, other: "Quote") -> bool:
        is_same = self.document is other.document
        return is_same or self.is_named_in(other.text) or other.is_named_in(self.text)

    @property
    def leans_on_previous(self) -> bool:
        return _LEANS_ON_PREVIOUS.match(self.text) is not None


def quotes_in(document: Document) -> list[Quote]:
    """Code, and the sentences that only lead into code or a list, are not quoted."""
    title = frozenset(keywords(document["title"]))
    found: list[Quote] = []
    for number, paragraph in enumerate(re.split(r"\n\s*\n", _FENCED.sub("", document["text"]))):
        texts = list(_pieces(paragraph))
        stems = [frozenset(keywords(text)) for text in texts]
        for at, text in enumerate(texts):
            if not text.endswith((":", "?")) and not _is_heading(text):
                context = title.union(*stems[max(at - 1, 0) : at + 2])
                found.append(Quote(document, number, at, text, stems[at], title, context))
    return found


def _pieces(paragraph: str) -> Iterator[str]:
    if " | " in paragraph and len(paragraph) <= QUOTE_CHARS:
        yield " ".join(paragraph.split())
        return
    pieces: list[str] = []
    for sentence in sentences(" ".join(paragraph.split())):
        # A name such as "Yahoo!" does not end its sentence.
        if pieces and pieces[-1].endswith(("!", "?")) and sentence[0].islower():
            pieces[-1] += f" {sentence}"
        else:
            pieces.append(sentence)
    for piece in pieces:
        yield piece if len(piece) <= 2 * QUOTE_CHARS else f"{piece[: 2 * QUOTE_CHARS]}…"


def _is_heading(text: str) -> bool:
    return len(tokens(text)) < 4 and text[-1].isalnum()
