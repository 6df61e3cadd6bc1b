"""The words of HTML elements."""

import re
from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborNode as Node

from agentkit.search.text import cleaned, one_line

BLOCKS = frozenset(
    re.findall(
        r"\w+",
        """address article aside blockquote caption center dd details div dl dt fieldset figcaption
        figure footer form h1 h2 h3 h4 h5 h6 header hr li main nav ol p pre section summary table
        tbody td tfoot th thead tr ul""",
    )
)
_CODE = ("code", "tt", "kbd", "samp", "pre")
_OTHER_SITE = re.compile(r"(?:\w+:|//)")
_LINKED_SHARE = 0.9


def children(parent: Node, *tags: str) -> list[Node]:
    return [node for node in parent.iter() if node.tag in tags]


def line_of(nodes: Iterable[Node], *, addresses: bool = False) -> str:
    """The text of nodes on one line, with code in backticks."""
    return one_line("".join(_words(nodes, addresses)))


def _words(nodes: Iterable[Node], addresses: bool) -> Iterator[str]:
    for node in nodes:
        tag = node.tag
        if node.is_text_node:
            yield node.text_content or ""
        elif tag in _CODE:
            code = code_of(node).strip()
            yield f"`{code}`" if code else " "
        elif node.is_element_node:
            gap = " " if tag in BLOCKS or tag == "br" else ""
            # Without the mark, 2 to the power of 8 would read as 28.
            yield "^" if tag == "sup" and re.fullmatch(r"[-\u2212]?\d+", node.text()) else gap
            yield from _words(node.iter(include_text=True), addresses)
            yield gap
            if addresses and tag == "a" and (address := node.attrs.sget("href")):
                yield "" if address.removeprefix("mailto:") == node.text() else f" ({address})"


def code_of(code: Node) -> str:
    for line_break in code.css("br"):
        line_break.replace_with("\n")
    return cleaned(code.text())


def is_bold(node: Node) -> bool:
    bold = node.css_first("b, strong")
    return bold is not None and bold.text().strip() == node.text().strip()


def only_links(nodes: list[Node]) -> bool:
    """Whether nodes are little but links within their site, as a menu or a table of contents is."""
    links = [link for node in nodes if node.is_element_node for link in node.css("a[href]")]
    inner = [link for link in links if not _OTHER_SITE.match(link.attrs.sget("href"))]
    return bool(inner) and _letters(inner) >= _letters(nodes) * _LINKED_SHARE


def _letters(nodes: list[Node]) -> int:
    return sum(map(str.isalnum, "".join(node.text() for node in nodes)))
