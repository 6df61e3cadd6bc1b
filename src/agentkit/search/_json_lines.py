"""JSON Lines as passages, one for each row."""

import html
import re
from collections.abc import Iterable, Iterator
from io import StringIO
from typing import Any

from agentkit._common.files import json_rows
from agentkit.errors import InputError
from agentkit.search import _plain
from agentkit.search._passages import passages
from agentkit.search._source import Source
from agentkit.search.text import cleaned

_LONGEST_WHOLE_ROW = 10_000
_TEXT_FIELDS = ("text", "content", "contents", "pagecontent", "body")
_ENTITY = re.compile(r"&#?\w{1,10};")


def rows(lines: Iterable[str], name: str) -> Iterator[Source | str]:
    for unit, number, row in json_rows(map(cleaned, lines)):
        location = f"{name}, {unit} {number}"
        try:
            source = _row(row, f"{name}:{number}", location)
        except InputError as error:
            yield f"{location}: {error}"
            continue
        if len(source.text) <= _LONGEST_WHOLE_ROW:
            yield source
        else:
            sections = _plain.sections(_plain.windows(StringIO(source.text)))
            yield from passages((part.under(source.title) for part in sections), source)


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
