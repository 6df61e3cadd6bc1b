"""The pieces of a document that can be quoted, and the words that each holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from agentkit.search.text import keywords, subject_of, tokens
from agentkit.systems.authoring._blocks import Piece, pieces_of
from agentkit.systems.authoring._request import phrases_in
from agentkit.systems.authoring._shapes import Claim, Document

_PLACE = r"(?:page|section|chapter|appendix|table|figure|document\w*|docs|guide|article)s?\b"
_POINTS_ELSEWHERE = re.compile(
    rf"^\W*(?:see|refer to) (?:also\b|above\b|below\b|`|.*\b{_PLACE}|"
    r"(?-i:(?:[A-Z\d]\S* ?)++$)|.* for (?:more|details|further|an? (?:example|overview|list))\b)|"
    r"^\W*for (?:(?:more|further) )?(?:details|information|more on|more,)|"
    rf"^this (?:\w+ )?{_PLACE} (?:\w+ )?(?:contain|explain|describe|cover|discuss|show|list)s?\b|"
    r"\b(?:is|are) (?:described|explained|discussed) (?:in|below|later|elsewhere)\b|"
    rf"\b(?:is|are) covered (?:below|later|in (?:\w+ ){{0,3}}{_PLACE})|"
    r"\b(?:ask|wonder)(?:s|ed)? (?:us )?(?:how|what|when|where|whether|which|who|why)\b",
    re.I,
)
_LEANS_ON_PREVIOUS = re.compile(
    r"(?:It|Its|This|That|These|Those|They|Their|So|Then|But|Otherwise|However|Instead|There|"
    r"If not|If so|Without (?:it|one))\b"
)


@dataclass(frozen=True, eq=False)
class Quote:
    """A piece of a document.

    Attributes:
        position: Its place among the document's pieces.
        stems: Those of its own keywords, code aside.
        title: Those of its document's title.
        context: Those of itself, the title, and the pieces on either side in its paragraph.
    """

    document: Document
    position: int
    piece: Piece
    stems: frozenset[str]
    title: frozenset[str]
    context: frozenset[str]
    starts_a_section: bool

    @property
    def text(self) -> str:
        return self.piece.text

    @cached_property
    def subject(self) -> str:
        return f" {subject_of(self.document['title'])} "

    @cached_property
    def heading(self) -> frozenset[str]:
        """The stems of the innermost heading in its document's title."""
        return frozenset(keywords(_without_arguments(self.document["title"]).rpartition(": ")[2]))

    @cached_property
    def page(self) -> frozenset[str]:
        """The stems of the outermost heading in its document's title, up to any dash."""
        outermost = re.split(r": | [-\u2013\u2014] ", self.document["title"])[0]
        return frozenset(keywords(outermost.lstrip("0123456789. ")))

    @cached_property
    def points_elsewhere(self) -> bool:
        return _POINTS_ELSEWHERE.search(self.text) is not None

    @cached_property
    def opening(self) -> frozenset[str]:
        """The stems of its question and of each line's first words, where the subject mostly is."""
        firsts = (word for line in self.piece.prose.split("\n") for word in tokens(line)[:5])
        return frozenset(keywords(" ".join([*firsts, self.piece.prose.rpartition("? ")[0]])))

    @cached_property
    def phrases(self) -> frozenset[tuple[str, str]]:
        return phrases_in(self.piece.prose) | phrases_in(self.document["title"])

    def is_named_in(self, text: str) -> bool:
        """Whether its document's title stands in the text as a name."""
        words = f" {' '.join(tokens(text))} "
        found = re.finditer(re.escape(self.subject), words, re.I) if self.title else ()
        # A single word is capitalised at the start of a sentence anyway.
        return any(not m[0][1].islower() and (m.start() or " " in m[0].strip()) for m in found)

    def is_linked_to(self, other: "Quote") -> bool:
        is_same = self.document is other.document
        return is_same or self.is_named_in(other.text) or other.is_named_in(self.text)

    @property
    def leans_on_previous(self) -> bool:
        return _LEANS_ON_PREVIOUS.match(self.text) is not None


Passage = Sequence[Quote]
"""Pieces that follow each other in one document."""


def quotes_in(document: Document) -> list[Quote]:
    title = frozenset(keywords(_without_arguments(document["title"])))
    pieces = pieces_of(document["text"])
    stems = [frozenset(keywords(piece.prose)) for piece in pieces]
    first = not document.get("continues") and next(filter(_is_statement, pieces), None)
    quotes = []
    for at, piece in enumerate(pieces):
        near = range(max(at - 1, 0), min(at + 2, len(pieces)))
        context = title.union(*(stems[n] for n in near if pieces[n].paragraph == piece.paragraph))
        quotes.append(Quote(document, at, piece, stems[at], title, context, piece is first))
    return quotes


def _is_statement(piece: Piece) -> bool:
    return piece.is_full_sentence and not _POINTS_ELSEWHERE.search(piece.text)


def _without_arguments(title: str) -> str:
    """A function's parameters do not say what its description is about."""
    return re.sub(r"(?<=\w)\(.*?(?:\)(?=$|[:,] | →)|$)", "", title)


def text_of(passage: Passage) -> str:
    return passage[0].text + "".join(quote.piece.joiner + quote.text for quote in passage[1:])


def stands_in(quotation: str, text: str) -> bool:
    """Whether the text has these very words. A piece that was cut short ends its quotation."""
    words = "".join(quotation.removesuffix("…").split())
    return bool(words) and words in "".join(text.split())


def as_claim(passage: Passage) -> Claim:
    return Claim(text=text_of(passage), documents=[passage[0].document["id"]], quoted=True)
