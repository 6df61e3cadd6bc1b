"""Markdown as lines of plain text, each with the way in which it stands out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from textwrap import dedent
from typing import Any

from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser
from selectolax.lexbor import LexborNode as Node

from agentkit.search._html_tables import rows
from agentkit.search._html_text import BLOCKS, children, code_of, line_of
from agentkit.search._passages import fenced

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(?=[\w-]+ ?:).*?\n(?:---|\.\.\.)[ \t]*\n", re.S)
# MkDocs folds an answer under `??? question "..."`, and indents it.
_ADMONITION = re.compile(r'^(?:!!!|\?\?\?\+?) [^"\n]*(?:"(.*)")? *\n((?:(?: {4}.*)?\n)+)', re.M)
_COLON_FENCE = re.compile(r"^ *:{3,}.*$", re.M)
_SUMMARY = re.compile(r"<summary\b[^>]*>(.*?)</summary>(.*?)(?=</?details\b|\Z)", re.S)
_INLINE_TAG = re.compile(
    r"<!--|</?(?:a|b|br|code|del|details|em|h\d|i|img|kbd|mark|small|span|strong|su[bp]|summary|u)\b",
    re.I,
)
_STARTS_A_LINE = re.compile(r"(?:Q|A|Question|Answer|Step)? ?\d*[:.)] |[•▪◦●] ?")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_WRAPPED_FROM = 60


@dataclass(frozen=True)
class Line:
    """One line, or a table or a block of code.

    Attributes:
        text: Its words.
        gap: What parts it from the line before.
        marker: Its indentation, and its number or bullet.
        heading: From 1 to 6 for a heading.
        bold: The bold or italic words that it starts with.
        folded: What it hides, if it is the summary of `<details>` or a defined term.
    """

    text: str
    gap: str = "\n\n"
    marker: str = ""
    heading: int = 0
    bold: str = ""
    folded: "list[Line] | None" = None


def lines_of(text: str) -> list[Line]:
    parser = MarkdownIt().enable("table").disable("code")  # Indented text is an answer, not code.
    parser.add_render_rule("softbreak", lambda *_: "<br class=soft>")
    parser.add_render_rule("html_inline", _inline_html)
    text = _COLON_FENCE.sub("", _FRONT_MATTER.sub("", f"{text}\n"))
    text = _ADMONITION.sub(_as_details, text)

    def summary(written: str) -> str:
        return str(parser.renderInline(re.sub(r"^#{1,6} ", "", written.strip())))

    # CommonMark takes what touches these tags for HTML, but people write Markdown there.
    text = _SUMMARY.sub(
        lambda m: f"\n<summary>{summary(m[1])}</summary>\n\n{dedent(m[2])}",
        text,
    )
    text = text.replace("</details>", "\n\n</details>\n\n")
    body = LexborHTMLParser(f"<body>{parser.render(text)}").body
    return list(_flow(body)) if body else []


def _as_details(admonition: re.Match[str]) -> str:
    title, body = admonition[1], dedent(admonition[2])
    return f"<details><summary>{title}</summary>\n{body}</details>\n" if title else f"\n{body}"


def _inline_html(_: Any, tokens: Any, at: int, *__: Any) -> str:
    """Prose such as `<order number>` is text, not a tag."""
    tag: str = tokens[at].content
    return tag if _INLINE_TAG.match(tag) else escape(tag)


def _flow(parent: Node) -> Iterator[Line]:
    run: list[Node] = []
    for node in parent.iter(include_text=True):
        if node.tag in BLOCKS:
            yield from _paragraph(run)
            yield from _block(node)
            run = []
        elif node.tag not in ("script", "style"):
            run.append(node)
    yield from _paragraph(run)


def _block(node: Node) -> Iterator[Line]:
    tag = node.tag
    if tag in _HEADINGS:
        yield Line(re.sub(r" \{ ?#[\w.-]+ ?\}$", "", line_of([node])), heading=int(tag[1]))
    elif tag == "pre":
        yield Line(fenced(code_of(node)))
    elif tag in ("ul", "ol"):
        yield from _list(node)
    elif tag == "table":
        yield from _table(node)
    elif tag == "details" and (summary := children(node, "summary")):
        yield Line(line_of(summary), folded=list(_flow(node)))
    elif tag == "dt":
        yield Line(line_of([node]), heading=len(_HEADINGS))
    elif tag != "summary":
        yield from _flow(node)


def _list(items: Node) -> Iterator[Line]:
    start = items.attrs.sget("start")
    first = int(start) if re.fullmatch(r"\d{1,9}", start) else 1
    is_nested = items.parent is not None and items.parent.tag == "li"
    gap = "\n" if is_nested else "\n\n"
    for number, item in enumerate(children(items, "li"), first):
        marker = f"{number}. " if items.tag == "ol" else "- "
        for line in _flow(item):
            yield replace(line, gap=gap, marker=marker + line.marker)
            gap, marker = "\n", " " * len(marker)


def _table(table: Node) -> Iterator[Line]:
    cells = [children(row, "th", "td") for row in table.css("tr")]
    header = [line_of([cell]).casefold().rstrip("s") for cell in cells[0]] if cells else []
    if not {"question", "answer"} <= {*header}:
        yield Line("\n".join(rows(table)))
        return
    for row in cells[1:]:
        if named := dict(zip(header, row, strict=False)):
            asked = line_of([named["question"]]) if "question" in named else ""
            yield Line(f"Q: {asked}", folded=[*_flow(named["answer"])] if "answer" in named else [])


def _paragraph(run: list[Node]) -> Iterator[Line]:
    """A paragraph's lines. Those that were only wrapped by an editor are joined again."""
    lines: list[Line] = []
    nodes: list[Node] = []
    is_soft = False
    for node in [*run, None]:
        if node is not None and node.tag != "br":
            nodes.append(node)
            continue
        if line := _line(nodes, gap="\n" if lines else "\n\n"):
            if lines and is_soft and _is_wrapped(lines[-1], line):
                lines[-1] = replace(lines[-1], text=f"{lines[-1].text} {line.text}")
            else:
                lines.append(line)
        nodes, is_soft = [], node is not None and node.attrs.sget("class") == "soft"
    yield from lines


def _line(nodes: list[Node], gap: str) -> Line | None:
    filled = [node for node in nodes if line_of([node])]
    links = [link for node in nodes if node.is_element_node for link in node.css("a[href^='#']")]
    # A table of contents and "Back to top" lead nowhere in a chat.
    if not any(map(str.isalnum, line_of(nodes).replace(line_of(links), ""))):
        return None
    for link in links:
        del link.attrs["href"]
    is_bold = filled[0].tag in ("b", "strong", "i", "em")
    return Line(line_of(nodes, addresses=True), gap, bold=line_of(filled[:1]) if is_bold else "")


def _is_wrapped(above: Line, line: Line) -> bool:
    if above.bold == above.text or above.text.endswith("?") or _STARTS_A_LINE.match(line.text):
        return False
    is_cut_short = len(above.text) >= _WRAPPED_FROM and not above.text.endswith((".", "!", ":"))
    return is_cut_short or line.text[0].islower()
