"""An HTML table as rows that name their columns, so that each can be understood alone."""

import re
from collections.abc import Iterator
from itertools import count

from selectolax.lexbor import LexborNode as Node

from agentkit.search._html_text import children, is_bold, line_of, only_links
from agentkit.search.text import clip

_LONGEST_REPEATED = 200  # of a column's name, or of a cell in the later rows that it spans


def is_layout(table: Node) -> bool:
    """Whether a table only arranges other things on the page."""
    if table.attrs.sget("role") == "presentation":
        return True
    has_header = any(children(row, "th") for row in _rows_of(table)[:1])
    return not has_header and bool(table.css_first("h1, h2, h3, h4, pre, ul, ol, td table"))


def rows(table: Node) -> Iterator[str]:
    found = _rows_of(table)
    columns: dict[int, str] = {}
    in_header = True
    for number, (row, cells) in enumerate(zip(found, _grid(found), strict=True)):
        in_header = in_header and number < len(found) - 1 and _is_header(row, is_first=not number)
        if in_header:
            for place, (text, width) in cells.items():
                for at in range(place, place + width):
                    name = " ".join(dict.fromkeys([columns.get(at, ""), text])).strip()
                    columns[at] = clip(name, _LONGEST_REPEATED)
        elif columns or not only_links([row]):
            named = ((columns.get(place), text) for place, (text, _) in sorted(cells.items()))
            yield " | ".join(f"{name}: {text}" if name else text for name, text in named if text)


def _rows_of(table: Node) -> list[Node]:
    groups = children(table, "thead", "tbody", "tfoot")
    return [row for group in groups for row in children(group, "tr")]


def _is_header(row: Node, *, is_first: bool) -> bool:
    if row.parent and row.parent.tag == "thead":
        return True
    filled = [cell for cell in children(row, "td", "th") if cell.text().strip()]
    return all(cell.tag == "th" or (is_first and is_bold(cell)) for cell in filled)


def _grid(found: list[Node]) -> Iterator[dict[int, tuple[str, int]]]:
    """The text and width of each row's cells by their first column, with those from above."""
    spanning: list[tuple[int, int, str, int]] = []
    for number, row in enumerate(found):
        spanning = [span for span in spanning if span[0] > number]
        cells = {place: (text, width) for _, place, text, width in spanning}
        taken = {place + at for place, (_, width) in cells.items() for at in range(width)}
        place = 0
        for cell in children(row, "td", "th"):
            place = next(at for at in count(place) if at not in taken)
            text, width = cells[place] = line_of([cell]), _span(cell, "colspan")
            end = number + _span(cell, "rowspan")
            spanning.append((end, place, clip(text, _LONGEST_REPEATED), width))
            place += width
        yield cells


def _span(cell: Node, attribute: str) -> int:
    span = cell.attrs.sget(attribute)
    return int(span) if re.fullmatch(r"[1-9]\d?", span) else 1
