"""reStructuredText as sections."""

import html
from collections.abc import Iterator

from docutils import frontend, nodes, utils
from docutils.parsers.rst import Parser

from agentkit._common.secrets import safe_message
from agentkit.errors import InputError
from agentkit.search._html import Outline, slug
from agentkit.search._passages import Section
from agentkit.search._rst_directives import parser

_SILENT = 5
_TAGS = {
    "paragraph": "p",
    "line_block": "p",
    "literal": "code",
    "strong": "strong",
    "superscript": "sup",
    "literal_block": "pre",
    "doctest_block": "pre",
    "bullet_list": "ul",
    "enumerated_list": "ol",
    "list_item": "li",
    "table": "table",
    "thead": "thead",
    "tbody": "tbody",
    "row": "tr",
    "entry": "td",
    **dict.fromkeys(("definition_list", "field_list", "option_list"), "dl"),
    **dict.fromkeys(("term", "field_name", "option_group"), "dt"),
    **dict.fromkeys(("definition", "field_body", "description"), "dd"),
}
_UNSEEN = ("comment", "system_message", "substitution_definition", "label", "footnote_reference")


def sections(text: str) -> list[Section]:
    settings = frontend.get_default_settings(Parser)
    settings.file_insertion_enabled = settings.raw_enabled = False
    settings.report_level = settings.halt_level = _SILENT
    settings.line_length_limit = len(text) * settings.tab_width
    document = utils.new_document("", settings)
    # Broken markup can make docutils raise nearly anything.
    try:
        parser().parse(text, document)
    except Exception as error:
        raise InputError(f"not readable reStructuredText ({safe_message(error)})") from error
    return Outline().parse("".join(_html(document, document, level=0)))


def _html(node: nodes.Node, document: nodes.document, level: int) -> Iterator[str]:
    """Docutils' own writer would print each reference to another file as an error."""
    if not isinstance(node, nodes.Element):
        yield html.escape(node.astext())
    elif isinstance(node, nodes.substitution_reference):
        yield html.escape(document.substitution_defs.get(node["refname"], node).astext())
    elif node.tagname not in _UNSEEN:
        tag, attributes = _tag(node, level)
        yield (
            f"<{tag}{attributes}>" if tag else " " * isinstance(node, nodes.line | nodes.classifier)
        )
        for child in node.children:
            yield from _html(child, document, level + isinstance(node, nodes.section))
        yield f"</{tag}>" if tag else ""


def _tag(node: nodes.Element, level: int) -> tuple[str, str]:
    tag = _TAGS.get(node.tagname or "", "")
    if isinstance(node, nodes.title):
        tag = "caption" if isinstance(node.parent, nodes.table) else f"h{min(level, 6)}"
    if isinstance(node, nodes.rubric):
        return "p", ' class="rubric"'
    if isinstance(node, nodes.term):
        return tag, f' id="{html.escape(node.get("anchor") or slug(node.astext()))}"'
    if isinstance(node, nodes.entry):
        return tag, f" colspan={node.get('morecols', 0) + 1} rowspan={node.get('morerows', 0) + 1}"
    return tag, f" start={node['start']}" if "start" in node else ""
