"""What differs between two sets of arguments, as data and in words."""

import json
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

from agentkit._common.secrets import redact, redact_field
from agentkit._common.text import clip, printable

_LONGEST_VALUE_IN_WORDS = 80
_MOST_IN_WORDS = 8
_MOST_ROWS_TO_MATCH = 300
_ABSENT = object()


class FieldChange(NamedTuple):
    """`path` holds keys, and positions in lists. `row` is the first text of the row around it."""

    path: tuple[str | int, ...]
    row: str | None
    kind: Literal["changed", "added", "removed"]
    before: Any
    after: Any


def changes_between(
    before: Any, after: Any, path: tuple[str | int, ...] = (), row: str | None = None
) -> Iterator[FieldChange]:
    if isinstance(before, dict) and isinstance(after, dict):
        if path and isinstance(path[-1], int):
            texts = (_short((key,), each) for key, each in before.items() if isinstance(each, str))
            row = next(texts, None)
        for key in before | after:
            old, new = before.get(key, _ABSENT), after.get(key, _ABSENT)
            yield from changes_between(old, new, (*path, key), row)
    elif isinstance(before, list) and isinstance(after, list):
        for index, old, new in _rows(before, after):
            yield from changes_between(old, new, (*path, index), row)
    elif before is _ABSENT:
        yield FieldChange(path, row, "added", None, after)
    elif after is _ABSENT:
        yield FieldChange(path, row, "removed", before, None)
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        yield FieldChange(path, row, "changed", before, after)


def _rows(before: list[Any], after: list[Any]) -> Iterator[tuple[int, Any, Any]]:
    """The rows that differ, each beside the one that it most likely was."""
    blocks: Sequence[tuple[str, int, int, int, int]] = [("replace", 0, len(before), 0, len(after))]
    if max(len(before), len(after)) <= _MOST_ROWS_TO_MATCH:
        a, b = ([json.dumps(row, sort_keys=True) for row in rows] for rows in (before, after))
        blocks = SequenceMatcher(None, a, b, autojunk=False).get_opcodes()
    for old, old_end, new, new_end in (block[1:] for block in blocks if block[0] != "equal"):
        while old < old_end or new < new_end:
            olds, news = before[old : min(old + 2, old_end)], after[new : min(new + 2, new_end)]
            if not news or (olds and _second_is_closer(olds, news[0])):
                yield old, before[old], _ABSENT
                old += 1
            elif not olds or _second_is_closer(news, olds[0]):
                yield new, _ABSENT, after[new]
                new += 1
            else:
                yield new, before[old], after[new]
                old, new = old + 1, new + 1


def _second_is_closer(rows: list[Any], other: Any) -> bool:
    def likeness(row: Any) -> int:
        are_dicts = isinstance(row, dict) and isinstance(other, dict)
        return sum(value == other.get(key) for key, value in row.items()) if are_dicts else 0

    return likeness(rows[-1]) > likeness(rows[0])


def changes_in_words(before: Any, after: Any) -> str:
    """As in `changed amount from 101 to 9101`: on one line, bounded, and without secrets."""
    changes = [*changes_between(before, after)]
    said = [*map(_in_words, changes[:_MOST_IN_WORDS])]
    if more := len(changes[_MOST_IN_WORDS:]):
        said.append(f"and {more:,} more")
    return ", ".join(said) or "changed nothing"


def _in_words(change: FieldChange) -> str:
    steps = (str(step + 1) if isinstance(step, int) else step for step in change.path)
    field = clip(" ".join(printable(".".join(steps)).split()), _LONGEST_VALUE_IN_WORDS)
    field += f" of {change.row}" if change.row else ""
    before, after = (_short(change.path, value) for value in (change.before, change.after))
    if change.kind == "changed" and before and after:
        return f"changed {field} from {before} to {after}"
    if change.kind == "added" and after:
        return f"added {field} as {after}"
    if change.kind == "removed" and before:
        return f"removed {field}, which was {before}"
    return f"{change.kind} {field}"


def _short(path: tuple[str | int, ...], value: Any) -> str | None:
    """None for what is too long to quote, or is a credential."""
    if any(redact_field(str(key), value) is not value for key in path):
        return None
    text = json.dumps(value, ensure_ascii=False)
    is_fit = len(text) <= _LONGEST_VALUE_IN_WORDS and redact(text) == text
    return printable(text) if is_fit else None
