"""What a question is about, and the small words that change what it asks."""

import re
from dataclasses import dataclass
from itertools import pairwise

from agentkit.search.text import keywords, names, stems, tokens

# How people frame a question, whatever it is about.
_FRAMING = keywords(
    """able actually afternoon anyone anything appreciate approximately ask available cheers curious
    currently dear detail evening exactly explain generally get give guys hello help hey hi hii info
    information just kindly know let like look madam many morning much need normally ok okay please
    pls plz possible provide question quick really regards roughly sir sorry still tell thank thx
    typically u ur usually wanna want way whats wonder"""
).keys()
# One spelling for what any FAQ and its readers say in several ways.
_SAME = {
    r"\b(?:can ?not|can['\u2019]?t|won['\u2019]t|wont|unable|never|without|no longer|no)\b": "not",
    r"\b(do|does|did|is|are|was|were|has|have|had|could|would|should)n['\u2019]?t\b": r"\1 not",
    r"\bhow much(?= (?:is|are|does|do|for|will|would|to)\b|\W*$)": "cost",
    r"\b(?:prices?|pricing|fees?)\b": "cost",
    r"\byou (?:guys )?offer\b": "you have",
    r"\bdeliver(?:y|ies|s|ing)?\b": "ship",
}
# Two questions that pick different members of one family ask different things.
_FAMILIES = (
    {
        "time": r"\b(?:when|what time|how (?:long|soon|fast|quickly))\b",
        "place": r"\bwhere\b",
        "manner": r"\bhow (?:do|does|can|to|should)\b",
    },
    {"before": r"\bbefore\b", "after": r"\bafter\b"},
)
# A question with one of these is not the same question without it.
_TURNS = ("not", "why", "who")
_EVENT = re.compile(r"\b(?:was|were|been|got|you|they) (?!need)(?:\w+ly |just |already )?(\w+ed)\b")


@dataclass(frozen=True)
class Wording:
    """A message or an FAQ's phrasing.

    Attributes:
        text: As it was written.
        words: The stems of what it is about, in order.
        pairs: Those that stand side by side, as in "express shipping".
        names: Those that are capitalised or hold a digit.
        turn: Its negation, or else its "why" or "who".
        kinds: What it picks from each of the families.
        events: What it says has happened, such as "declined".
    """

    text: str
    words: tuple[str, ...]
    pairs: frozenset[tuple[str, str]]
    names: frozenset[str]
    turn: str
    kinds: tuple[frozenset[str], ...]
    events: frozenset[str]

    @classmethod
    def of(cls, text: str) -> "Wording":
        plain = _plain(text)
        found = keywords(plain)
        words = tuple(word for word in found if word not in _FRAMING) or tuple(found)
        in_title_case = not any(token.islower() for token in tokens(text) if len(token) > 3)
        named = {} if in_title_case else names(text)
        return cls(
            text,
            words,
            frozenset(pair for pair in _neighbours(plain) if {*pair} <= {*words}),
            frozenset(word for word in words if word in named or re.search(r"\d", word)),
            next((turn for turn in _TURNS if turn in tokens(plain)), ""),
            tuple(
                frozenset(kind for kind, pattern in family.items() if re.search(pattern, plain))
                for family in _FAMILIES
            ),
            frozenset(_EVENT.findall(plain)),
        )

    def differs(self, phrasing: "Wording") -> bool:
        """Whether this message asks something else than a phrasing, however alike they are."""
        kinds = zip(self.kinds, phrasing.kinds, strict=True)
        lacks = set(phrasing.words).difference(self.words)
        return (
            self.turn != phrasing.turn
            or any(ours and theirs and not ours & theirs for ours, theirs in kinds)
            # "My order was cancelled" is not "Can I cancel my order?".
            or any(event not in phrasing.text.casefold() for event in self.events)
            # The phrasing is narrower: "shipping to Canada", "express shipping".
            or bool(lacks & phrasing.names)
            or any(first in lacks and second not in lacks for first, second in phrasing.pairs)
        )

    def is_namesake(self, phrasing: "Wording") -> bool:
        """Whether the two share one word, and for different things: "gift card", "credit card"."""
        shared = set(self.words).intersection(phrasing.words)
        return len(shared) == 1 and all(
            any(second in shared for _, second in each.pairs) for each in (self, phrasing)
        )

    def without(self, word: str) -> str:
        """The text, less each spelling of one of its words."""
        kept = [part for part in self.text.split() if word not in stems(_plain(part))]
        return " ".join(kept) or self.text


def _neighbours(text: str) -> set[tuple[str, str]]:
    clauses = re.split(r"[.,;:!?\n]", text)
    return {pair for clause in clauses for pair in pairwise(stems(clause))}


def _plain(text: str) -> str:
    text = text.casefold()
    for pattern, replacement in _SAME.items():
        text = re.sub(pattern, replacement, text)
    return text
