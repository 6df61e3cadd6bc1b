"""Other people's words as Markdown that shows them and does nothing else."""

import re
import textwrap

from agentkit.search.text import cleaned, one_line
from agentkit.systems.authoring._blocks import FENCED, ITEM

_CODE_SPAN = re.compile(r"(?<!`)(`[^`]+`)(?!`)")
_NUMBERS = r"\[(\^?\s*\d[\d\s,;\u2013-]{0,20})\]"
_MARKUP = re.compile(r"[\\`*\[\]~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|#(?=[# ]*$)|\{(?=[:#. ])")
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[#>+=!:-]))")


def as_text(text: str) -> str:
    """Someone else's words as one line of Markdown that shows them and does nothing else.

    Inline code stays code. A bracketed number becomes ⟦3⟧, which cannot pass as a citation.
    """
    parts = _CODE_SPAN.split(one_line(text))
    for at, part in enumerate(parts):
        if at % 2:
            parts[at] = re.sub(r"(?<=^`)\[([1-9]\d?)\](?=`$)", r"⟦\1⟧", part)
        else:
            escaped = _MARKUP.sub(r"\\\g<0>", re.sub(_NUMBERS, r"⟦\1⟧", part))
            # Not every Markdown renderer honours a backslash before this one.
            parts[at] = escaped.replace("<", "&lt;")
    return _BLOCK_START.sub(r"\1\\", "".join(parts))


def as_block_quote(text: str) -> str:
    """A quotation of several lines, in which code and lists keep their shape."""
    blocks, lines = [], ""
    for at, part in enumerate(FENCED.split(cleaned(text))):
        if at % 2:
            blocks.append(_as_code(part, lines))
        elif part.strip():
            blocks.append(lines := _as_lines(part))
    return "\n".join(f"> {line}".rstrip() for line in "\n\n".join(blocks).split("\n"))


def _as_code(fenced: str, above: str) -> str:
    """Indented, since not every Markdown renderer honours a fence inside a quotation."""
    code = re.sub(r"\A[^\n]*\n?|\n? {0,3}(?:```|~~~)[^\n]*\Z", "", fenced)
    # Under a list, the first indentation only says that it belongs to the last item.
    depth = max((1 + len(mark) // 4 for mark in ITEM.findall(above)), default=0)
    return textwrap.indent(code, "    " * (1 + depth))


def _as_lines(text: str) -> str:
    lines: list[str] = []
    widths: dict[int, int] = {}
    for line in text.strip("\n").split("\n"):
        if not (item := ITEM.match(line)):
            lines.append(as_text(line))
            continue
        # Markdown nests an item only if it starts where the text of the item above it does.
        depth, mark = len(line) - len(line.lstrip()), re.sub("[*•]", "-", item[1].strip())
        widths = {outer: width for outer, width in widths.items() if outer < depth}
        lines.append(f"{' ' * sum(widths.values())}{mark} {as_text(line[item.end() :])}")
        widths[depth] = len(mark) + 1
    return "\n".join(lines)
