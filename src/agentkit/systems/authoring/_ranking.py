"""Order the pieces of some documents by how well they match one question."""

import math
import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from itertools import chain

from agentkit.search.text import tokens
from agentkit.systems.authoring._asking import topic
from agentkit.systems.authoring._documents import stems_in
from agentkit.systems.authoring._estimate import Estimator
from agentkit.systems.authoring._quotes import Passage, Quote, quotes_in, stands_in, text_of
from agentkit.systems.authoring._request import named_in, phrases_in
from agentkit.systems.authoring._shapes import Assignment, Document

QUOTE_CHARS = 450
_LEADS_TRIED = 5
_RERANKED_AT_ONCE, _MOST_RERANKED = 3, 9
_CLEAR = 0.75
_USUAL_KEYWORDS = 20
_LIST_START = re.compile(r"^1[.)] |:\n+[-*•] ", re.M)


def bears_on(subject: frozenset[str], held: frozenset[str]) -> bool:
    """Whether text holds enough of a subject's stems to be about it, and not by coincidence."""
    shared = len(subject & held)
    return shared > len(subject) / 2 or shared >= max(2, min(len(subject) / 2, 4))


def _share_a_paragraph(one: Quote, other: Quote) -> bool:
    return one.piece.paragraph == other.piece.paragraph


def _starts_steps(passage: Passage) -> bool:
    """Whether it has the start of an announced or numbered list, which would mislead if cut."""
    return _LIST_START.search(text_of(passage)) is not None


def _as_introduction(quote: Quote, subject: frozenset[str], spelt: set[str]) -> float:
    """Who asks for no more than a title's words wants the start of the most general section."""
    signs = [
        quote.starts_a_section * 2,
        quote.piece.is_full_sentence and len(quote.stems - subject) > 2,
        spelt <= {*tokens(quote.document["title"].casefold())},
        1 / (1 + quote.document["title"].count(": ")),
        len(subject & quote.page) / max(len(quote.page), 1),
        len(subject & quote.heading) / max(len(quote.heading), 1),
        bool(subject & quote.opening) / 2,
        len(subject & quote.stems) / max(len(subject), 1) / 2,
    ]
    return (1 + sum(signs) / 2) / (1 + quote.document["rank"] / 100)


