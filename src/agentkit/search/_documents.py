"""LangChain documents and loaders, as the contents of a corpus."""

import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from io import StringIO
from typing import TYPE_CHECKING, TypeAlias

from agentkit.errors import InputError
from agentkit.search import _markdown, _plain
from agentkit.search._index import Index
from agentkit.search._passages import passages
from agentkit.search._retriever import source_of
from agentkit.search._source import Source

if TYPE_CHECKING:
    from langchain_core.document_loaders import BaseLoader
    from langchain_core.documents import Document

Loadable: TypeAlias = "BaseLoader | Document | Iterable[BaseLoader | Document]"

_HEADING = re.compile(r"(?:\A|\n\n)#{1,6} \S")


class Documents:
    def __init__(self, given: Loadable) -> None:
        from langchain_core.documents import Document

        # A document can be iterated too, by its fields.
        is_many = isinstance(given, Iterable) and not isinstance(given, Document)
        self._given: list[object] = [*given] if isinstance(given, Iterable) and is_many else [given]
        self._loaded: dict[str, list[Source]] = {}

    def load(self) -> None:
        """Run the loaders. That may take long, so it is done before the index is locked."""
        loaded: dict[str, list[Source]] = {}
        for number, source in enumerate(map(source_of, self._documents()), 1):
            loaded.setdefault(source.location or f"document {number}", []).append(source)
        self._loaded = loaded

    def catch_up(self, index: Index) -> tuple[list[str], list[str]]:
        """Index what changed. Gives the locations of those documents, and nothing unlisted."""
        loaded = self._loaded
        stamps = {name: sha256(repr(parts).encode()).hexdigest() for name, parts in loaded.items()}
        changed = index.outdated(stamps)
        for name in changed:
            index.remove(name)
            if name in loaded:
                found = [passage for whole in loaded[name] for passage in _passages(whole)]
                for passage in found:
                    index.add(name, passage)
                index.record(name, stamps[name], [] if found else [f"{name}: no text"])
        return changed, []

    def _documents(self) -> Iterator["Document"]:
        from langchain_core.document_loaders import BaseLoader
        from langchain_core.documents import Document

        for given in self._given:
            if isinstance(given, Document):
                yield given
            elif isinstance(given, BaseLoader):
                yield from given.lazy_load()
            else:
                raise InputError(
                    "A corpus is one path, or LangChain documents and loaders, "
                    f"got {type(given).__name__}. Wrap text as Document(text)."
                )


def _passages(whole: Source) -> Iterator[Source]:
    is_markdown = whole.location.lower().endswith((".md", ".markdown")) or _HEADING.search(
        whole.text
    )
    read = _markdown.sections if is_markdown else _plain.sections
    sections = read(_plain.windows(StringIO(whole.text)))
    return passages((section.under(whole.title) for section in sections), whole)
