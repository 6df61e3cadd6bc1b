"""Tell which sources bear a statement out."""

import math
import re
from collections.abc import Iterable, Sequence

from agentkit.search.text import keywords, names, sentences
from agentkit.systems.authoring._documents import stems_in
from agentkit.systems.authoring._estimate import COMMON
from agentkit.systems.authoring._quotes import Passage, quotes_in, stands_in
from agentkit.systems.authoring._request import is_closed, named_in, topic
from agentkit.systems.authoring._shapes import Assignment, Claim, Document

FACT_SHARE = 1 / 2
# In its own words a statement may differ from its source. In the question's, it only assents.
_ECHO_SHARE = 3 / 4
_COST_OF_A_SOURCE = 0.4
_ADDRESS = re.compile(
    r"(?:\b[a-z][\w+.-]*://|\bwww\.|\bmailto:|[\w.+-]+@(?=[\w-]+\.\w))[^\s<>\"'`)\]]*[\w/]"
    r"|\b(?:[a-z\d-]+\.)+(?:[a-z]{2,24}/[^\s<>\"'`)\]]*\w|(?:com|org|net|io|dev|gov|edu|ai|app|"
    r"info|co|uk|de|example)\b)",
    re.I,
)


def supported(claims: Sequence[Claim], documents: Sequence[Document], question: str) -> list[Claim]:
    """The claims that their documents bear out, citing only the documents that do."""
    return Support(Assignment(question=question), documents).kept(claims)


def specifics_in(text: str) -> set[str]:
    """The stems of the names and numbers."""
    return {*names(text), *(stem for stem in keywords(text) if any(map(str.isdigit, stem)))}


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
        if not _addresses_in(claim["text"]) <= self._retrieved_addresses():
            return []
        # Each sentence on its own too, so that a true one cannot carry a false one.
        parts = [part for part in sentences(claim["text"]) if len(keywords(part)) > 2]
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

    def _retrieved_addresses(self) -> set[str]:
        verified = (document for document in self._by_id.values() if document["verified"])
        found = _addresses_in(
            "\n".join(f"{d['source']} {d['title']} {d['text']}" for d in verified)
        )
        return found | {re.split("[/?#]", address)[0] for address in found}

    def _of_text(self, text: str, cited: Sequence[Document], share: float) -> list[str]:
        words = keywords(_ADDRESS.sub(" ", text))
        said = words.keys() - {"yes"}
        held = {document["id"]: said & stems_in(document) for document in cited}
        # The name of the sources' own product goes without saying in any one passage.
        asked_names = {
            s for s in said & named_in(self._question) if self._rarity(words[s]) >= COMMON
        }
        if asked_names:
            # A source that names nobody in the sentence is about someone else.
            named = asked_names | names(text).keys()
            held = {key: stems for key, stems in held.items() if stems & named}
        known = set().union(*held.values())
        own = said - keywords(self._question).keys()
        specifics = specifics_in(text)
        if own:
            is_borne_out = len(own & known) >= share * len(own)
        else:  # Only a choice or a yes-or-no question can be answered in its own words.
            echo = said & topic(self._question).keys()
            is_borne_out = is_closed(self._question) and len(echo & known) >= _ECHO_SHARE * len(
                echo
            )
        if not is_borne_out or ((own & specifics) | asked_names) - known:
            return []
        # A source that adds one common word to the better ones is only there for show.
        needed: list[str] = []
        found: set[str] = set()
        for key in sorted(held, key=lambda key: -len(held[key])):
            adds = held[key] - found
            is_short = not found or len(own & found) < share * len(own)
            if adds and (is_short or len(adds) > 1 or adds & (specifics | asked_names)):
                needed.append(key)
                found |= adds
        return needed


def _addresses_in(text: str) -> set[str]:
    bare = (re.sub(r"(?i)^(?:https?://|mailto:)?(?:www\.)?", "", a) for a in _ADDRESS.findall(text))
    return {address.rstrip("/").casefold() for address in bare}
