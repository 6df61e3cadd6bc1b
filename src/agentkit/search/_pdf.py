"""A PDF as sections. It has only printed lines, so its structure is told from how they look."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from agentkit.search._passages import Headings, Section, fenced
from agentkit.search._pdf_lines import Line
from agentkit.search._plain import BULLET, item_marker

Paragraph = list[Line]

_FEWEST_REPEATS = 3
_PAGE_NUMBER = re.compile(r"(?i)\W*(?:page )?(?:\d+|[ivx]+)(?: ?(?:of|/) ?\d+)?\W*")
_DOT_LEADER = re.compile(r"(?:\. ?){4}\s*(?:\d+|[ivx]+)$")
_INDEX_ENTRY = re.compile(r"\D, \d{1,3}(?:, \d{1,3})*$")
_SENTENCE_END = re.compile(r"[.!?:。\uff01\uff1f][\"'”\u2019)\]]*$")
_LARGER, _SMALLER = 1.12, 0.88
_LONGEST_HEADING = 200


def sections(pages: list[list[Line]]) -> Iterator[Section]:
    """A paragraph that runs over a page's end belongs to the page where it starts."""
    sizes: Counter[float] = Counter()
    for line in (line for page in pages for line in page):
        sizes[line.size] += len(line.text)
    body_size = max(sizes, key=sizes.__getitem__, default=0)
    pages = [
        [] if _is_contents(page) else page for page in _without_running_heads(pages, body_size)
    ]
    paragraphs, notes = _paragraphs(pages, body_size)
    cover = [lines for number, lines in paragraphs if number == 1]
    if (
        len(pages) > 1
        and len(cover) > 1
        and all(_is_heading(p, _text(p), body_size) for p in cover)
    ):
        # The author and the date would head every chapter that is set smaller than they are.
        paragraphs[: len(cover)] = [(1, max(cover, key=lambda lines: lines[0].size))]

    headings = Headings()
    blocks: list[str] = []
    indents: list[float] = []
    term_x: float | None = None
    page = 0
    for at, (number, lines) in enumerate(paragraphs):
        first, text = lines[0], _text(lines)
        below = paragraphs[at + 1][1][0] if at + 1 < len(paragraphs) else None
        is_heading = below is not None and _is_heading(lines, text, body_size)
        leaves_term = term_x is not None and first.x < term_x + first.size / 2
        if is_heading or leaves_term or number != page:
            yield headings.section(blocks, page)
            blocks, page = [], number
        if leaves_term:
            headings.enter(0, "")
            term_x = None
        if is_heading and below:
            is_large = first.size > body_size * _LARGER
            headings.enter(_level(text, first.size) if is_large else 0, text.rstrip(":"))
            term_x = first.x if not is_large and below.x > first.x + first.size else None
        elif all(line.is_code for line in lines) and not _is_typewritten(text):
            blocks.append(_code(lines))
        elif bullet := BULLET.match(text):
            indents = [*(x for x in indents if x < first.x - first.size / 2), first.x]
            blocks.append(item_marker(bullet, len(indents) - 1) + text[bullet.end() :])
        else:
            blocks.append(text)
            indents = []
    yield headings.section(blocks, page)
    for number, lines in notes:
        yield Section((), [re.sub(r"^\d{1,3} (?=[A-Z])", "", _text(lines))], page=number)


def _without_running_heads(pages: list[list[Line]], body_size: float) -> Iterator[list[Line]]:
    """Drop the lines at a page's top and bottom that repeat, or that count the pages."""
    marks = [{line: _marks(line, at) for line in _edges(page)} for at, page in enumerate(pages)]
    repeats = Counter(mark for page in marks for mark in set().union(*page.values()))
    enough = max(min(_FEWEST_REPEATS, len(pages)), 2)
    for page, edges in zip(pages, marks, strict=True):
        running = [
            line
            for line, found in edges.items()
            if _PAGE_NUMBER.fullmatch(line.text)
            or (line.size < body_size * _LARGER and any(repeats[mark] >= enough for mark in found))
        ]
        yield [line for line in page if line not in running]


def _edges(page: list[Line]) -> list[Line]:
    """The one or two highest lines, and lowest, where a gap sets them apart from the rest."""
    edges: list[Line] = []
    ordered = sorted(page, key=lambda line: line.y)
    for outer in (ordered[:3], ordered[:-4:-1]):
        gaps = (abs(a.y - b.y) > a.size * 1.7 for a, b in pairwise(outer))
        edges += outer[: next((count for count, gap in enumerate(gaps, 1) if gap), 0)]
    return edges


