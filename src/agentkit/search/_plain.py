"""Plain text as sections."""

import re
from collections.abc import Iterable, Iterator
from typing import TextIO

from agentkit.search._passages import Headings, Section, fenced
from agentkit.search.text import cleaned, one_line

BULLET = re.compile(r"(?:[-*•▪◦●\u2013\uf0b7]|(\d{1,3})[.)])\s+")
_WINDOW_CHARS = 200_000
_PLACES_TO_CUT = (r"\n\n(?=\S)", r"\n\n", r"\n", r"[.!?] ", " ")
_UNDERLINED = re.compile(r"(?:[=~*#^-]{3,}\n)?(.{1,120})\n([=~*#^-])\2{2,} *(?:\n|\Z)")
_FENCED_OR_BLANK = re.compile(r"^```.*\n((?s:.*?))^``` *$|\n\s*\n", re.M)
_DEEPEST_ITEM = 8


def windows(text: TextIO) -> Iterator[str]:
    """Cleaned text in parts of a bounded size, cut between paragraphs where there are any."""
    window = ""
    while more := text.read(_WINDOW_CHARS):
        if len(window) >= _WINDOW_CHARS:
            found = (re.match(f"(?s:.*){place}", window) for place in _PLACES_TO_CUT)
            end = next((cut.end() for cut in found if cut and cut.end() > len(window) / 2), None)
            yield window[:end]
            window = window[end:] if end else ""
        window += cleaned(more)
    yield window


def item_marker(bullet: re.Match[str], depth: int) -> str:
    """How a list's item starts, whichever `BULLET` it was typed with."""
    return "  " * min(depth, _DEEPEST_ITEM) + (f"{bullet[1]}. " if bullet[1] else "- ")


def sections(text: Iterable[str]) -> Iterator[Section]:
    """An underlined line is a heading, and lines that were wrapped at a margin are joined."""
    headings = Headings()
    levels: dict[str, int] = {}
    for window in text:
        blocks: list[str] = []
        for at, part in enumerate(_FENCED_OR_BLANK.split(window)):
            if at % 2:
                blocks += filter(None, [fenced(part or "")])
                continue
            part = part.strip("\n")
            if underlined := _UNDERLINED.match(part):
                yield headings.section(blocks)
                level = levels.setdefault(underlined[2], len(levels))
                headings.enter(level, one_line(underlined[1]))
                blocks, part = [], part[underlined.end() :]
            if blocks and blocks[-1].endswith(":") and _looks_like_code(part):
                blocks.append(fenced(part))
            else:
                blocks += _unwrapped(part)
        yield headings.section(blocks)


def _looks_like_code(part: str) -> bool:
    is_indented = all(line.startswith(("  ", "\t")) for line in part.split("\n"))
    return is_indented and not BULLET.match(part.lstrip()) and not part.rstrip().endswith(".")


def _unwrapped(part: str) -> Iterator[str]:
    lines = [line for line in part.split("\n") if line.strip(" \t=-*_~")]
    margin = max((len(line.strip()) for line in lines), default=0)
    indents: list[int] = []
    marker = ""
    joined: list[str] = []
    for line in lines:
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        bullet = BULLET.match(text)
        hangs = marker and indent > indents[-1]
        is_wrapped = joined and (hangs or text[0].islower() or len(joined[-1]) > margin * 2 / 3)
        if joined and (bullet or not is_wrapped):
            yield marker + one_line(" ".join(joined))
            marker, joined = "", []
        if bullet:
            indents = [*(outer for outer in indents if outer < indent), indent]
            marker, text = item_marker(bullet, len(indents) - 1), text[bullet.end() :]
        joined.append(text)
    if joined:
        yield marker + one_line(" ".join(joined))