class Ranking:
    """`quotes` are the pieces that can stand on their own, the best match first."""

    def __init__(
        self, assignment: Assignment, question: str, documents: Sequence[Document]
    ) -> None:
        self.question = question
        words = topic(question)
        self.asked = frozenset(words)
        self.estimator = Estimator(assignment, question)
        self._is_reranked = assignment.rerank is not None
        self._rarities = {stem: assignment.rarity(word) for stem, word in words.items()}
        self._spelt = {*words.values()}
        self._phrases = phrases_in(question)
        self._named = self.asked & named_in(question)
        self._pieces = {document["id"]: quotes_in(document) for document in documents}
        self._held = {document["id"]: stems_in(document) for document in documents}
        pieces = chain(*self._pieces.values())
        self.quotes = list(filter(self._stands_alone, pieces))
        self._counts = Counter(stem for quote in self.quotes for stem in quote.stems)
        self.quotes = sorted(self.quotes, key=lambda quote: -self.score(quote, self.asked))

    def _stands_alone(self, quote: Quote) -> bool:
        if quote.piece.kind == "value":
            return bool(self.asked & quote.heading)
        return quote.piece.kind != "code" and not quote.points_elsewhere

    def answer(self) -> list[Quote]:
        """The best piece, with any that completes it. None if nothing is even near."""
        leads = list(filter(self.is_on_topic, self.quotes))[:_LEADS_TRIED] or self._nearest()
        if self._is_reranked and self.quotes:
            lead = self._by_meaning(leads)
            leads = [lead] if self.estimate(lead) > 1 - _CLEAR else leads[:1]
        return max(map(self._completed, leads), key=self._joint_score, default=[])

    def estimate(self, quote: Quote) -> float:
        return self.estimator.of([self.passage(quote)])

    def score(self, quote: Quote, stems: frozenset[str]) -> float:
        """Rare words count most: in full in the sentence, less in its title, half beside it."""
        if stems <= quote.title:
            return self._weight(stems) * _as_introduction(quote, stems, self._spelt)
        in_title, in_heading = stems & quote.title, stems & quote.heading
        match = self._weight(stems & quote.stems) + self._weight(in_title - quote.stems) * 3 / 4
        match += self._weight((stems & quote.context) - quote.stems - in_title) / 2
        match += self._weight(in_heading) * len(in_heading) / max(len(quote.heading), 1) / 2
        match += self._weight(stems.intersection(chain(*(self._phrases & quote.phrases)))) / 3
        # A long piece holds more of any question's words.
        length = max(len(quote.stems) / _USUAL_KEYWORDS, 1) ** (1 / 3)
        return float(match / length / (1 + quote.document["rank"] / 20))

    def is_on_topic(self, quote: Quote) -> bool:
        if self._named and self._named.isdisjoint(quote.context):
            return len(self.asked & quote.context) > len(self.asked) / 2
        is_subject = bool(quote.title) and quote.title <= self.asked
        # A sentence need not repeat what the rest of its passage has established.
        is_central = len(self.asked & quote.context) > 1
        held = self._held[quote.document["id"]] if is_central else quote.context
        return is_subject or bears_on(self.asked, held)

    def passage(self, quote: Quote, chars: int = QUOTE_CHARS, used: Container[str] = ()) -> Passage:
        """A piece with the one that it leans on, and as much around it as fits in `chars`."""
        # An introduction goes on over its paragraphs.
        reads_on = quote.starts_a_section and self.asked <= quote.title
        near = {
            other.position: other
            for other in self._pieces[quote.document["id"]]
            if other.text not in used
            and (other.position >= quote.position if reads_on else _share_a_paragraph(quote, other))
        }
        chosen = [quote]
        for step, end in ((-1, 0), (1, -1)):
            while other := near.get(chosen[end].position + step):
                longer = [other, *chosen] if step < 0 else [*chosen, other]
                is_needed = step < 0 and chosen == [quote] and quote.leans_on_previous
                is_needed |= step > 0 and other.piece.kind == "item" and _starts_steps(chosen)
                fits = is_needed or len(text_of(longer)) <= chars
                # What was left out between two pieces ends the quotation.
                if not (fits and stands_in(text_of(longer), quote.document["text"])):
                    break
                chosen = longer
        return chosen

    def _weight(self, stems: Iterable[str]) -> float:
        """A word's rarity in the sources, and among what was found."""
        return math.fsum(
            self._rarities.get(s, 0.5) * math.log(1 + len(self.quotes) / (1 + self._counts[s]))
            for s in stems
        )

    def _joint_score(self, answer: list[Quote]) -> float:
        rest = self.asked - answer[0].stems - answer[0].title
        match = self.score(answer[0], self.asked) + sum(self.score(q, rest) for q in answer[1:])
        return match * (1 + self.estimator.by_words(list(map(self.passage, answer))))

    def _nearest(self) -> list[Quote]:
        """The search's own choice, which may go by meaning, unless it missed the subject."""
        is_missed = self._named.difference(*self._held.values())
        shared = max((len(self.asked & held) for held in self._held.values()), default=0)
        if is_missed and shared < min(len(self.asked) / 2, 2):
            return []
        return sorted(self.quotes, key=lambda quote: quote.document["rank"])[:1]

    def _by_meaning(self, leads: Sequence[Quote]) -> Quote:
        """Reranking is slow, so it goes no further down the list than to a clear answer."""
        firsts: dict[str, Quote] = {}
        by_rank = sorted(self.quotes, key=lambda quote: quote.document["rank"])
        for quote in (*leads[:1], *by_rank):
            firsts.setdefault(quote.document["id"], quote)
        candidates = [
            quote
            for at, quote in enumerate(firsts.values())
            if at < _RERANKED_AT_ONCE or self.is_on_topic(quote)
        ][:_MOST_RERANKED]
        best = candidates[0]
        for at in range(0, len(candidates), _RERANKED_AT_ONCE):
            best = max([best, *candidates[at : at + _RERANKED_AT_ONCE]], key=self.estimate)
            if self.estimate(best) >= _CLEAR:
                break
        return max([best, *self._elsewhere_in_document(best)], key=self.estimate)

    def _elsewhere_in_document(self, first: Quote) -> list[Quote]:
        """A piece for each stretch of its document that its own passage leaves out."""
        seen, others = set(self.passage(first)), []
        for quote in self.quotes:
            if quote.document is first.document and quote not in seen:
                others.append(quote)
                seen.update(self.passage(quote))
        return others[:_RERANKED_AT_ONCE]

    def _completed(self, lead: Quote) -> list[Quote]:
        """A lead, with the other side of a comparison or the passage that it is linked to."""
        rest = self.asked - lead.stems - lead.title
        # A pair starts from its better half, or a weak lead would gain by leaving more to cover.
        better = {quote.document["id"] for quote in self.quotes[: self.quotes.index(lead) + 1]}
        if self._is_reranked:
            better = {lead.document["id"]}
        said = text_of(self.passage(lead))
        linked = [
            quote
            for quote in self.quotes
            if quote.document["id"] not in better
            and quote.subject not in lead.subject
            and quote.text != lead.text
            and (
                quote.is_named_in(self.question)
                or quote.is_named_in(lead.text)
                or (
                    rest & quote.stems and (quote.is_named_in(said) or lead.is_named_in(quote.text))
                )
            )
        ]
        if self.asked <= lead.context or not linked:
            return [lead]
        return [lead, max(linked, key=lambda quote: (self.score(quote, rest), -quote.position))]
