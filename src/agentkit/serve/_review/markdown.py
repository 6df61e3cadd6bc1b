"""A model's Markdown as HTML that runs nothing and loads nothing."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from html import escape, unescape
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from agentkit._common.text import printable

_LONGEST = 100_000
_STRUCTURE = re.compile(r"^(#{1,6} |```|\|.*\|$|[-*] .*\n[-*] )", re.MULTILINE)
_CITATION = re.compile(r"\[(\d{1,4})\]")
_TIMES = re.compile(r"(?<=\d)\*(?=\d)")
_WORD = re.compile(r"[^\W_]+")
_LOWEST_HEADING = 6
_HEADINGS_ABOVE = 3


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """A relative link would lead into this server, with the reviewer's cookies."""
        return url.lower().startswith(("https://", "http://", "mailto:"))


class _Renderer(RendererHTML):
    def link_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        href = escape(str(tokens[idx].attrs["href"]))
        return f'<a href="{href}" title="{href}" target="_blank" rel="noopener noreferrer">'

    def citation(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        token = tokens[idx]
        number = token.content
        if (reference := env["references"].get(number)) is token:
            return f'<span data-reference="{number}" tabindex="-1">[{number}]</span>'
        if reference:
            about = f'data-cites="{number}" aria-label="Reference {number}"'
            return f'<button type="button" class="citation" {about}>[{number}]</button>'
        return f"[{number}]"


def _citation(state: StateInline, silent: bool) -> bool:
    """The last line that begins with `[1]` is what the others cite."""
    found = not (silent or state.linkLevel) and _CITATION.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    token = state.push("citation", "", 0)
    token.content = found[1]
    if state.pos == 0 or state.src[state.pos - 1] == "\n":
        state.env["references"][found[1]] = token
    state.pos = found.end()
    return True


def _times_sign(state: StateInline, silent: bool) -> bool:
    """`2*3*4` would read as 234."""
    if not _TIMES.match(state.src, state.pos):
        return False
    state.pending += "" if silent else "*"
    state.pos += 1
    return True


_PARSER = _Markdown("js-default", {"html": False, "breaks": True}, renderer_cls=_Renderer)
# A link's definition would be hidden from the reviewer, and go on with the text all the same.
_PARSER.disable(["image", "reference"]).inline.ruler.after("link", "citation", _citation)
_PARSER.inline.ruler.before("emphasis", "times_sign", _times_sign)


def is_document(text: str) -> bool:
    return len(text) <= _LONGEST and "\n" in text and bool(_STRUCTURE.search(text))


@lru_cache(maxsize=16)  # An open page asks again every few seconds.
def as_html(text: str) -> str | None:
    """None if Markdown would drop any of its words, as it does a table's surplus cells."""
    env: dict[str, Any] = {"references": {}}
    tokens, level = _PARSER.parse(printable(text), env), _HEADINGS_ABOVE
    for token in tokens:
        token.attrs.pop("style", None)  # The page's policy forbids it.
        if token.type == "list_item_open" and token.info:
            token.attrs["value"] = token.info  # A browser would count by itself.
        if token.type == "heading_open":
            level = min(int(token.tag[1]) + _HEADINGS_ABOVE, level + 1, _LOWEST_HEADING)
        if token.type.startswith("heading_"):
            token.tag = f"h{level}"
    rendered = str(_PARSER.renderer.render(tokens, _PARSER.options, env))
    given, kept = (Counter(_WORD.findall(unquote(unescape(each)))) for each in (text, rendered))
    return None if given - kept else rendered
