"""What a question and a reviewer's feedback ask for, as far as their words alone can tell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from agentkit.search.text import keywords, names, stems
from agentkit.systems.authoring._asking import ASKING

_INSTRUCTING = keywords(
    "add again answer anything better bit cite cover detail discuss draft elaborate everything "
    "expand find fine focus good great include info information instead just keep less let little "
    "longer look mention missing more most nice now only part point quote regarding report rewrite "
    "say search section sentence source still stuff talk thanks thing think try use want well wrong"
)
_CLAUSE_END = re.compile(
    r"[;!?\n]|\.(?:\s|$)|\bbut\b|,\s*(?=not\b)|(?=\b(?:instead of|rather than)\b)"
    r"|(?:,|\band\b)\s*(?=(?:add|say|tell|mention|include|cover|focus|explain|make|keep"
    r"|drop|remove|omit|leave|skip|do not|don.t)\b)",
    re.I,
)
_AGAINST = re.compile(
    r"^\W*(?:(?:please|also|and|just|say|talk)\W+)*(?:drop|remove|omit|exclude|delete|skip|cut|"
    r"ignore|without|leave(?=.*\bout\b)|take out|less (?:about|on)|nothing (?:about|on)|not about|"
    r"no (?:more|need)|instead of|rather than|(?:do not|don.t) (?!forget))"
    r"|\b(?:is|are) (?:irrelevant|not relevant|off.topic)",
    re.I,
)
_SHORTER = re.compile(
    r"\b(?:short(?:er|en)?(?=\W*(?:$|it\b|the\b|please))|brief(?:er)?|concise|too long)\b", re.I
)
_LONGER = re.compile(r"\b(?:too (?:short|brief|thin)|longer|more|expand|elaborate)\b", re.I)
_CLOSED = re.compile(
    r"\bor\b|^\W*(?:is|are|was|were|do|does|did|has|have|can|could|will|would|should)\b", re.I
)
_OWNER = re.compile(r"[A-Z]\w+(?=['\u2019]s\b)")


def is_closed(question: str) -> bool:
    """Whether it offers a choice, or asks for yes or no."""
    return _CLOSED.search(question) is not None


def named_in(question: str) -> set[str]:
    """The stems of the names that it asks about."""
    return {*names(question), *keywords(" ".join(_OWNER.findall(question)))}


def phrases_in(text: str) -> frozenset[tuple[str, str]]:
    """Each two keywords that stand right next to each other, as their stems."""
    said = keywords(text)
    return frozenset(pair for pair in pairwise(stems(text)) if pair[0] in said and pair[1] in said)


@dataclass
class Wishes:
    """Topics to add, topics to leave out, and whether to be shorter (-1) or longer (1)."""

    wanted: list[dict[str, str]] = field(default_factory=list)
    unwanted: list[dict[str, str]] = field(default_factory=list)
    length: int = 0

    def rules_out(self, text: str) -> bool:
        held = keywords(text).keys()
        return any(subject.keys() <= held for subject in self.unwanted)


def read_wishes(feedback: Sequence[str]) -> Wishes:
    """Read English feedback. Where two wishes conflict, the later one holds."""
    wishes = Wishes()
    for clause in (clause for comment in feedback for clause in _CLAUSE_END.split(comment)):
        if not _AGAINST.search(clause):
            subject = _subject(_SHORTER.sub(" ", clause))
            if subject:
                wishes.unwanted = [s for s in wishes.unwanted if not s.keys() <= subject.keys()]
                wishes.wanted.append(subject)
            elif _SHORTER.search(clause) or _LONGER.search(clause):
                is_longer = _LONGER.search(clause) and "concise" not in clause.lower()
                wishes.length = 1 if is_longer else -1
            continue
        for subject in filter(
            None, map(_subject, re.split(r",| and | or ", _AGAINST.sub(" ", clause)))
        ):
            wishes.wanted = [s for s in wishes.wanted if not subject.keys() <= s.keys()]
            wishes.unwanted.append(subject)
    if feedback and wishes == Wishes():
        wishes.length = 1  # "Try again" names nothing, and more evidence is all there is to offer.
    return wishes


def _subject(clause: str) -> dict[str, str]:
    found = keywords(re.sub(r"(?i)\bdon.t forget\b", " ", clause))
    return {s: word for s, word in found.items() if s not in ASKING and s not in _INSTRUCTING}
