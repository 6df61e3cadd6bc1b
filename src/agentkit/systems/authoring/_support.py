"""Tell which sources bear a statement out."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import chain

from agentkit.search.text import keywords, names, sentences
from agentkit.systems.authoring._asking import topic
from agentkit.systems.authoring._estimate import COMMON
from agentkit.systems.authoring._quotes import Passage, quotes_in, stands_in
from agentkit.systems.authoring._request import is_closed, named_in
from agentkit.systems.authoring._shapes import Assignment, Claim, Document
from agentkit.systems.authoring._specifics import (
    ADDRESS,
    DOTTED,
    addresses_in,
    in_digits,
    numbers_in,
    specifics_in,
    without_counts,
)

FACT_SHARE = 1 / 2
# In its own words a statement may differ from its source. In the question's, it only assents.
_ECHO_SHARE = 3 / 4
_COST_OF_A_SOURCE = 0.4
_REPLY = re.compile(r"(.*\?\s+)?(?:A: )?(yes|no)(?:[,.!]|$)", re.I)


def supported(claims: Sequence[Claim], documents: Sequence[Document], question: str) -> list[Claim]:
    """The claims that their documents bear out, citing only the documents that do."""
    return Support(Assignment(question=question), documents).kept(claims)


class Support:
    """The documents that were found for an assignment."""

    def __init__(self, assignment: Assignment, documents: Sequence[Document]) -> None:
        self._question = assignment.question
        self._rarity = assignment.rarity
        self._by_id = {document["id"]: document for document in documents}

    def kept(self, claims: Iterable[Claim]) -> list[Claim]:
        return [{**claim, "documents": ids} for claim in claims if (ids := self.sources(claim))]

    def sources(self, claim: Claim, share: float = FACT_SHARE) -> list[str]:
        """The cited documents that bear a claim out: none, unless together they bear out all."""
        cited = [self._by_id[k] for k in dict.fromkeys(claim["documents"]) if k in self._by_id]
        if claim["quoted"]:
            return [d["id"] for d in cited if stands_in(claim["text"], d["text"])]
        if self._invents_an_address(claim["text"]) or self._gainsays(claim):
            return []
        # Each sentence on its own too, so that a true one cannot carry a false one.
        parts = [part for part in sentences(claim["text"]) if keywords(part).keys() - {"yes"}]
        texts = dict.fromkeys([claim["text"], *parts])
        found = [self._of_text(text, cited, share) for text in texts]
        return list(dict.fromkeys(key for keys in found for key in keys)) if all(found) else []

    def closeness(self, claim: Claim) -> float:
        """How much of a statement its sources hold in one place each, the rare words above all."""
        held = set().union(
            *(quote.stems | quote.title for p in self.evidence(claim) for quote in p)
        )
        weights = [self._rarity(w) for stem, w in keywords(claim["text"]).items() if stem in held]
        # One more source must bring more than a stray word.
        return math.fsum(weights) - _COST_OF_A_SOURCE * len(claim["documents"])

    def evidence(self, claim: Claim) -> list[Passage]:
        """In each of its documents: the pieces that it quotes, or those that it was made from."""
        said = keywords(claim["text"]).keys()
        found: list[Passage] = []
        for key in filter(self._by_id.__contains__, claim["documents"]):
            quotes = quotes_in(self._by_id[key])
            if claim["quoted"]:
                found.append([quote for quote in quotes if stands_in(quote.text, claim["text"])])
            elif quotes:
                best = max(quotes, key=lambda q: (len(said & q.stems), len(said & q.context)))
                near = [q for q in quotes if abs(q.position - best.position) <= 1]
                found.append([q for q in near if q is best or said & q.stems - best.stems])
        return list(filter(None, found))

    def _gainsays(self, claim: Claim) -> bool:
        """Whether it says yes where its source says no to the same question, or the reverse."""
        if not (said := _REPLY.match(claim["text"])):
            return False
        asked = topic(self._question).keys()
        replies = {
            reply[2].lower()
            for quote in chain(*self.evidence(claim))
            if (reply := _REPLY.match(quote.text))
            and asked <= quote.title.union(keywords(reply[1] or ""))
        }
        return bool(replies) and said[2].lower() not in replies

    def _invents_an_address(self, text: str) -> bool:
        verified = (document for document in self._by_id.values() if document["verified"])
        retrieved = "\n".join(f"{d['source']} {d['title']} {d['text']}" for d in verified)
        known = addresses_in(retrieved)
        known |= {re.split(end, address)[0] for address in known for end in ("/?[?#]", "[/?#]")}
        spelt = f"{self._question} {retrieved}".casefold()
        dotted = DOTTED.findall(ADDRESS.sub(" ", text))
        return bool(addresses_in(text) - known) or any(name not in spelt for name in dotted)

    def _of_text(self, text: str, cited: Sequence[Document], share: float) -> list[str]:
        text = without_counts(text)
        words = keywords(in_digits(ADDRESS.sub(" ", text)))
        said = words.keys() - {"yes"}
        held = {document["id"]: said & _known_to(document) for document in cited}
        # The name of the sources' own product goes without saying in any one passage.
        asked_names = {
            s for s in said & named_in(self._question) if self._rarity(words[s]) >= COMMON
        }
        if asked_names:
            # A source that names nobody in the sentence is about someone else.
            named = asked_names | names(text).keys()
            held = {key: stems for key, stems in held.items() if stems & named}
        question = in_digits(self._question)
        own = said - keywords(question).keys()
        specifics = (own & specifics_in(text)) | asked_names
        needed = _needed(held, own, specifics, share)
        known = set().union(*(held[key] for key in needed))
        if own:
            is_borne_out = len(own & known) >= share * len(own)
        else:  # Only a choice or a yes-or-no question can be answered in its own words.
            echo = said & topic(question).keys()
            is_borne_out = is_closed(question) and len(echo & known) >= _ECHO_SHARE * len(echo)
        is_invented = specifics - known or _misplaces(own & numbers_in(text), said, cited)
        return needed if is_borne_out and not is_invented else []


def _needed(
    held: dict[str, set[str]], own: set[str], specifics: set[str], share: float
) -> list[str]:
    """The best source, and those that add more to it than a stray word or the question's words."""
    needed: list[str] = []
    found: set[str] = set()
    for key in sorted(filter(held.get, held), key=lambda key: -len(held[key])):
        adds = held[key] - found
        spare = 1 if len(own & found) >= share * len(own) else 0
        if not needed or len(adds & own) > spare or adds & specifics:
            needed.append(key)
            found |= adds
    return needed


def _known_to(document: Document) -> set[str]:
    return {*keywords(in_digits(f"{document['title']}\n{document['text']}"))}


def _misplaces(numbers: set[str], said: set[str], cited: Sequence[Document]) -> bool:
    """Whether a sentence or a row that fits the statement better has other numbers than it."""
    quotes = [quote for document in cited for quote in quotes_in(document)] if numbers else []
    figures = {quote: numbers_in(quote.text) for quote in quotes}
    pieces = [(held, said & (q.stems | q.title) - held) for q, held in figures.items()]
    rivals = [shared for held, shared in pieces if held - said]
    for number in numbers:
        fits = [shared for held, shared in pieces if number in held]
        if fits and all(any(shared < rival for rival in rivals) for shared in fits):
            return True
    return False
