"""Match a message with an FAQ by the words that they share."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import pairwise
from typing import NamedTuple

from agentkit.search._faq_wording import Wording
from agentkit.search.text import stems

_SHORTEST_TYPO = 5
_IN_ANSWER_ONLY = 0.7
# One doubt is enough to keep a perfect match under the default threshold.
DOUBT = 0.5


class Phrasing(NamedTuple):
    """A question or a keyword, the position of its entry, and the answer that it leads to."""

    wording: Wording
    entry: int
    answer: str
    is_question: bool


@dataclass(frozen=True)
class _Topic:
    """The words of all the entries that share an answer."""

    asked: Set[str]
    answered: Set[str]
    pairs: Set[tuple[str, str]]


class Words:
    def __init__(self, phrasings: Sequence[Phrasing]) -> None:
        self._phrasings = phrasings
        asked: dict[str, set[str]] = {}
        for phrasing in phrasings:
            asked.setdefault(phrasing.answer, set()).update(phrasing.wording.words)
        self._topics = {
            answer: _Topic(words, set(answered.words), answered.pairs)
            for answer, words in asked.items()
            for answered in [Wording.of(answer)]
        }
        self._counts = Counter(word for words in asked.values() for word in words)
        self._known = set(self._counts).union(*(topic.answered for topic in self._topics.values()))

    def read(self, text: str) -> Wording:
        """A message in the FAQ's own spelling."""
        for first, second in pairwise(text.split()):
            # "pin code" is "pincode", unless the FAQ also has it as two words.
            is_one_word = " ".join(stems(first + second)) in self._counts
            if is_one_word and not self._known.issuperset(Wording.of(f"{first} {second}").words):
                text = text.replace(f"{first} {second}", first + second)
        wording = Wording.of(text)
        return replace(wording, words=tuple(dict.fromkeys(map(self._spelt, wording.words))))

    def overlaps(self, message: Wording) -> list[float]:
        """For each phrasing: mostly how much of the message it explains, partly the reverse."""
        words = set(message.words)
        explained = {
            answer: (self._weight(shared) + _IN_ANSWER_ONLY * self._weight(in_answer))
            / self._weight(words)
            for answer, topic in self._topics.items()
            if (shared := words & topic.asked)
            for in_answer in [(words - shared) & topic.answered]
        }
        return [
            explained[each.answer] ** (2 / 3) * self._asked(words, each) ** (1 / 3)
            if each.answer in explained
            else 0.0
            for each in self._phrasings
        ]

    def certainty(self, message: Wording, phrasing: Phrasing) -> float:
        """How surely a message is this phrasing. Each word that the entry leaves out is a doubt."""
        doubts = len(self.uncovered(message, phrasing.answer)) + message.differs(phrasing.wording)
        return self._asked(set(message.words), phrasing) * DOUBT**doubts

    def uncovered(self, message: Wording, answer: str) -> list[str]:
        """The words of a message that an answer and its questions do not speak of."""
        topic = self._topics[answer]
        # An answer may mention another entry's subject in passing. It speaks of that subject only
        # if it puts it as the message does: "express shipping".
        paired = {word for pair in message.pairs & topic.pairs for word in pair}
        return [
            word
            for word in message.words
            if word not in topic.asked
            and word not in paired
            and (word not in topic.answered or word in self._counts)
        ]

    def is_subject(self, word: str) -> bool:
        """Whether a word marks the questions of one answer out from all others."""
        return self._counts[word] == 1

    def _asked(self, words: set[str], phrasing: Phrasing) -> float:
        shared = words.intersection(phrasing.wording.words)
        return self._weight(shared) / self._weight(phrasing.wording.words) if shared else 0.0

    def _weight(self, words: Iterable[str]) -> float:
        topics = len(self._topics) + 1
        return math.fsum(math.log(1 + topics / max(self._counts[word], 1)) for word in words)

    def _spelt(self, word: str) -> str:
        if word in self._known or len(word) < _SHORTEST_TYPO or not word.isalpha():
            return word
        alike = sorted(known for known in self._counts if known[0] == word[0])
        return next(iter(get_close_matches(word, alike, n=1, cutoff=0.83)), word)
