"""Changed arguments as the page shows them: old beside new, and a long text word by word."""

import re
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from agentkit._common.changes import changes_between

_SHORTEST_LONG_TEXT = 120
# Comparing takes the square of the length, so past this a passage counts as replaced whole.
_MOST_TO_COMPARE = 1_500

Piece = tuple[str, str]
"""`same`, `removed` or `added`, and its text."""


def differences(before: Any, after: Any) -> list[dict[str, Any]]:
    shown = []
    for change in changes_between(before, after):
        texts = [each for each in (change.before, change.after) if isinstance(each, str)]
        if len(texts) == 2 and max(map(len, texts)) >= _SHORTEST_LONG_TEXT:
            shown.append({"path": change.path, "row": change.row, "pieces": _pieces(*texts)})
        else:
            shown.append(change._asdict())
    return shown


@lru_cache(maxsize=16)  # An open page asks again every few seconds.
def _pieces(before: str, after: str) -> list[Piece]:
    pieces: list[Piece] = []
    for is_same, old, new in _compared(before.splitlines(True), after.splitlines(True)):
        words = [re.findall(r"\s+|\S+", text) for text in (old, new)]
        for is_kept, removed, added in [(True, old, new)] if is_same else _compared(*words):
            pieces += [("same", added)] if is_kept else [("removed", removed), ("added", added)]
    return [piece for piece in pieces if piece[1]]


def _compared(old: list[str], new: list[str]) -> list[tuple[bool, str, str]]:
    if max(len(old), len(new)) > _MOST_TO_COMPARE:
        return [(False, "".join(old), "".join(new))]
    return [
        (tag == "equal", "".join(old[a:b]), "".join(new[c:d]))
        for tag, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes()
    ]
