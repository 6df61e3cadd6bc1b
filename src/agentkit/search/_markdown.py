"""Markdown as sections."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from agentkit.search._html import Outline
from agentkit.search._passages import Section

_FRONT_MATTER = re.compile(
    r"\A\s*---[ \t]*\n(?=[\w-]+ ?:)(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.S
)
_TITLE_FIELD = re.compile(r"^title ?:[ \t\"']*(.*[^\s\"'])", re.I | re.M)
# MkDocs indents the prose of admonitions and tabs, which CommonMark would take for code.
_ADMONITION = re.compile(r"^(?:!!!|\?\?\?\+?|===) .*\n((?:(?: {4}.*)?\n)+)", re.M)
_COLON_FENCE = re.compile(r" *:{3,}")
_OWN_ANCHOR = re.compile(r" \{ ?#([\w.-]+) ?\}$")


def sections(windows: Iterable[str], *, indented_code: bool = True) -> Iterator[Section]:
    """The sections of a document that comes in parts, since parsing takes 100 times its size."""
    parser = MarkdownIt().enable("table").disable([] if indented_code else ["code"])
    parser.block.ruler.before("fence", "colons", _skip_colon_fence, {"alt": ["paragraph", "list"]})
    outline = Outline()
    reopening = ""
    for number, window in enumerate(windows):
        if not number and (front_matter := _FRONT_MATTER.match(window)):
            window = window[front_matter.end() :]
            if title := _TITLE_FIELD.search(front_matter[1]):
                outline.headings.enter(0, title[1])
        text = reopening + window.removesuffix("\n") + "\n"
        text = _ADMONITION.sub(lambda m: "\n" + re.sub(r"(?m)^ {4}", "", m[1]), text)
        tokens = parser.parse(text)
        reopening = _left_open(tokens, text)
        _tidy(tokens)
        yield from outline.parse(parser.renderer.render(tokens, parser.options, {}))


def _skip_colon_fence(state: Any, line: int, end: int, silent: bool) -> bool:
    """Pass over `:::note` and `:::`, between which Docusaurus and MyST put an admonition."""
    if not _COLON_FENCE.match(state.src, state.bMarks[line], state.eMarks[line]):
        return False
    if not silent:
        state.line = line + 1
    return True


def _left_open(tokens: list[Token], text: str) -> str:
    """The first lines of a code block or a table that may go on in the next window."""
    last = next((token for token in reversed(tokens) if not token.level and token.map), None)
    if last is None or last.map is None:
        return ""
    start, end = last.map
    lines = text.split("\n")
    if last.type == "fence" and last.content.count("\n") == end - start - 1:
        return f"{last.markup}\n"
    if last.type == "table_open" and end == len(lines) - 1:
        return f"{lines[start]}\n{lines[start + 1]}\n"
    return ""


def _tidy(tokens: list[Token]) -> None:
    for opener, token in pairwise(tokens):
        if not token.children:
            continue
        # Prose that mentions <title> or <script> would hide all that follows.
        token.children = [
            child
            for child in token.children
            if child.type != "html_inline" or child.content.lower().startswith("<br")
        ]
        for last in token.children[-1:] if opener.type == "heading_open" else ():
            if anchor := _OWN_ANCHOR.search(last.content):
                opener.attrSet("id", anchor[1])
                last.content = last.content[: anchor.start()]
