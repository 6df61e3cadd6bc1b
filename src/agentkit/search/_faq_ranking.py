"""Decide which FAQ entries a message is related to, and how surely it asks for one of them."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from agentkit.errors import SearchError
from agentkit.search._faq_wording import Wording
from agentkit.search._faq_words import DOUBT, Phrasing, Words
from agentkit.search.text import sentences

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

    from agentkit.search._faq_meaning import Meaning

logger = logging.getLogger("agentkit")

_WORDS_LEFT_OUT = 8
_RELATED = 0.3
_SHARE_OF_WORDS = 0.25  # in how related an entry is, when there are embeddings
_RIVAL_BY_WORDS = 0.1  # how closely a rival follows the best
# The rest are amounts of likeness by meaning.
_CLEAR_LEAD = 0.2  # what a lead lacks of this is taken off
_RISKY_WORD = 0.2
_STEEPNESS = 1.1  # puts 0.58 at the default threshold
_HARMLESS_GAIN, _GAIN_WEIGHT = 0.03, 2


class Verdict(NamedTuple):
    """Entries by their positions: the likeliest with its certainty, and the related, best first."""

    best: int
    certainty: float
    related: list[int]


class _Pick(NamedTuple):
    at: int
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
                # Words are doubted where the message means more nearly something else.
                if self._lead(self._meaning, likeness, pick.at) < 0:
                    pick = pick._replace(has_rival=True)
                pick = max(pick, meant, key=lambda each: each.certainty)
                scores = [
                    (1 - _SHARE_OF_WORDS) * max(alike) + _SHARE_OF_WORDS * overlap
                    for overlap, *alike in zip(scores, likeness, *of_parts, strict=True)
                ]
        scores = [
            score * DOUBT ** message.is_namesake(each.wording)
            for each, score in zip(self._phrasings, scores, strict=True)
        ]
        scores[pick.at] = max(scores[pick.at], pick.certainty)
        related = [each.entry for each in self._ranked(scores, _RELATED)]
        return Verdict(self._phrasings[pick.at].entry, pick.certainty, related)

    def _by_words(self, message: Wording, overlaps: Sequence[float]) -> _Pick:
        scores = [
            overlap and self._words.certainty(message, each)
            for each, overlap in zip(self._phrasings, overlaps, strict=True)
        ]
        score = max(scores)
        best, *close = self._ranked(scores, score - _RIVAL_BY_WORDS)
        # The same question asked twice in other small words is no rival, whatever its answer.
        has_rival = any(
            each.answer != best.answer
            and not (each.is_question and {*each.wording.words} == {*best.wording.words})
            for each in close
        )
        return _Pick(scores.index(score), score, has_rival)

    def _by_meaning(
        self, meaning: "Meaning", message: Wording, likeness: Sequence[float], is_vague: bool
    ) -> _Pick:
        scores = [
            alike * DOUBT ** message.differs(each.wording)
            for each, alike in zip(self._phrasings, likeness, strict=True)
        ]
        at = scores.index(max(scores))
        best = self._phrasings[at]
        score = scores[at] - max(_CLEAR_LEAD - self._lead(meaning, likeness, at), 0)
        if uncovered := self._words.uncovered(message, best.answer):
            score -= self._risk(message, best.wording, uncovered)
        if uncovered and score > _RELATED:
            # Without a synonym a message is less like the phrasing. Without a qualifier it is more.
            shorter = [message.without(word) for word in uncovered[:_WORDS_LEFT_OUT]]
            gain = max(each[at] for each in meaning.likeness(shorter)) - likeness[at]
            score -= _GAIN_WEIGHT * max(gain - _HARMLESS_GAIN, 0)
        return _Pick(at, max(score, 0) ** _STEEPNESS, has_rival=is_vague and not uncovered)

    def _lead(self, meaning: "Meaning", likeness: Sequence[float], at: int) -> float:
        """How much more like a phrasing the message is than like any other question."""
        others = zip(self._phrasings, likeness, meaning.likeness_of_phrasing(at), strict=True)
        rivals = (
            alike
            for each, alike, between in others
            # Phrasings that are more like each other than like the message are one question.
            if each.answer != self._phrasings[at].answer and between < likeness[at]
        )
        return likeness[at] - max(rivals, default=0)

    def _risk(self, message: Wording, phrasing: Wording, uncovered: Sequence[str]) -> float:
        """What embeddings miss of the words that an entry leaves out."""
        lacks = [word for word in phrasing.words if word not in message.words]
        # Where one word is swapped, the likeness is mostly that of the others.
        is_swap = len(uncovered) == len(lacks) == 1 < len(phrasing.words)
        # Opposites often end alike, and embed like synonyms: "import", "export".
        is_opposite = is_swap and uncovered[0][-3:] == lacks[0][-3:]
        if is_opposite or not message.names.isdisjoint(uncovered):
            return DOUBT
        # All of the phrasing and more: "bike parking", "the cost of cancelling".
        narrows = not lacks and any(
            self._words.is_subject(word)
            or any((word, head) in message.pairs for head in phrasing.words)
            for word in uncovered
        )
        return _RISKY_WORD if is_swap or narrows else 0

    def _ranked(self, scores: Sequence[float], least: float) -> list[Phrasing]:
        kept = (at for at, score in enumerate(scores) if score >= least)
        return [self._phrasings[at] for at in sorted(kept, key=lambda at: -scores[at])]


def _parts(text: str) -> list[str]:
    questions = [sentence for sentence in sentences(text) if sentence.endswith("?")]
    return list(dict.fromkeys([text, *questions[:3]]))
