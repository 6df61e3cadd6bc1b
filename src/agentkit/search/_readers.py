"""A file to passages, one reader a format.

A reader yields sources, and a line of text for each part that it had to skip. It raises
`InputError` when it can read nothing.
"""

from collections.abc import Callable, Iterable, Iterator
from io import StringIO
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from agentkit._common.files import decoded
from agentkit.errors import InputError
from agentkit.search import _docx, _html, _json_lines, _markdown, _mdx, _pdf, _pdf_lines, _plain
from agentkit.search._passages import Section, passages
from agentkit.search._source import Source
from agentkit.search.text import cleaned

_MB = 10**6
_LARGEST_PARSED_RST = 1 * _MB


class _Format(NamedTuple):
    read: Callable[[bytes, str], Iterator[Source | str]]
    megabytes: int


def read(path: Path, name: str) -> Iterator[Source | str]:
    """Read the file at `path`, which its passages cite as `name`."""
    # Sphinx publishes its sources as page.rst.txt.
    suffix = ".rst" if path.name.lower().endswith(".rst.txt") else path.suffix.lower()
    if suffix not in _FORMATS:
        raise InputError(f"not a supported format ({', '.join(_FORMATS)})")
    reader, megabytes = _FORMATS[suffix]
    if not path.is_file():
        raise InputError("not a regular file")
    if path.stat().st_size > megabytes * _MB:
        raise InputError(f"larger than {megabytes} MB; split it")
    is_empty = True
    try:
        for item in reader(path.read_bytes(), name):
            is_empty = False
            yield item
    except RecursionError:
        raise InputError("its markup is nested too deeply; save it as plain text") from None
    if is_empty:
        raise InputError("no text")


def _passages(sections: Iterable[Section], name: str) -> Iterator[Source]:
    title = PurePosixPath(name).stem
    return passages(sections, Source(id=name, title=title, text="", location=name))


def _text_of(data: bytes) -> str:
    with decoded(data) as text:
        return cleaned(text.read())


def _read_text(data: bytes, name: str) -> Iterator[Source]:
    with decoded(data) as text:
        yield from _passages(_plain.sections(_plain.windows(text)), name)


def _read_markdown(data: bytes, name: str) -> Iterator[Source]:
    with decoded(data) as text:
        yield from _passages(_markdown.sections(_plain.windows(text)), name)


def _read_mdx(data: bytes, name: str) -> Iterator[Source]:
    markdown = _plain.windows(StringIO(_mdx.as_markdown(_text_of(data))))
    return _passages(_markdown.sections(markdown, indented_code=False), name)


def _read_html(data: bytes, name: str) -> Iterator[Source]:
    return _passages(_html.sections(_text_of(data)), name)


def _read_rst(data: bytes, name: str) -> Iterator[Source | str]:
    from agentkit.search import _rst  # docutils is slow to import

    if len(data) <= _LARGEST_PARSED_RST:
        yield from _passages(_rst.sections(_text_of(data)), name)
    else:
        yield f"{name}: over {_LARGEST_PARSED_RST // _MB} MB, so read as plain text; split it"
        yield from _read_text(data, name)


def _read_docx(data: bytes, name: str) -> Iterator[Source]:
    return _passages(_docx.sections(data), name)


def _read_pdf(data: bytes, name: str) -> Iterator[Source | str]:
    pages = _pdf_lines.pages(data)
    for number, lines in enumerate(pages, 1):
        if not lines:
            why = "not readable" if lines is None else "no text; if it is a scan, run OCR on it"
            yield f"{name}, page {number}: {why}"
    yield from _passages(_pdf.sections([lines or [] for lines in pages]), name)


def _read_json_lines(data: bytes, name: str) -> Iterator[Source | str]:
    with decoded(data) as text:
        yield from _json_lines.rows(text, name)


_FORMATS = {
    ".md": _Format(_read_markdown, 200),
    ".markdown": _Format(_read_markdown, 200),
    ".mdx": _Format(_read_mdx, 10),
    ".txt": _Format(_read_text, 200),
    ".rst": _Format(_read_rst, 200),
    ".html": _Format(_read_html, 10),
    ".htm": _Format(_read_html, 10),
    ".docx": _Format(_read_docx, 200),
    ".pdf": _Format(_read_pdf, 200),
    ".jsonl": _Format(_read_json_lines, 200),
    ".ndjson": _Format(_read_json_lines, 200),
}
