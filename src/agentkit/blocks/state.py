"""Reducers for state annotations."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

_Record = TypeVar("_Record", bound=Mapping[str, Any])


def merge_by_id(current: Sequence[_Record], new: Sequence[_Record]) -> list[_Record]:
    """A reducer for lists of dicts: a record replaces the one with its `id`, or is appended.

    Unlike `operator.add`, it does not double the entries that pass through a subgraph.
    """
    return list({record["id"]: record for record in (*current, *new)}.values())
