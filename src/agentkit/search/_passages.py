"""Cut sections of blocks into passages of a size that can be ranked and read.

A block is a paragraph or a table row on one line, a list with an item on each line, or fenced code.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse, groupby
from typing import NamedTuple

from agentkit.search._source import Source
from agentkit.search.text import clip, sentences

PASSAGE_CHARS = 1200
ITEM = re.compile(r"^ *(?:-|\d+\.) ")
_OPENING, _CLOSING = "```\n", "\n```"
# As in "The module has these functions:", above their headings.
_BARE_LEAD_IN = re.compile(r"(?:[^\n.!?]|\.(?! )){0,120}:")
_LONGEST_HEADING = 300
_MOST_COUNTED_PLACES = 100_000


class Section(NamedTuple):
    """Blocks, the headings above them from the outermost in, and where they are in their file."""

    headings: tuple[str, ...]
    blocks: list[str]
    anchor: str = ""
    page: int = 0

    def under(self, title: str) -> "Section":
        """This section as part of a record, whose title comes first and whose place is cited."""
        return Section(tuple(dict.fromkeys(filter(None, (title, *self.headings)))), self.blocks)


class Headings:
    """The headings in force at a point of a document. A lower level is further out."""

    def __init__(self) -> None:
        self.open: list[tuple[float, str, str]] = []

    def enter(self, level: float, text: str, anchor: str = "") -> None:
        outer = [heading for heading in self.open if heading[0] < level]
        self.open = [*outer, (level, clip(text, _LONGEST_HEADING), anchor)]

    def section(self, blocks: list[str], page: int = 0) -> Section:
        """The blocks under these headings. Items that follow each other become one list."""
        texts = tuple(dict.fromkeys(text for _, text, _ in self.open if text))
        anchor = next((anchor for _, _, anchor in reversed(self.open) if anchor), "")
        return Section(texts, list(_lists_joined(blocks)), anchor, page)


def _lists_joined(blocks: Iterable[str]) -> Iterator[str]:
    for is_list, run in groupby(filter(None, blocks), lambda block: bool(ITEM.match(block))):
        alike = list(run)
        yield from ["\n".join(alike)] if is_list else alike


def fenced(code: str) -> str:
    """Code as a block, or nothing if it is blank."""
    lines = textwrap.dedent(code).replace("```", "'''").split("\n")
    body = "\n".join(map(str.rstrip, lines)).strip("\n")
    return f"{_OPENING}{body}{_CLOSING}" if body else ""


def passages(sections: Iterable[Section], whole: Source) -> Iterator[Source]:
    """The passages of a document. `whole` has its id, its location and a title to fall back on."""
    seen: Counter[str] = Counter()
    total = 0
    for (headings, anchor, page), run in groupby(sections, lambda s: (s.headings, *s[2:])):
        if page:
            place, location = f"{whole.id}#page={page}", f"{whole.location}, page {page}"
        else:
            fragment = f"#{anchor}" if anchor else ""
            place, location = whole.id + fragment, whole.location + fragment
        blocks = chain.from_iterable(section.blocks for section in run)
        for text in filterfalse(_BARE_LEAD_IN.fullmatch, _pack(_pieces(blocks), "\n\n")):
            # Any number that is not used twice will do, and a count for every place takes memory.
            number = total = total + 1
            if place in seen or len(seen) < _MOST_COUNTED_PLACES:
                number = seen[place] = seen[place] + 1
            yield Source(
                id=place if number == 1 else f"{place}~{number}",
                title=": ".join(headings) or whole.title,
                text=text,
                location=location,
            )


def _pieces(blocks: Iterable[str]) -> Iterator[str]:
    """Blocks cut to fit a passage, each lead-in joined to the list or code that it announces."""
    lead_in = ""
    for block in blocks:
        if lead_in and _has_lines(block):
            yield from _introduced(lead_in, block)
            lead_in = ""
            continue
        *pieces, last = _cut(block)
        yield from filter(None, [lead_in, *pieces])
        lead_in = last if last.endswith(":") and not _has_lines(block) else ""
        if not lead_in:
            yield last
    if lead_in:
        yield lead_in


def _introduced(lead_in: str, block: str) -> list[str]:
    if len(joined := f"{lead_in}\n\n{block}") <= PASSAGE_CHARS:
        return [joined]
    *earlier, sentence = sentences(lead_in)
    # Code that fits a passage is worth more whole than beside its lead-in.
    stays_whole = block.startswith(_OPENING) and len(block) <= PASSAGE_CHARS
    first, *rest = [block] if stays_whole else _cut(block, taken=len(sentence) + 2)
    if len(joined := f"{sentence}\n\n{first}") > PASSAGE_CHARS:
        return [lead_in, first, *rest]
    return [*filter(None, [" ".join(earlier)]), joined, *rest]


def _has_lines(block: str) -> bool:
    return block.startswith(_OPENING) or ITEM.match(block) is not None


def _cut(block: str, taken: int = 0) -> list[str]:
    """Code is cut between lines, a list between items and a paragraph between sentences."""
    if taken + len(block) <= PASSAGE_CHARS:
        return [block]
    if block.startswith(_OPENING):
        room = PASSAGE_CHARS - len(_OPENING + _CLOSING)
        lines = block.removeprefix(_OPENING).removesuffix(_CLOSING).split("\n")
        parts = _pack((part for line in lines for part in _wrap(line, room)), "\n", room, taken)
        return [_OPENING + part.rstrip() + _CLOSING for part in parts]
    if ITEM.match(block):
        items = (part for item in block.split("\n") for part in _cut_item(item))
        return list(_pack(items, "\n", taken=taken))
    return _cut_line(block, PASSAGE_CHARS)


def _cut_item(item: str) -> list[str]:
    marker = found[0] if (found := ITEM.match(item)) else ""
    return [marker + part for part in _cut_line(item[len(marker) :], PASSAGE_CHARS - len(marker))]


def _cut_line(line: str, room: int) -> list[str]:
    if len(line) <= room:
        return [line]
    parts = (part for sentence in sentences(line) for part in _wrap(sentence, room))
    return list(_pack(parts, " ", room)) or [""]


def _wrap(text: str, room: int) -> Iterator[str]:
    start = 0
    while len(text) - start > room:
        space = text.rfind(" ", start, start + room)
        end = space + 1 if space > start else start + room
        yield text[start:end].rstrip()
        start = end
    yield text[start:]


def _pack(
    pieces: Iterable[str], separator: str, room: int = PASSAGE_CHARS, taken: int = 0
) -> Iterator[str]:
    """Join neighbouring pieces for as long as they fit. `taken` is room that the first lacks."""
    packed = ""
    for piece in pieces:
        if packed and taken + len(packed) + len(separator) + len(piece) > room:
            yield packed
            packed, taken = "", 0
        packed = f"{packed}{separator}{piece}" if packed else piece
    if packed:
        yield packed
