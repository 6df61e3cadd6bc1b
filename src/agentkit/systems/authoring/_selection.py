"""Choose the few sentences that answer a question."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from agentkit.search.text import names
from agentkit.systems.authoring._documents import stems_in
from agentkit.systems.authoring._quotes import QUOTE_CHARS, Quote, quotes_in
from agentkit.systems.authoring._request import read_wishes, topic
from agentkit.systems.authoring._shapes import Assignment, Claim, Document

_MOST_PASSAGES = 4
_LEADS_TRIED = 5
# A further passage must match this well, beside the best one, or it is padding.
_NEARLY_AS_GOOD = 2 / 3


def select(
    assignment: Assignment, documents: Sequence[Document]
) -> tuple[list[Claim], list[Claim]]:
    """The quotations that answer the question, and those that add to them. Both may be empty."""
    return _Selection(assignment, documents).run()


def _bears_on(subject: frozenset[str], held: frozenset[str]) -> bool:
    """Whether text holds enough of a subject's stems to be about it, and not by coincidence."""
    shared = len(subject & held)
    return shared > len(subject) / 2 or shared >= max(2, min(len(subject) / 2, 4))


class _Selection:
    def __init__(self, assignment: Assignment, documents: Sequence[Document]) -> None:
        self.question = assignment.question
        self.asked = frozenset(topic(assignment.question))
        self.named = self.asked.intersection(names(assignment.question))
        self.wishes = read_wishes(assignment.feedback)
        self.named_in_feedback = frozenset(names("\n".join(assignment.feedback)))
        self.quotes = [quote for document in documents for quote in quotes_in(document)]
        self.held = {d["id"]: stems_in(d) for d in documents}
        self.counts = Counter(stem for quote in self.quotes for stem in quote.stems)
        self.quotes.sort(key=lambda quote: -self._score(quote, self.asked))
        # What a reviewer ruled out still leads the way to the answer, but is not quoted.
        self.used = {
            quote.text
            for quote in self.quotes
            if self.wishes.rules_out(f"{quote.document['title']}\n{quote.text}")
        }
        self.covered: set[str] = set()

    def run(self) -> tuple[list[Claim], list[Claim]]:
        on_topic = list(filter(self._is_on_topic, self.quotes))
        if not on_topic:
            return [], []
        answer = max(map(self._completed, on_topic[:_LEADS_TRIED]), key=self._joint_score)
        # A lead that points on to the answer needs no more than its own sentence.
        points_on = len(answer) > 1 and answer[1].is_named_in(answer[0].text)
        summary = [
            self._passage(quote, in_full=quote is answer[-1] or not points_on)
            for quote in answer
            if quote.text not in self.used
        ]
        findings = self._wanted(answer)
        if self.wishes.length >= 0:
            findings += self._further(answer)
        if not summary and not findings:
            findings = [self._passage(q) for q in islice(self._unused(on_topic), 1)]
        return (summary, findings) if summary else (findings[:1], findings[1:])

    def _unused(self, quotes: Iterable[Quote]) -> Iterator[Quote]:
        return (quote for quote in quotes if quote.text not in self.used)

    def _is_particular(self, answer: list[Quote]) -> bool:
        """Whether it is about named things, so that other good matches are namesakes or rivals."""
        return len(answer) > 1 or answer[0].is_named_in(self.question)

    def _weight(self, stems: Iterable[str]) -> float:
        return math.fsum(math.log(1 + len(self.quotes) / (1 + self.counts[s])) for s in stems)

    def _score(self, quote: Quote, stems: frozenset[str]) -> float:
        """Rare words count most: in full in the sentence, less in its title, half beside it."""
        in_title = stems & quote.title
        match = self._weight(stems & quote.stems) + self._weight(in_title - quote.stems) * 3 / 4
        match += self._weight((stems & quote.context) - quote.stems - in_title) / 2
        match += self._weight(in_title) * len(in_title) / max(len(quote.title), 1) / 2
        return match / (1 + quote.document["rank"] / 20)

    def _joint_score(self, answer: list[Quote]) -> float:
        rest = self.asked - answer[0].stems - answer[0].title
        return self._score(answer[0], self.asked) + sum(self._score(q, rest) for q in answer[1:])

    def _is_on_topic(self, quote: Quote) -> bool:
        if self.named and self.named.isdisjoint(quote.context):
            return len(self.asked & quote.context) > len(self.asked) / 2
        is_subject = bool(quote.title) and quote.title <= self.asked
        # A sentence need not repeat what the rest of its passage has established.
        held = (
            self.held[quote.document["id"]]
            if len(self.asked & quote.context) > 1
            else quote.context
        )
        return is_subject or _bears_on(self.asked, held)

    def _completed(self, lead: Quote) -> list[Quote]:
        """A lead, with the other side of a comparison or the passage that it is linked to."""
        rest = self.asked - lead.stems - lead.title
        # A pair starts from its better half, or a weak lead would gain by leaving more to cover.
        better = {quote.document["id"] for quote in self.quotes[: self.quotes.index(lead) + 1]}
        linked = [
            quote
            for quote in self.quotes
            if quote.document["id"] not in better
            and quote.subject not in lead.subject
            and quote.text != lead.text
            and (
                quote.is_named_in(self.question)
                or quote.is_named_in(lead.text)
                or (rest & quote.stems and lead.is_named_in(quote.text))
            )
        ]
        if self.asked <= lead.context or not linked:
            return [lead]
        return [
            lead,
            max(
                linked,
                key=lambda quote: (self._score(quote, rest), -quote.paragraph, -quote.position),
            ),
        ]

    def _wanted(self, answer: list[Quote]) -> list[Claim]:
        """A passage for each thing that a reviewer asked for, on the same subject if possible."""
        context = self.asked.union(*(quote.title for quote in answer))
        claims = []
        for subject in map(frozenset, reversed(self.wishes.wanted)):
            scores = {
                quote: 2 * self._score(quote, subject) + self._score(quote, context)
                for quote in self._unused(self.quotes)
                if (subject - context or subject) & (quote.stems | quote.title)
                and _bears_on(subject, quote.context)
                and (
                    not self._is_particular(answer)
                    or subject & self.named_in_feedback & quote.context
                    or subject <= quote.title
                    or any(quote.is_linked_to(other) for other in answer)
                )
            }
            if scores:
                claims.append(self._passage(max(scores, key=scores.__getitem__)))
        return claims

    def _further(self, answer: list[Quote]) -> list[Claim]:
        wants_more = self.wishes.length > 0
        bar = self._score(answer[0], self.asked) * _NEARLY_AS_GOOD / (2 if wants_more else 1)
        limit = _MOST_PASSAGES * (2 if wants_more else 1) - len(answer)
        cited = [quote.document for quote in answer]
        is_particular = self._is_particular(answer)
        claims: list[Claim] = []
        for quote in self._unused(self.quotes):
            if len(claims) == limit:
                break
            is_good = self._score(quote, self.asked) >= bar and self._is_on_topic(quote)
            adds_words = bool((self.asked & quote.stems) - self.covered)
            if quote.document in cited:
                fits = wants_more or adds_words or (is_good and not is_particular)
            elif is_particular:
                is_linked = any(quote.is_linked_to(other) for other in answer)
                fits = is_linked and (adds_words or (wants_more and is_good))
            else:
                fits = is_good
            if fits:
                claims.append(self._passage(quote, in_full=wants_more or not is_particular))
        return claims

    def _passage(self, quote: Quote, *, in_full: bool = True) -> Claim:
        """A sentence with the one that it leans on, and `in_full` as much around it as fits."""
        paragraph = {
            other.position: other
            for other in self.quotes
            if other.document is quote.document
            and other.paragraph == quote.paragraph
            and other.text not in self.used
        }
        chosen = [quote]
        if quote.leans_on_previous and quote.position - 1 in paragraph:
            chosen.insert(0, paragraph[quote.position - 1])
        room = QUOTE_CHARS - sum(len(part.text) for part in chosen)
        for step, end in ((-1, 0), (1, -1)) if in_full and self.wishes.length >= 0 else ():
            while (near := paragraph.get(chosen[end].position + step)) and len(near.text) < room:
                chosen.insert(len(chosen) if step > 0 else 0, near)
                room -= len(near.text)
        self.used.update(part.text for part in chosen)
        self.covered.update(quote.title, *(part.stems for part in chosen))
        text = " ".join(part.text for part in chosen)
        return Claim(text=text, documents=[quote.document["id"]], quoted=True)
