"""A file to passages, one reader a format.

A reader yields sources, and a line of text for each part that it had to skip. It raises
`InputError` when it can read nothing.
"""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import Any

from agentkit._common.extras import needs_extra
from agentkit._common.files import decode, json_rows
from agentkit._common.secrets import safe_message
from agentkit.errors import InputError
from agentkit.search._markdown import sections
from agentkit.search._passages import pack, unwrapped
from agentkit.search._source import Source
from agentkit.search.text import cleaned

MAX_FILE_BYTES = 200_000_000
_LONGEST_WHOLE_ROW = 10_000
_TEXT_FIELDS = ("text", "content", "contents", "pagecontent", "body")
_ENTITY = re.compile(r"&#?\w{1,10};")

Reader = Callable[[bytes, str], Iterator[Source | str]]


def read(path: Path, name: str) -> Iterator[Source | str]:
    """Read the file at `path`, which its passages cite as `name`."""
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"not a supported format ({', '.join(_READERS)})")
    if not path.is_file():
        raise InputError("not a regular file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"larger than {MAX_FILE_BYTES // 10**6} MB; split it")
    return reader(path.read_bytes(), name)


def _decode(data: bytes) -> str:
    return cleaned(decode(data))


def _markdown(data: bytes, name: str) -> Iterator[Source]:
    seen: Counter[str] = Counter()
    for headings, blocks in sections(_decode(data)):
        anchor = "-".join(re.sub(r"[^\w -]", "", headings[-1].lower()).split()) if headings else ""
        location = f"{name}#{anchor}" if anchor else name
        title = ": ".join(headings) or PurePosixPath(name).stem
        for text in pack(blocks, "\n\n"):
            seen[location] += 1
            yield Source(
                id=_part(location, seen[location]), title=title, text=text, location=location
            )


def _text(data: bytes, name: str) -> Iterator[Source]:
    return _split(
        Source(id=name, title=PurePosixPath(name).stem, text=_decode(data), location=name)
    )


def _pdf(data: bytes, name: str) -> Iterator[Source | str]:
    with needs_extra("pdf", "Reading PDF"):
        import pypdf

    # A damaged file can make pypdf raise nearly anything.
    try:
        pages = list(pypdf.PdfReader(BytesIO(data)).pages)
    except pypdf.errors.FileNotDecryptedError:
        raise InputError("protected by a password; save a copy without one") from None
    except Exception as error:
        raise InputError(f"not a readable PDF ({safe_message(error)})") from error
    title = PurePosixPath(name).stem
    for number, page in enumerate(pages, 1):
        location = f"{name}, page {number}"
        try:
            text = re.sub(r"(?<=[a-z])-\n(?=[a-z])", "", page.extract_text())
        except Exception as error:
            yield f"{location}: not readable ({safe_message(error)})"
            continue
        if not text.strip():
            yield f"{location}: no text; if it is a scan, run OCR on it"
        yield from _split(
            Source(id=f"{name}#page={number}", title=title, text=text, location=location)
        )


def _json_lines(data: bytes, name: str) -> Iterator[Source | str]:
    for unit, number, row in json_rows(_decode(data)):
        location = f"{name}, {unit} {number}"
        try:
            source = _row(row, f"{name}:{number}", location)
        except InputError as error:
            yield f"{location}: {error}"
        else:
            yield from [source] if len(source.text) <= _LONGEST_WHOLE_ROW else _split(source)


def _row(row: object, default_id: str, location: str) -> Source:
    if not isinstance(row, dict):
        raise InputError("not a valid JSON object")
    nested = row.get("metadata")
    fields: dict[str, Any] = {
        re.sub(r"[\s_-]", "", key.lower()): value
        for key, value in ((nested if isinstance(nested, dict) else {}) | row).items()
        if value is not None and value != ""
    }
    text = next((fields[key] for key in _TEXT_FIELDS if key in fields), None)
    if isinstance(text, list) and all(isinstance(part, str) for part in text):
        text = " ".join(part.strip() for part in text)
    if not isinstance(text, str) or not text.strip():
        raise InputError('no text under "text"')
    return Source(
        id=str(fields.get("id", default_id)).strip(),
        # Titles taken from web pages often keep their entities.
        title=_ENTITY.sub(lambda m: html.unescape(m[0]), str(fields.get("title", ""))),
        text=text.strip(),
        location=str(fields.get("url", location)),
    )


def _split(whole: Source) -> Iterator[Source]:
    for number, text in enumerate(pack(unwrapped(whole.text), "\n\n"), 1):
        yield whole.model_copy(update={"id": _part(whole.id, number), "text": text})


def _part(whole_id: str, number: int) -> str:
    return whole_id if number == 1 else f"{whole_id}~{number}"


_READERS: dict[str, Reader] = {
    ".md": _markdown,
    ".markdown": _markdown,
    ".txt": _text,
    ".rst": _text,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".pdf": _pdf,
}
