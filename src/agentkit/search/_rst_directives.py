"""A reStructuredText parser that reads any directive or role as text, and acts on none.

Docutils keeps one registry of them for the whole process, so nothing is registered: a program that
also uses Sphinx is not disturbed.
"""

import re
from typing import Any

from docutils import nodes, utils
from docutils.parsers.rst import Directive, Parser, states


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# With file insertion off, these only lay out what is written in them.
_LEFT_TO_DOCUTILS = _names("table list-table csv-table replace unicode")
_UNSEEN = _names(
    """autosummary contents image include index literalinclude meta raw role testcleanup testsetup
    toctree"""
)
_CODE = _names(
    "code code-block doctest math parsed-literal productionlist sourcecode testcode testoutput"
)
_PROSE = _names(
    "attention caution danger error hint impl-detail important note seealso tip todo warning"
)
_WRAPPERS = _names("container currentmodule figure glossary hlist ifconfig module only rst-class")
_LEADS = {
    "availability": "Availability: {}",
    "deprecated": "Deprecated since version {}",
    "deprecated-removed": "Deprecated since version {}",
    "versionadded": "New in version {}",
    "versionchanged": "Changed in version {}",
    "versionremoved": "Removed in version {}",
}
_IN_MODULE = _names("class data decorator exception function")
_IN_CLASS = _names("attribute classmethod method property staticmethod")
_PROSE_ROLES = _names("abbr dfn doc emphasis guilabel menuselection ref strong sub t term title")
_OPTION = re.compile(r":[\w -]+:(?:\s|$)")


class _AnyDirective(Directive):
    has_content = True

    def run(self) -> list[nodes.Node]:
        name = self.name.lower().removeprefix("py:")
        lines = list(self.content)
        # The content starts with the arguments and options, unless a blank line comes first.
        first, second, *_ = *self.block_text.split("\n"), ""
        has_head = first.partition("::")[2].strip() or second.strip()
        blank = [*lines, ""].index("") if has_head else 0
        options = next((at for at in range(blank) if _OPTION.match(lines[at])), blank)
        arguments, body = [line.strip() for line in lines[:options]], self.content[blank:]
        if name in ("module", "currentmodule") and arguments:
            self.state.document["module"] = arguments[0].replace("None", "")
        if name in _UNSEEN:
            return []
        if name in _CODE:
            code = lines if name == "productionlist" or not body else list(body)
            return [nodes.literal_block(text="\n".join(code))]
        if name in _PROSE:
            is_option = blank and re.match(r":(?:class|name|collapsible):\s", lines[0])
            return self._parsed(body if is_option else self.content)
        if name == "rubric":
            return [nodes.rubric("", "", *self._inline(" ".join(arguments)))]
        if name in _LEADS:
            return [self._lead(name, arguments), *self._parsed(body)]
        if name in _WRAPPERS or not arguments:
            return self._parsed(body)
        return [self._definition(name, arguments, body)]

    def _parsed(self, lines: Any) -> list[nodes.Node]:
        holder = nodes.container()
        self.state.nested_parse(lines, self.content_offset, holder)
        return list(holder.children)

    def _inline(self, text: str) -> list[nodes.Node]:
        return list(self.state.inline_text(text, self.lineno)[0])

    def _lead(self, name: str, arguments: list[str]) -> nodes.paragraph:
        text = " ".join(arguments)
        if name != "availability":
            versions = r"(\S+) \S+" if name == "deprecated-removed" else r"(\S+)"
            text = re.sub(rf"^{versions} ?(.*)", lambda m: f"{m[1]}. {m[2]}", text)
        return nodes.paragraph("", "", *self._inline(_LEADS[name].format(text)))

    def _definition(self, name: str, signatures: list[str], body: Any) -> nodes.definition_list:
        """A signature or a title as the term, named in full as Sphinx would name it."""
        document = self.state.document
        module, outer = document.get("module", ""), document.get("class", "")
        scope = [module, outer] if name in _IN_CLASS else [module] if name in _IN_MODULE else []
        item = nodes.definition_list_item()
        for signature in "\n".join(signatures).replace("\\\n", "").split("\n"):
            missing = [part for part in scope if part and not signature.startswith(f"{part}.")]
            term = ".".join([*missing, signature])
            called = re.search(r"([\w.]+)(?:\(|$)", term)
            anchor = called[1] if called and (scope or "(" in term) else ""
            words = self._inline(term) if "`" in term else [nodes.Text(term)]
            item += nodes.term("", "", *words, anchor=anchor)
        if name in ("class", "exception"):
            document["class"] = signatures[0].partition("(")[0]
        item += nodes.definition("", *self._parsed(body))
        document["class"] = outer
        return nodes.definition_list("", item)


def _any_role(raw: str, text: str, role: str, line: int) -> tuple[list[nodes.Node], list[Any]]:
    text = re.sub(r"(?s)(?<=\S)\s+<[^<>]+>$", "", utils.unescape(text)).removeprefix("!")
    if text.startswith("~"):
        text = text[1:].rpartition(".")[2]
    if role.lower() in ("pep", "rfc"):
        return [nodes.Text(f"{role.upper()} {text}" if text[:1].isdigit() else text)], []
    if role == "sup":
        return [nodes.superscript(text=text)], []
    return [nodes.Text(text) if not role or role in _PROSE_ROLES else nodes.literal(text=text)], []


class _Lenient:
    """Mixed into each of the parser's states."""

    state_machine: Any
    nested_sm_kwargs: dict[str, Any]

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # In place, since the states for indented text share this dictionary.
        self.nested_sm_kwargs["state_classes"] = _STATES
        self.nested_sm_cache = _IDLE_MACHINES

    def run_directive(self, directive: Any, match: Any, type_name: str, option_presets: Any) -> Any:
        chosen = directive if type_name.lower() in _LEFT_TO_DOCUTILS else _AnyDirective
        body: Any = super()
        return body.run_directive(chosen, match, type_name, option_presets)

    def unknown_directive(self, type_name: str) -> Any:
        marker = re.match(r".*?::(?: +|$)", self.state_machine.line)
        return self.run_directive(_AnyDirective, marker, type_name, {})


_IDLE_MACHINES: list[Any] = []
_STATES = [type(state.__name__, (_Lenient, state), {}) for state in states.state_classes]


def parser() -> Any:
    inliner: Any = states.Inliner()
    # Not in a subclass, where `Inliner` would not find its own patterns.
    inliner.interpreted = _any_role
    lenient: Any = Parser(inliner=inliner)
    lenient.state_classes = _STATES
    return lenient
