"""Markdown as sections of plain paragraphs."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from agentkit.search._passages import code, prose

_FRONT_MATTER = re.compile(
    r"\A\s*---[ \t]*\n(?=[\w-]+ ?:)(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.S
)
_TITLE_FIELD = re.compile(r"^title ?:[ \t\"']*(.*[^\s\"'])", re.I | re.M)
# MkDocs indents the prose of admonitions and tabs, which CommonMark would take for code.
_ADMONITION = re.compile(r"^(?:!!!|\?\?\?\+?|===) .*\n((?:(?: {4}.*)?\n)+)", re.M)


def sections(markdown: str, *, links: bool = False) -> Iterator[tuple[list[str], list[str]]]:
    """Each section's headings, outermost first, and its paragraphs, table rows and code blocks.

    With `links`, a link in a paragraph keeps its address.
    """
    headings: dict[int, str] = {}
    if front_matter := _FRONT_MATTER.match(markdown):
        markdown = markdown[front_matter.end() :]
        if title := _TITLE_FIELD.search(front_matter[1]):
            headings[0] = title[1]
    markdown = _ADMONITION.sub(lambda m: "\n" + re.sub(r"(?m)^ {4}", "", m[1]), markdown + "\n")
    parsed = MarkdownIt().enable("table").parse(markdown)

    blocks: list[str] = []
    columns: list[str] = []
    cells: list[str] = []
    for opener, token in pairwise([Token("start", "", 0), *parsed]):
        if opener.type == "heading_open":
            yield _path(headings), blocks
            level, blocks = int(opener.tag[1]), []
            headings = {depth: text for depth, text in headings.items() if depth < level}
            headings[level] = _plain(token).replace("`", "")
        elif token.type == "table_open":
            columns = []
        elif opener.type == "th_open":
            columns.append(_plain(token))
        elif opener.type == "td_open":
            cells.append(_plain(token))
        elif token.type == "tr_close":
            blocks += prose(_row(columns, cells))
            cells = []
        elif token.type == "inline":
            blocks += prose(_plain(token, links))
        elif token.type in ("fence", "code_block"):
            blocks += code(token.content)
        elif token.type == "html_block":
            blocks += prose(_VisibleText.of(token.content))
    yield _path(headings), blocks


def _path(headings: dict[int, str]) -> list[str]:
    return list(dict.fromkeys(filter(None, headings.values())))


def _row(columns: list[str], cells: list[str]) -> str:
    """A row names its columns, so that it can be understood without its table."""
    filled = [(name, cell) for name, cell in zip(columns, cells, strict=False) if cell]
    return " | ".join(f"{name}: {cell}" if name else cell for name, cell in filled)


def _plain(inline: Token, links: bool = False) -> str:
    parts, address = [], ""
    for child in inline.children or ():
        if child.type == "link_open":
            address = f" ({child.attrs['href']})" if links and child.markup != "autolink" else ""
        elif child.type == "link_close":
            parts.append(address)
        elif child.type == "text":
            parts.append(child.content)
        elif child.type == "code_inline":
            parts.append(f"`{child.content}`")
        elif child.type.endswith("break") or child.content.lower().startswith("<br"):
            parts.append(" ")
    return " ".join("".join(parts).split())


class _VisibleText(HTMLParser):
    _text = ""
    _hidden = False

    @classmethod
    def of(cls, html: str) -> str:
        parser = cls()
        parser.feed(html)
        parser.close()
        return parser._text

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._hidden = tag in ("script", "style")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self._text += f" {data}"
