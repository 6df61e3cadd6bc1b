"""Frequently asked questions, matched by the words that they share with a message."""

import copy
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from agentkit._common.files import Row, read_rows, read_text
from agentkit.errors import InputError
from agentkit.search._markdown import sections
from agentkit.search._passages import ITEM
from agentkit.search.text import cleaned, keywords, sentences

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

_ALIASES = {
    "question": ("q", "questions", "title"),
    "answer": ("a", "answers", "response", "text"),
    "keywords": ("tags", "alternatives", "synonyms"),
}
# How people frame a question, whatever it is about.
_FRAMING = keywords(
    """actually anyone anything appreciate ask curious dear don explain get guys hello help hey hi
    info information just kindly know let like many much need ok okay please pls plz possible
    question quick really regards sorry still tell thank thx u ur wanna want way whats wonder"""
)
_MARKED_QUESTION = re.compile(r"(?:Q|Question)\s*\d*\s*[:.]\s*(.+?)(?:\s+(?:A|Answer):\s*(.+))?$")
_ANSWER_MARK = re.compile(r"^(?:A|Answer):\s*")
_ASKS_PRICE = re.compile(r"\bhow much(?= (?:is|are|does|do|for|will)\b)")
_SHORTEST_TYPO = 5
_IN_ANSWER_ONLY = 0.7


class FaqEntry(BaseModel):
    """One question and its answer. `keywords` are other words that customers use for it."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str
    question: str = Field(min_length=1)
    answer: str = Field(min_length=1)
    keywords: tuple[str, ...] = ()

    @field_validator("question", "answer")
    @classmethod
    def _cleaned(cls, text: str) -> str:
        return cleaned(text)

    @field_validator("keywords", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return re.split(r"\s*[,;|\n]\s*", value) if isinstance(value, str) else value


class FaqResult(BaseModel):
    """What an FAQ has for a message.

    Attributes:
        answer: The entry to state, when one is clearly meant.
        choices: Up to three entries with different answers, best first. It is empty when nothing
            is related.
    """

    model_config = ConfigDict(frozen=True)

    answer: FaqEntry | None = None
    choices: tuple[FaqEntry, ...] = ()


class Faq:
    """An FAQ that finds the entry for a message. Rare words count most, and typos are forgiven.

    Args:
        source: A CSV or JSON Lines file with `question` and `answer`, and optionally `id` and
            `keywords`; a Markdown file with a heading or a `Q:` line for each question; or such
            rows themselves.

    Attributes:
        entries: The entries, in order.

    Raises:
        InputError: The file cannot be read, or a row lacks its question or its answer.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | Iterable[Mapping[str, Any]],
        *,
        embeddings: "Embeddings | None" = None,
    ) -> None:
        self._embeddings = embeddings
        rows = list(_rows(source))
        if not rows:
            raise InputError("The FAQ has no entries. In Markdown, make each question a heading.")
        self.entries = tuple(
            Row(place, {"id": f"faq-{number}", **cells}).parsed(FaqEntry)
            for number, (place, cells) in enumerate(rows, 1)
        )
        self._asked = [
            [found for text in (entry.question, *entry.keywords) if (found := _topic(text))]
            for entry in self.entries
        ]
        self._answered = [_topic(entry.answer) for entry in self.entries]
        self._counts = Counter(stem for asked in self._asked for stem in set().union(*asked))
        self._known = set(self._counts).union(*self._answered)

    def with_embeddings(self, embeddings: "Embeddings") -> "Faq":
        """A copy of this FAQ that also matches by meaning."""
        faq = copy.copy(self)
        faq._embeddings = embeddings
        return faq

    def find(self, message: str, *, threshold: float = 0.55) -> FaqResult:
        """The entry that clearly answers a message, if any, and the entries to choose from."""
        words = self._spelt(_topic(message))
        scores = [self._score(words, at) for at in range(len(self.entries))]
        choices: dict[str, FaqEntry] = {}
        for at in sorted(range(len(scores)), key=lambda at: -scores[at]):
            if scores[at] >= 0.35:
                choices.setdefault(self.entries[at].answer, self.entries[at])
        best, overlap = self.match(message)
        own = next((entry for entry in self.entries if entry.question == message.strip()), None)
        answer = own or (best if overlap >= threshold else None)
        return FaqResult(answer=answer, choices=tuple(choices.values())[:3])

    def match(self, message: str) -> tuple[FaqEntry, float]:
        """The best entry for a message, or for one of its questions, and its overlap."""
        questions = [text for text in sentences(message) if text.endswith("?")]
        parts = [self._spelt(_topic(text)) for text in dict.fromkeys([message, *questions[:3]])]
        scores = [max(self._score(part, at) for part in parts) for at in range(len(self.entries))]
        best = max(range(len(scores)), key=scores.__getitem__)
        return self.entries[best], round(scores[best], 3)

    def overlap(self, message: str) -> float:
        """How well the best entry fits a message, from 0 to 1."""
        return self.match(message)[1]

    def _spelt(self, words: set[str]) -> set[str]:
        def corrected(word: str) -> str:
            if word in self._known or len(word) < _SHORTEST_TYPO:
                return word
            alike = sorted(known for known in self._counts if known[0] == word[0])
            return next(iter(get_close_matches(word, alike, n=1, cutoff=0.82)), word)

        return set(map(corrected, words))

    def _weight(self, words: set[str]) -> float:
        entries = len(self.entries) + 1
        return math.fsum(math.log(1 + entries / max(self._counts[word], 1)) for word in words)

    def _score(self, words: set[str], at: int) -> float:
        """Mostly how much of the message the entry explains; partly how much of it was asked."""
        phrasings = self._asked[at]
        if not (shared := words & set().union(*phrasings)):
            return 0.0
        in_answer = self._weight((words - shared) & self._answered[at]) * _IN_ANSWER_ONLY
        explained = (self._weight(shared) + in_answer) / self._weight(words)
        asked = max(self._weight(words & each) / self._weight(each) for each in phrasings)
        return float(explained ** (2 / 3) * asked ** (1 / 3))