def _marks(line: Line, page: int) -> set[tuple[int, object]]:
    """What a running head shares with those of other pages, besides its height."""
    numbers = re.findall(r"^\d{1,5}(?= )|(?<= )\d{1,5}$", line.text)
    offsets = [int(number) - page for number in numbers]
    wording = re.sub(r"(?i)(?<=page )\d+", "", line.text)
    return {(round(line.y), mark) for mark in (wording, *offsets)}


def _is_contents(page: list[Line]) -> bool:
    leaders = sum(bool(_DOT_LEADER.search(line.text)) for line in page)
    entries = sum(bool(_INDEX_ENTRY.search(line.text)) for line in page)
    has_prose = any(line.text.endswith(".") and len(line.text.split()) > 5 for line in page)
    return not has_prose and (leaders > len(page) / 3 or entries > max(len(page) / 2, 10))


def _paragraphs(
    pages: list[list[Line]], body_size: float
) -> tuple[list[tuple[int, Paragraph]], list[tuple[int, Paragraph]]]:
    """The paragraphs with their page numbers, and apart from them the footnotes."""
    steps = Counter(
        round((above.y - line.y) / line.size, 1)
        for page in pages
        for above, line in pairwise(page)
        if line.size == above.size == body_size > 0 and not _SENTENCE_END.search(above.text)
    )
    spacing = max((step for step in steps if 1 <= step <= 2.5), key=steps.__getitem__, default=1.2)
    paragraphs: list[tuple[int, Paragraph]] = []
    notes: list[tuple[int, Paragraph]] = []
    for number, page in enumerate(pages, 1):
        page = [line for line in page if line.text and not _DOT_LEADER.search(line.text)]
        large = [at for at, line in enumerate(page, 1) if line.size >= body_size * _SMALLER]
        end = max(large, default=len(page))
        for lines, found in ((page[:end], paragraphs), (page[end:], notes)):
            width = max((len(line.text) for line in lines), default=0)
            for at, line in enumerate(lines):
                if found and _continues(found[-1][1], line, spacing, width, is_first=not at):
                    found[-1][1].append(line)
                else:
                    found.append((number, [line]))
    return paragraphs, notes


def _continues(lines: Paragraph, line: Line, spacing: float, width: int, *, is_first: bool) -> bool:
    above = lines[-1]
    if not _SMALLER < (line.size or 1) / (above.size or 1) < _LARGER:
        return False
    has_ended = _SENTENCE_END.search(above.text) is not None
    is_full = len(above.text) > width * 0.6 or above.text.endswith("-")
    is_code = lines[0].is_code and above.is_code
    step = above.y - line.y
    if is_first or step < 0:  # a new page or column
        is_alike = line.is_bold == above.is_bold and line.is_code == is_code
        runs_on = not has_ended and (is_full or line.text[0].islower())
        return is_alike and runs_on and not BULLET.match(line.text)
    if is_code and line.is_code:
        return step < line.size * spacing * 2.2
    if step > line.size * spacing * 1.2 or BULLET.match(line.text):
        return False
    if lines[0].is_bold and above.is_bold:
        return line.is_bold or line.text[0].islower()
    is_indented = has_ended and line.x > above.x + line.size and len(lines) > 1
    return not is_indented and (is_full or (line.text[0].islower() and line.is_code == is_code))


def _is_heading(lines: Paragraph, text: str, body_size: float) -> bool:
    # A bold "Total: 40" is a statement.
    is_label = all(line.is_bold for line in lines) and ": " not in text
    stands_out = lines[0].size > body_size * _LARGER or is_label
    is_sentence = text.endswith((".", ",", ";")) or text[0] in "•-"
    return stands_out and not is_sentence and len(text) <= _LONGEST_HEADING


def _level(heading: str, size: float) -> float:
    """A larger heading is further out, and in one size "7" is further out than "7.2"."""
    numbering = re.match(r"(?:\d+(?:\.\d+)*)?", heading)
    return -size + (numbering[0].count(".") if numbering else 0) / 100


def _is_typewritten(text: str) -> bool:
    """Whether text in a monospaced font is sentences all the same."""
    return text[0].isupper() and text.endswith(".") and text.count(" ") > 3


def _text(lines: Paragraph) -> str:
    text = "\n".join(line.text for line in lines)
    text = re.sub(r"(?<=\w)-\n(?=(.))", lambda m: "" if m[1].islower() else "-", text)
    return re.sub(r"(?<=\w/)\n", "", text).replace("\n", " ")


def _code(lines: Paragraph) -> str:
    margin = min(line.x for line in lines)
    # A monospaced letter is about 0.6 of its size wide.
    indents = (min(round((line.x - margin) / (line.size * 0.6 or 1)), 80) for line in lines)
    return fenced("\n".join(" " * n + line.text for n, line in zip(indents, lines, strict=True)))
