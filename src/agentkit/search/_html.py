"""HTML as sections. Markdown, reStructuredText and DOCX are turned into HTML and come here too."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby

from selectolax.lexbor import LexborHTMLParser
from selectolax.lexbor import LexborNode as Node

from agentkit.search._html_tables import is_layout, rows
from agentkit.search._html_text import BLOCKS, children, code_of, is_bold, line_of, only_links
from agentkit.search._passages import ITEM, Headings, Section, fenced
from agentkit.search.text import one_line

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BOLD_LEVEL = len(_HEADINGS) + 1
_BOLD_HEADING = re.compile(r"[^:]{0,80}[^.,;:!]")
_LINE_END = re.compile(r"(?<![.,;:!?])\n(?![a-z])")
_ANY_BLOCK = ", ".join(sorted(BLOCKS))
_UNSEEN = """script, style, template, noscript, svg, iframe, select, textarea, button,
    [hidden]:not([role=tabpanel], [role=region], [hidden=until-found], button + *),
    .headerlink, .hash-link, .viewcode-link, .linenos, .sr-only, .admonition-title, .topic-title,
    .sidebar-title, .footnote-reference, .footnote > .label, dt.label, a[href^='#footnote-']"""
_NAVIGATION = """nav, footer, dialog, [role=navigation], [role=banner], [role=contentinfo],
    [role=search], [role=tablist], [role=dialog], .toctree-wrapper, .toc, #toc, .breadcrumb,
    .breadcrumbs, .navbar, .navheader, .navfooter, .pagination, .mw-editsection"""
_AROUND_THE_CONTENT = """header:not(article *, section *), #header, #footer, .footer, #sidebar,
    aside:not(article *, .footnote, .footnote-list), .sidebar, #nav, .nav, .navigation,
    :is(#menu, .menu):not(:has(p))"""


def sections(page: str) -> list[Section]:
    """The content of a web page, without what surrounds it."""
    tree = LexborHTMLParser(page)
    main = tree.css_first("main:not([hidden]), [role=main]")
    if not (content := main or tree.body):
        return []
    unwanted = _NAVIGATION if main else f"{_NAVIGATION}, {_AROUND_THE_CONTENT}"
    has_one_title = len(content.css("h1")) == 1
    for node in reversed(content.css(unwanted)):
        # A page's wrapper may be named after its sidebar, and its header may hold its only title.
        holds_content = node.css_first("h1") and (node.tag != "header" or has_one_title)
        if node.mem_id != content.mem_id and not holds_content:
            node.decompose()
    outline = Outline(has_anchors=True)
    if not content.css_first("h1") and (title := tree.css_first("head > title")):
        outline.headings.enter(0, _title(title))
    return outline.read(content)


def slug(heading: str) -> str:
    return "-".join(re.sub(r"[^\w -]", "", heading.lower()).split())


class Outline:
    """Reads one document, which may come in several parts.

    Args:
        has_anchors: The document names its own anchors. Otherwise a heading's words make one.
    """

    def __init__(self, *, has_anchors: bool = False) -> None:
        self.headings = Headings()
        self._has_anchors = has_anchors
        self._floor = 0  # the level of the innermost term, which no heading inside it may end
        self._sections: list[Section] = []
        self._blocks: list[str] = []

    def parse(self, html: str) -> list[Section]:
        body = LexborHTMLParser(f"<body>{html}").body
        return self.read(body) if body else []

    def read(self, content: Node) -> list[Section]:
        for node in reversed(content.css(_UNSEEN)):
            if not _opens_an_accordion(node):
                node.decompose()
        self._flow(content)
        self._end_section()
        found, self._sections = self._sections, []
        return found

    def _end_section(self) -> None:
        self._sections.append(self.headings.section(self._blocks))
        self._blocks = []

    def _flow(self, parent: Node) -> None:
        for part in _parts(parent):
            if isinstance(part, Node):
                self._block(part)
            elif parent.tag == "li" or not only_links(part):
                self._blocks.append(_paragraph(part))

    def _block(self, node: Node) -> None:
        tag = node.tag
        if tag in _HEADINGS:
            self._heading(int(tag[1]), node)
        elif tag == "pre":
            self._blocks.append(fenced(code_of(node)))
        elif tag in ("ul", "ol") and not node.css_first(", ".join(_HEADINGS)):
            is_announced = next(filter(None, reversed(self._blocks)), "").endswith(":")
            if is_announced or not only_links([node]):
                self._list(node, depth=0)
        elif tag == "table" and not is_layout(node):
            with self._under(children(node, "caption")):
                self._blocks += rows(node)
        elif tag == "dl":
            self._definitions(node)
        elif tag == "details":
            with self._under(children(node, "summary")):
                self._flow(node)
        elif tag == "p" and _is_heading(node):
            self._heading(_BOLD_LEVEL, node)
        elif tag != "summary":
            self._flow(node)

    def _heading(self, level: int, node: Node) -> None:
        self._end_section()
        text = _title(node)
        if self._has_anchors:
            anchor = _anchor(node) or _section_anchor(node)
        else:
            anchor = node.id or slug(text)
        self.headings.enter(self._floor + level, text, anchor)

    @contextmanager
    def _under(self, terms: list[Node]) -> Iterator[None]:
        """Let terms, a caption or a summary head what they describe, and nothing after it."""
        if not terms:
            yield
            return
        self._end_section()
        outer = self.headings.open, self._floor
        self._floor += _BOLD_LEVEL + 1
        text = ", ".join(_title(term).rstrip(":") for term in terms)
        self.headings.enter(self._floor, text, next(filter(None, map(_anchor, terms)), ""))
        yield
        self._end_section()
        self.headings.open, self._floor = outer

    def _definitions(self, definitions: Node) -> None:
        terms: list[Node] = []
        is_described = False
        for node in definitions.iter():
            if node.tag == "dt":
                terms, is_described = [node] if is_described else [*terms, node], False
            elif node.tag == "dd":
                with self._under(terms):
                    self._flow(node)
                is_described = True
            elif node.css_first("dt"):
                self._definitions(node)
            else:
                self._block(node)

    def _list(self, items: Node, depth: int) -> None:
        start = items.attrs.sget("start")
        number = int(start) if re.fullmatch(r"\d{1,9}", start) else 1
        for item in items.iter():
            if item.tag in ("ul", "ol"):
                self._list(item, depth + 1)
            elif item.is_element_node:
                self._item(item, f"{number}. " if items.tag == "ol" else "- ", depth)
                number += 1

    def _item(self, item: Node, marker: str, depth: int) -> None:
        """An item is one line. Code and tables cannot be, so they interrupt the list."""
        marker, words = "  " * depth + marker, ""
        for part in _item_parts(item):
            if not isinstance(part, Node):
                words = one_line(f"{words} {line_of(part)}")
                continue
            if words:
                self._blocks.append(marker + words)
                marker, words = "", ""
            if part.tag in ("ul", "ol"):
                self._list(part, depth + 1)
            else:
                self._block(part)
        if words:
            self._blocks.append(marker + words)


def _parts(parent: Node) -> Iterator[Node | list[Node]]:
    """Each block in a node, and each run of text and inline elements between them."""
    run: list[Node] = []
    has_blocks = parent.tag != "p"
    for node in parent.iter(include_text=True):
        if node.tag in BLOCKS or (has_blocks and node.first_child and node.css_first(_ANY_BLOCK)):
            yield from (run, node)
            run = []
        else:
            run.append(node)
    yield run


def _opens_an_accordion(node: Node) -> bool:
    is_in_heading = node.parent is not None and node.parent.tag in (*_HEADINGS, "dt")
    return node.tag == "button" and (is_in_heading or node.text().rstrip().endswith("?"))


def _paragraph(run: list[Node]) -> str:
    """Lines of figures, as in opening hours, become a row. A typed bullet counts."""
    lines = groupby(run, lambda node: node.tag == "br")
    text = "\n".join(filter(None, (line_of(line) for is_break, line in lines if not is_break)))
    text = re.sub(r"(?m)^[•▪◦●\uf0b7] ?", "- ", text)
    is_row = re.search(r"\d", text) and not text.endswith((".", "!", "?", ":"))
    if ITEM.match(text):
        return text
    return (_LINE_END.sub(" | ", text) if is_row else text).replace("\n", " ")


def _item_parts(item: Node) -> Iterator[Node | list[Node]]:
    for part in _parts(item):
        if isinstance(part, Node) and part.tag not in ("ul", "ol", "pre", "table"):
            yield from _item_parts(part)
        else:
            yield part


def _is_heading(paragraph: Node) -> bool:
    """Whether a paragraph is a heading by its class, or by being a few bold words above text."""
    if "rubric" in paragraph.attrs.sget("class").split():
        return True
    if not (is_bold(paragraph) and _BOLD_HEADING.fullmatch(line_of([paragraph]))):
        return False
    below = paragraph.next
    while below and not below.is_element_node:
        below = below.next
    return below is not None and below.tag not in _HEADINGS and not is_bold(below)


def _title(node: Node) -> str:
    return line_of([node]).replace("`", "").rstrip("¶ ")


def _anchor(node: Node) -> str:
    named = node.css_first("[id], a[name]")
    return node.id or (named and (named.id or named.attrs.sget("name"))) or ""


def _section_anchor(heading: Node) -> str:
    parent = heading.parent
    is_section = parent and (parent.tag == "section" or "section" in parent.attrs.sget("class"))
    return (parent and is_section and parent.id) or ""
