"""Estimate how likely it is that some passages answer a question."""

import math
import re
from collections.abc import Iterable, Sequence
from statistics import fmean

from agentkit.search.text import keywords, stems, tokens
from agentkit.systems.authoring._asking import topic
from agentkit.systems.authoring._documents import stems_in
from agentkit.systems.authoring._quotes import Passage, Quote, text_of
from agentkit.systems.authoring._request import is_closed, named_in, phrases_in
from agentkit.systems.authoring._shapes import Assignment
from agentkit.systems.authoring._specifics import names_in

COMMON = 0.35
"""A word that is less rare than this stands all over the sources, as their product's name does."""

# Shared words prove little. Few or common ones meet in some passage by chance, and prove least.
_BY_COMMON_WORDS, _BY_RARE_WORDS, _RARE_ENOUGH = 0.65, 0.9, 2.5
_RERANKER_SHARE = 0.75
_BY_CHANCE = 1.5
_BESIDE = 0.75
_ELSEWHERE = 0.4
_DOUBT, _SLIGHT_DOUBT = 0.6, 0.9

_NUMBER = (
    r"\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w{3,5}ty|"
    r"hundred|thousand|million|billion|dozen|half|once|twice|zero|none|no|free|unlimited)\b"
)
_TIME = (
    r"\d|\b(?:when|whenever|after|before|once|until|during|while|if|soon|immediately|\w*days?|"
    r"(?:second|minute|hour|day|night|week|month|year)(?:s|ly)?|daily|morning|evening|centur\w+|"
    r"spring|summer|autumn|winter|january|february|march|april|may|june|july|august|september|"
    r"october|november|december)\b"
)
_YEAR = r"\b\d{3,4}s?\b|\bcentur"
_DONE_BY = r"\w+(?:ed|en) by\b"
# What a question asks for, and what its answer must then hold.
_KINDS = [
    (r"\bhow (?:many|much|long|old|far|big|large|tall|high|often|fast)\b", _NUMBER),
    (r"\b(?:what|which) year\b|^when (?:was|were|did)\b", _YEAR),
    (r"^when\b|\bwhat (?:time|date|day)\b", _TIME),
]
_ASKS_FOR_A_NAME = re.compile(r"^who(?:m|se)?\b(?! (?:can|may|must|should)\b)", re.I)


