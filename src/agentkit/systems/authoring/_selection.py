"""Choose the few passages that answer a question, or that come nearest to it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from agentkit.search.text import names, tokens
from agentkit.systems.authoring._asking import topic
from agentkit.systems.authoring._parts import overview_of
from agentkit.systems.authoring._quotes import Passage, Quote, as_claim, text_of
from agentkit.systems.authoring._ranking import QUOTE_CHARS, Ranking, bears_on
from agentkit.systems.authoring._request import read_wishes
from agentkit.systems.authoring._shapes import Assignment, Claim, Document

_MOST_PASSAGES = 4
# A further passage must match this well, beside the best one, or it is padding.
_NEARLY_AS_GOOD = 2 / 3


def select(
    assignment: Assignment, documents: Sequence[Document]
) -> tuple[list[Claim], list[Claim]]:
    """The quotations that answer the question, and those that add to them. Both may be empty."""
    return _Selection(assignment, documents).run()


def _words(text: str) -> set[str]:
    """Closer than stems: a passage that says "dependency" has not named the field "Depends"."""
    return {word.removesuffix("s") for word in tokens(text.casefold())}


class _Selection:
    def __init__(self, assignment: Assignment, documents: Sequence[Document]) -> None:
        self.assignment = assignment
        self.ranking = Ranking(assignment, assignment.question, documents)
        self.parts = [Ranking(assignment, part, documents) for part in assignment.parts]
        self.wishes = read_wishes(assignment.feedback)
        # What a reviewer ruled out still leads the way to the answer, but is not quoted.
        self.used = {
            quote.text
            for quote in self.ranking.quotes
            if self.wishes.rules_out(f"{quote.document['title']}\n{quote.text}")
        }
        self.covered: set[str] = set()
        self.taken: list[Passage] = []

    def run(self) -> tuple[list[Claim], list[Claim]]:
        answer = self.ranking.answer()
        summary = self._for_each_part(answer) if self.parts else self._summary(answer)
        if not (answer := answer or [passage[0] for passage in self.taken]):
            return [], []
        findings = self._wanted(answer)
        if self.wishes.length > 0 or (self.wishes.length == 0 and not self.parts):
            findings += self._further(answer)
        if not summary and not findings:
            on_topic = filter(self.ranking.is_on_topic, self._unused(self.ranking.quotes))
            findings = [self._take(quote) for quote in islice(on_topic, 1)]
        return (summary, findings) if summary else (findings[:1], findings[1:])

    def _summary(self, answer: list[Quote]) -> list[Claim]:
        # A lead that points on to the answer needs no more than its own sentence.
        points_on = len(answer) > 1 and answer[1].is_named_in(answer[0].text)
        return [
            self._take(quote, in_full=quote is answer[-1] or not points_on)
            for quote in self._unused(answer)
        ]

    def _for_each_part(self, whole: list[Quote]) -> list[Claim]:
        """A passage that answers all of the parts, or else one for each."""
        passages = [self.ranking.passage(quote) for quote in whole[:1]]
        said = _words(" ".join(map(text_of, passages)))
        is_enough = all(
            _words(" ".join(topic(part.question).values())) <= said
            and self._is_answered(part, passages)
            for part in self.parts
        )
        if is_enough:
            return self._summary(whole[:1])
        leads = (q for part in self.parts for q in part.answer()[:1] if part.is_on_topic(q))
        return [self._take(quote) for quote in self._unused(leads)] or self._summary(whole)

    def _is_answered(self, part: Ranking, passages: Sequence[Passage]) -> bool:
        estimates = (part.estimator.of([passage]) for passage in passages)
        return any(100 * estimate >= self.assignment.threshold for estimate in estimates)

    def _unused(self, quotes: Iterable[Quote]) -> Iterator[Quote]:
        return (quote for quote in quotes if quote.text not in self.used)

    def _is_particular(self, answer: list[Quote]) -> bool:
        """Whether it is about named things, so that other good matches are namesakes or rivals."""
        return len(answer) > 1 or answer[0].is_named_in(self.ranking.question)

    def _wanted(self, answer: list[Quote]) -> list[Claim]:
        """A passage for each thing that a reviewer asked for, on the same subject if possible."""
        context = self.ranking.asked.union(*(quote.title for quote in answer))
        named = frozenset(names("\n".join(self.assignment.feedback)))
        claims = []
        for subject in map(frozenset, reversed(self.wishes.wanted)):
            scores = {
                quote: 2 * self.ranking.score(quote, subject) + self.ranking.score(quote, context)
                for quote in self._unused(self.ranking.quotes)
                if (subject - context or subject) & (quote.stems | quote.title)
                and bears_on(subject, quote.context)
                and (
                    not self._is_particular(answer)
                    or subject & named & quote.context
                    or subject <= quote.title
                    or any(quote.is_linked_to(other) for other in answer)
                )
            }
            if scores:
                claims.append(self._take(max(scores, key=scores.__getitem__)))
        return claims

    def _further(self, answer: list[Quote]) -> list[Claim]:
        ranking, is_overview = self.ranking, bool(overview_of(self.ranking.question))
        wants_more = self.wishes.length > 0 or is_overview
        bar = ranking.score(answer[0], ranking.asked) * _NEARLY_AS_GOOD / (2 if wants_more else 1)
        limit = _MOST_PASSAGES * (2 if wants_more else 1) - len(answer)
        cited = [quote.document for quote in answer]
        is_particular = self._is_particular(answer)
        is_unanswered = not ranking.is_on_topic(answer[0])
        is_doubtful = 100 * ranking.estimator.of(self.taken[:2]) < self.assignment.threshold
        claims: list[Claim] = []
        for quote in self._unused(ranking.quotes):
            if len(claims) == limit:
                break
            is_good = ranking.score(quote, ranking.asked) >= bar and ranking.is_on_topic(quote)
            adds_words = bool((ranking.asked & quote.stems) - self.covered)
            is_new = all(quote.document is not passage[0].document for passage in self.taken)
            if is_unanswered:  # Nothing answers, so show a few that are near.
                fits = is_new and bool(ranking.asked & quote.stems)
            elif is_doubtful and is_new and is_good:
                fits = True
            elif is_overview and not is_particular:
                has_new_title = all(quote.title != passage[0].title for passage in self.taken)
                fits = is_good and has_new_title and quote.starts_a_section
            elif quote.document in cited:
                fits = wants_more or adds_words or (is_good and not is_particular)
            elif is_particular:
                is_linked = any(map(quote.is_linked_to, chain(answer, *self.taken)))
                fits = is_linked and (adds_words or (wants_more and is_good))
            else:
                fits = is_good
            if fits:
                claims.append(self._take(quote, in_full=wants_more or not is_particular))
        return claims

    def _take(self, quote: Quote, *, in_full: bool = True) -> Claim:
        chars = QUOTE_CHARS if in_full and self.wishes.length >= 0 else 0
        passage = self.ranking.passage(quote, chars, self.used)
        self.used.update(part.text for part in passage)
        self.covered.update(quote.title, *(part.stems for part in passage))
        self.taken.append(passage)
        return as_claim(passage)
