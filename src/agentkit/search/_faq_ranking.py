"""Decide which FAQ entries a message is related to, and how surely it asks for one of them."""

import logging
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from agentkit.errors import SearchError
from agentkit.search._faq_wording import Wording
from agentkit.search._faq_words import DOUBT, Phrasing, Words
from agentkit.search.text import sentences

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

    from agentkit.search._faq_meaning import Meaning

logger = logging.getLogger("agentkit")

_RELATED = 0.3
_SHARE_OF_WORDS = 0.25  # in how related an entry is, when there are embeddings
_RIVAL_BY_WORDS, _RIVAL_BY_MEANING = 0.1, 0.05  # how closely a rival follows the best
_STEEPNESS = 1.3  # puts a likeness of 0.63 at the default threshold
_HARMLESS_GAIN, _GAIN_WEIGHT = 0.03, 2
_WORDS_LEFT_OUT = 8


class Verdict(NamedTuple):
    """Entries by their positions: the likeliest with its certainty, and the related, best first."""

    best: int
    certainty: float
    related: list[int]


class _Pick(NamedTuple):
    phrasing: Phrasing
    score: float
    has_rival: bool

    @property
    def certainty(self) -> float:
        return self.score * DOUBT**self.has_rival


class Ranking:
    def __init__(self, phrasings: Sequence[Phrasing], embeddings: "Embeddings | None") -> None:
        self._phrasings = phrasings
        self._words = Words(phrasings)
        self._meaning: Meaning | None = None
        if embeddings is not None:
            from agentkit.search import _faq_meaning

            texts = [each.wording.text for each in phrasings]
            self._meaning = _faq_meaning.Meaning(embeddings, texts)

    def overlaps(self, text: str) -> list[float]:
        """For each phrasing, its overlap with a message or with one of the message's questions."""
        parts = [self._words.overlaps(self._words.read(part)) for part in _parts(text)]
        return [max(scores) for scores in zip(*parts, strict=True)]

    def judge(self, text: str) -> Verdict:
        # Certainty is about the whole message: "I live in Peru" changes the question after it.
        message, scores = self._words.read(text), self.overlaps(text)
        pick = self._by_words(message, scores)
        if self._meaning and message.words:
            try:
                likeness, *of_parts = self._meaning.likeness(_parts(text))
                meant = self._by_meaning(self._meaning, message, likeness, pick.has_rival)
            except SearchError as error:
                logger.warning("%s This message is matched by words alone.", error)
            else:
                pick = max(pick, meant, key=lambda each: each.certainty)
                scores = [
                    (1 - _SHARE_OF_WORDS) * max(alike) + _SHARE_OF_WORDS * overlap
                    for overlap, *alike in zip(scores, likeness, *of_parts, strict=True)
                ]
        scores = [
            max(
                score * DOUBT ** message.is_namesake(each.wording),
                pick.certainty if each is pick.phrasing else 0,
            )
            for each, score in zip(self._phrasings, scores, strict=True)
        ]
        related = [each.entry for each, _ in self._ranked(scores, _RELATED)]
        return Verdict(pick.phrasing.entry, pick.certainty, related)

    def _by_words(self, message: Wording, overlaps: Sequence[float]) -> _Pick:
        scores = [
            overlap and self._words.certainty(message, each)
            for each, overlap in zip(self._phrasings, overlaps, strict=True)
        ]
        score = max(scores)
        best, *close = (each for each, _ in self._ranked(scores, score - _RIVAL_BY_WORDS))
        # The same question asked twice in other small words is no rival, whatever its answer.
        has_rival = any(
            each.answer != best.answer
            and not (each.is_question and {*each.wording.words} == {*best.wording.words})
            for each in close
        )
        return _Pick(best, score, has_rival)

    def _by_meaning(
        self, meaning: "Meaning", message: Wording, likeness: Sequence[float], is_vague: bool
    ) -> _Pick:
        scores = [
            alike * DOUBT ** message.differs(each.wording)
            for each, alike in zip(self._phrasings, likeness, strict=True)
        ]
        score = max(scores)
        (best, at), *close = self._ranked(scores, score - _RIVAL_BY_MEANING)
        # Two phrasings that are more like each other than like the message are one question.
        between = meaning.likeness_of_phrasing(at)
        has_rival = any(each.answer != best.answer and between[to] < score for each, to in close)
        if not (uncovered := self._words.uncovered(message, best.answer)):
            return _Pick(best, score**_STEEPNESS, has_rival or is_vague)
        if self._changes_the_question(message, best.wording, uncovered):
            score *= DOUBT
        elif score > DOUBT:
            # Without a synonym a message is less like the phrasing. Without a qualifier it is more.
            shorter = [message.without(word) for word in uncovered[:_WORDS_LEFT_OUT]]
            gain = max(each[at] for each in meaning.likeness(shorter)) - score
            score = max(score - _GAIN_WEIGHT * max(gain - _HARMLESS_GAIN, 0), 0)
        return _Pick(best, score**_STEEPNESS, has_rival)

    def _changes_the_question(
        self, message: Wording, phrasing: Wording, uncovered: Sequence[str]
    ) -> bool:
        """Whether the words that an entry leaves out matter, in ways that embeddings miss."""
        lacks = set(phrasing.words).difference(message.words)
        # "Import my data" is as like "export my data" as "download my data" is.
        is_swap = len(uncovered) == len(lacks) == 1 < len(phrasing.words)
        # All of the phrasing and more: "bike parking", "the cost of cancelling".
        narrows = not lacks and any(
            self._words.is_subject(word)
            or any((word, head) in message.pairs for head in phrasing.words)
            for word in uncovered
        )
        return is_swap or narrows or not message.names.isdisjoint(uncovered)

    def _ranked(self, scores: Sequence[float], least: float) -> Iterator[tuple[Phrasing, int]]:
        kept = (at for at, score in enumerate(scores) if score >= least)
        return ((self._phrasings[at], at) for at in sorted(kept, key=lambda at: -scores[at]))


def _parts(text: str) -> list[str]:
    questions = [sentence for sentence in sentences(text) if sentence.endswith("?")]
    return list(dict.fromkeys([text, *questions[:3]]))
