"""The words by which a search finds a request. They have a narrow table, which is quick to scan."""

import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

from agentkit._common.text import printable
from agentkit.store._database import Session

_LONGEST_VALUE = 500
_LONGEST_PART = 2_000


def words_in(*parts: Any) -> str:
    """Each value and each part is cut by itself, so that a long text pushes nothing else out."""
    return folded(" ".join(" ".join(_values(part))[:_LONGEST_PART] for part in parts))


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", printable(text)).casefold()


def save(session: Session, by_request: Mapping[str, str]) -> None:
    rows = ", ".join(
        f"((SELECT seq FROM agentkit_requests WHERE id = :id{n}), :words{n})"
        for n in range(len(by_request))
    )
    session.execute(
        f"INSERT INTO agentkit_request_words (seq, words) VALUES {rows}"
        " ON CONFLICT (seq) DO UPDATE SET words = excluded.words",
        **{f"id{n}": request_id for n, request_id in enumerate(by_request)},
        **{f"words{n}": words for n, words in enumerate(by_request.values())},
    )


def _values(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for each in data.values() if isinstance(data, dict) else data:
            yield from _values(each)
    elif data is not None:
        yield str(data)[:_LONGEST_VALUE]
