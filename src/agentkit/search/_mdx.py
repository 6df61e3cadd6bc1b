"""MDX as Markdown: without its imports, expressions and JSX, but with the text inside the JSX."""

import html
import re
from functools import reduce

_BRACES = reduce(lambda inner, _: rf"\{{(?:[^{{}}]++|{inner})*+\}}", range(6), r"\{[^{}]*+\}")
_SYNTAX = re.compile(
    rf"""
    ^[ \t]*(?P<fence>`{{3,}}+|~{{3,}}+)(?P<language>[^`\n]*)\n
        (?P<code>(?s:.*?))(?:^[ \t]*(?P=fence)[`~]*[ \t]*$|\Z)
    | (?P<kept>\A---\n(?s:.*?)\n---$ | (?P<ticks>`++).+?(?P=ticks) | \\. | \{{\#[\w.-]+\}})
    | (?:\A|(?<=\n\n)|(?<=---\n))(?:import|export)[ ].*(?:\n.+|\n+(?=[ \t)}}\]]).+)*+
    | \{{/\*(?s:(?!\{{/\*).)*?\*/\}}
    | \{{(?P<quote>["'`])(?P<string>[^{{}}\n]*)(?P=quote)\}}
    | {_BRACES}
    | <(?P<tag>/?(?:[A-Za-z][\w.-]*+)?)
        (?P<attributes>(?:\s(?:[^<>{{}}"']++|"[^"]*+"|'[^']*+'|{_BRACES})*+)?)/?>
    """,
    re.M | re.X,
)
_LABEL = re.compile(r"""\b(?:label|title|name|path)=(["'])(.*?)\1""")
_TABS = ("Tab", "TabItem", "Accordion")
_KEPT_TAG = re.compile(r"br|details|summary|table|thead|tbody|t[rhd]|[uo]l|li|h[1-6]")


def as_markdown(mdx: str) -> str:
    return _SYNTAX.sub(_replacement, "\n".join(map(str.rstrip, mdx.split("\n"))))


def _replacement(found: re.Match[str]) -> str:
    if found["fence"]:
        # Docusaurus runs what is in such a block.
        is_run = found["language"].strip() == "mdx-code-block"
        return as_markdown(found["code"]) if is_run else found[0]
    tag = found["tag"] or ""
    label = _LABEL.search(found["attributes"] or "")
    is_opening = not found[0].endswith("/>")
    if tag in _TABS and is_opening:
        return f"\n\n<details><summary>{html.escape(label[2]) if label else ''}</summary>\n\n"
    if tag.startswith("/") and tag[1:] in _TABS:
        return "\n\n</details>\n\n"
    if tag[:1].isupper() and is_opening and label:
        return f"{html.escape(label[2])}: "
    if tag in ("code", "/code"):
        return "`"
    if _KEPT_TAG.fullmatch(tag.lstrip("/")):
        return f"<{tag}>"
    return found["kept"] or found["string"] or ""