class Estimator:
    """Judges passages against one question, by their words and by the reranker if there is one."""

    def __init__(self, assignment: Assignment, question: str) -> None:
        self._question = question
        self._rerank = assignment.rerank
        self._weights = {stem: assignment.rarity(word) for stem, word in topic(question).items()}
        self._phrases = {pair for pair in phrases_in(question) if {*pair} <= self._weights.keys()}
        self._names = {s for s in named_in(question) if self._weights.get(s, 0) >= COMMON}
        self._spelt = _telling_apart(question, assignment.parts)

    def of(self, passages: Sequence[Passage]) -> float:
        """From 0 to 1. The passages are read together, so they must be linked to each other."""
        quotes = [quote for passage in passages for quote in passage]
        estimate = self.by_words(passages)
        if self._rerank and quotes:
            [meant] = self._rerank.score(self._question, [" ".join(map(_titled, passages))])
            found = _in_documents(quotes)
            # A reranker takes a passage on something similar for an answer.
            meant *= _DOUBT if self._lacks_a_name(quotes, found) else 1
            # The more of the other words it shares, the likelier that they misled it.
            meant *= 1 - estimate / 2 if self._lacks_the_rarest_word(found) else 1
            estimate += (meant - estimate) * _RERANKER_SHARE
        return estimate

    def by_words(self, passages: Sequence[Passage]) -> float:
        """The share of the question that they hold in one place, less for each reason to doubt."""
        passages = [[q for q in passage if self._tells(q)] for passage in passages]
        quotes = [quote for passage in passages for quote in passage]
        if not quotes or not self._weights:
            return 0.0
        cores = [max(passage, key=self._own_weight) for passage in passages if passage]
        titles = _union(quote.title for quote in quotes)
        found = _in_documents(quotes)
        held = {
            **dict.fromkeys(found, _ELSEWHERE),
            **dict.fromkeys(_union(quote.stems for quote in quotes), _BESIDE),
            **dict.fromkeys(titles.union(*(quote.stems for quote in cores)), 1.0),
        }
        # A title shows that the subject is right. The other words are what is asked about it.
        shares = [
            sum(self._weights[s] * held.get(s, 0) for s in some) / self._weight(some)
            for some in (set(self._weights), self._weights.keys() - titles)
            if self._weight(some)
        ]
        doubts = [
            self._lacks_a_name(quotes, found),
            not self._holds_the_kind_asked_for(cores, quotes),
            self._weight(self._weights) < _BY_CHANCE and not any(map(self._is_about_it, cores)),
        ]
        rarity = min(self._weight(self._weights) / _RARE_ENOUGH, 1)
        most = _BY_COMMON_WORDS + (_BY_RARE_WORDS - _BY_COMMON_WORDS) * rarity
        slight_doubts = [
            self._lacks_the_rarest_word(found),
            len(passages) > 1,
            bool(self._phrases) and not any(self._phrases & quote.phrases for quote in quotes),
        ]
        most *= _SLIGHT_DOUBT ** sum(slight_doubts)
        # A right answer seldom has all of its question's words, so half of them count for more.
        return float(most * fmean(shares or [0]) ** (2 / 3) * _DOUBT ** sum(doubts))

    def _weight(self, some: Iterable[str]) -> float:
        return math.fsum(self._weights.get(stem, 0) for stem in some)

    def _lacks_the_rarest_word(self, found: frozenset[str]) -> bool:
        rarest = max(self._weights, key=self._weights.__getitem__, default=None)
        return rarest is not None and rarest not in found

    def _lacks_a_name(self, quotes: Sequence[Quote], found: frozenset[str]) -> bool:
        said = " ".join(f"{quote.document['title']} {quote.text}" for quote in quotes)
        return bool(self._names - found or self._spelt - {*tokens(said.casefold())})

    def _own_weight(self, quote: Quote) -> tuple[float, float]:
        return self._weight(quote.stems - quote.title), self._weight(quote.stems)

    def _tells(self, quote: Quote) -> bool:
        """Whether it does more than repeat the question, or point to where the answer is."""
        adds = keywords(quote.text).keys() - keywords(self._question).keys()
        return (bool(adds) or is_closed(self._question)) and not quote.points_elsewhere

    def _holds_the_kind_asked_for(self, cores: Sequence[Quote], quotes: Sequence[Quote]) -> bool:
        near = [
            quote.text
            for quote in quotes
            if any(c.document is quote.document and c.position == quote.position for c in cores)
            or quote.leans_on_previous
        ]
        text = " ".join(near)
        if _ASKS_FOR_A_NAME.search(self._question):
            new = names_in(text) - keywords(self._question).keys()
            return bool(new or re.search(_DONE_BY, text))
        needed = (held for asked, held in _KINDS if re.search(asked, self._question, re.I))
        return re.search(next(needed, ""), text, re.I) is not None

    def _is_about_it(self, quote: Quote) -> bool:
        """Any passage may mention common words. One about them has them in its title or first."""
        prominent = quote.heading | quote.page | quote.opening
        return self._weight(prominent) >= self._weight(self._weights) / 4


def _telling_apart(part: str, parts: Sequence[str]) -> set[str]:
    """The words that set a part apart from another with the same stems, as "dump" and "dumps"."""
    alike = (other for other in parts if stems(other) == stems(part))
    return {w for other in alike for w in {*tokens(part.casefold())} - {*tokens(other.casefold())}}


def _titled(passage: Passage) -> str:
    title = passage[0].document["title"]
    return f"{title}: {text_of(passage)}" if title else text_of(passage)


def _in_documents(quotes: Sequence[Quote]) -> frozenset[str]:
    documents = {quote.document["id"]: quote.document for quote in quotes}
    return _union(map(stems_in, documents.values()))


def _union(sets: Iterable[frozenset[str]]) -> frozenset[str]:
    return frozenset().union(*sets)
