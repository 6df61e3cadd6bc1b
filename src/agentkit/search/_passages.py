"""Cut text into passages of a size that can be ranked and read."""

import re
import textwrap
from collections.abc import Iterable, Iterator

from agentkit.search.text import cleaned, one_line, sentences

PASSAGE_CHARS = 1200
_BULLET = re.compile(r"(?:[-*•▪◦]|\d{1,2}[.)])\s+")


def pack(pieces: Iterable[str], separator: str) -> Iterator[str]:
    """Join neighbouring pieces for as long as they fit in a passage."""
    passage = ""
    for piece in pieces:
        if passage and len(passage) + len(separator) + len(piece) > PASSAGE_CHARS:
            yield passage
            passage = ""
        passage = f"{passage}{separator}{piece}" if passage else piece
    if passage:
        yield passage


def _cut(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > PASSAGE_CHARS:
        space = text.rfind(" ", start, start + PASSAGE_CHARS)
        end = space + 1 if space > start else start + PASSAGE_CHARS
        yield text[start:end].rstrip()
        start = end
    yield text[start:]


def prose(paragraph: str) -> list[str]:
    """A paragraph on one line, or several where it is too long, cut between sentences."""
    line = one_line(paragraph)
    if len(line) <= PASSAGE_CHARS:
        return [line] if line else []
    return list(pack((piece for sentence in sentences(line) for piece in _cut(sentence)), " "))


def code(block: str) -> list[str]:
    """A code block in fences, or several where it is too long, cut between lines."""
    lines = map(str.rstrip, textwrap.dedent(block).replace("```", "'''").splitlines())
    return [f"```\n{part}\n```" for part in pack((p for line in lines for p in _cut(line)), "\n")]


def unwrapped(text: str) -> Iterator[str]:
    """The paragraphs of plain text, with the lines that were wrapped at a margin joined again."""
    for block in re.split(r"\n\s*\n", cleaned(text)):
        lines = [line.strip() for line in block.strip().split("\n")]
        margin = max(map(len, lines))
        paragraph: list[str] = []
        for line in lines:
            bullet = _BULLET.match(line)
            is_wrapped = paragraph and (line[:1].islower() or len(paragraph[-1]) > margin * 2 / 3)
            if bullet or not is_wrapped:
                yield from prose(" ".join(paragraph))
                paragraph = []
            paragraph.append(line[bullet.end() :] if bullet else line)
        yield from prose(" ".join(paragraph))