def _topic(text: str) -> set[str]:
    found = keywords(_ASKS_PRICE.sub("cost", text.casefold())).keys()
    return (found - _FRAMING.keys()) or set(found)


def _rows(source: str | os.PathLike[str] | Iterable[Mapping[str, Any]]) -> Iterable[Row]:
    if not isinstance(source, str | os.PathLike):
        return (Row(f"FAQ entry {number}", dict(row)) for number, row in enumerate(source, 1))
    if Path(source).suffix.lower() not in (".md", ".markdown"):
        return read_rows(source, ("question", "answer"), _ALIASES)
    return (
        Row(f"{source}, {question!r}", {"question": question, "answer": "\n\n".join(answer)})
        for question, answer in _markdown_entries(read_text(source))
    )


def _markdown_entries(text: str) -> Iterator[tuple[str, list[str]]]:
    found = [(part.headings, part.blocks) for part in sections([cleaned(text)], as_written=True)]
    parents = {path[:depth] for path, _ in found for depth in range(len(path))}
    for path, blocks in found:
        # A heading with headings under it is a title or a topic, unless it asks something.
        is_question = path and (path not in parents or path[-1].endswith("?"))
        entries: list[tuple[str, list[str]]] = [(path[-1] if is_question else "", [])]
        for block in chain.from_iterable(map(_unlisted, blocks)):
            if marked := _MARKED_QUESTION.match(block):
                entries.append((marked[1], [marked[2]] if marked[2] else []))
            else:
                entries[-1][1].append(_ANSWER_MARK.sub("", block))
        if len(entries) > 1 or not entries[0][0] or not (blocks or path[-1].endswith("?")):
            del entries[0]
        for question, answer in entries:
            yield _MARKED_QUESTION.sub(r"\1", question), answer


def _unlisted(block: str) -> list[str]:
    """The items of a list that holds questions or answers. Any other block stays whole."""
    items = [ITEM.sub("", line) for line in block.split("\n")]
    is_marked = any(_MARKED_QUESTION.match(item) or _ANSWER_MARK.match(item) for item in items)
    return items if ITEM.match(block) and is_marked else [block]
