"""JSON data, and the part of it that a checkpoint can hold."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_jsonable_python

MOST_DEPTH = 250
"""A checkpoint holds 255 levels, and needs a few for itself."""

_SURROGATE = re.compile("[\ud800-\udfff]")


def jsonable(value: Any) -> Any:
    """The value as JSON data. What has no JSON form becomes its `repr`."""
    return to_jsonable_python(value, fallback=repr, bytes_mode="base64", inf_nan_mode="strings")


def storable(value: Any) -> Any:
    """The value as JSON data that a checkpoint can hold. It never raises.

    This is for the result of work that is already done. A number beyond 64 bits becomes its digits,
    and what cannot be converted at all becomes a note that says so.
    """
    try:
        return _fitted(jsonable(value), MOST_DEPTH - 10)
    except Exception as error:
        return f"<a {type(value).__name__} that cannot be stored: {type(error).__name__}>"


def _fitted(value: Any, levels: int) -> Any:
    if isinstance(value, dict | list) and not levels:
        return json.dumps(value)
    if isinstance(value, dict):
        return {_fitted(key, 0): _fitted(each, levels - 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_fitted(each, levels - 1) for each in value]
    if isinstance(value, str):
        return _SURROGATE.sub("\N{REPLACEMENT CHARACTER}", value)
    return str(value) if _is_too_long(value) else value


def exact_copy(value: Any, *, most_characters: int | None = None) -> Any:
    """The value after a trip through JSON. Raises ValueError if a checkpoint could not hold it.

    The limits are checked first, so a value that is huge through shared references is refused as
    quickly as any other.
    """
    too_long = ValueError(f"it is longer than {most_characters or 0:,} characters")
    characters = 0
    for part, depth in _parts(value):
        characters += len(part) + 2 if isinstance(part, str) else 2
        if most_characters and characters > most_characters:
            raise too_long
        if depth >= MOST_DEPTH and isinstance(part, dict | list | tuple):
            raise ValueError(f"it is nested more than {MOST_DEPTH} deep")
        if isinstance(part, dict) and any(_SURROGATE.search(str(key)) for key in part):
            raise ValueError("a key in it has half of a surrogate pair")
        if _is_too_long(part):
            raise ValueError("a whole number in it needs more than 64 bits; write that as text")
    try:
        text = json.dumps(value, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"it must be plain JSON ({error})") from error
    if most_characters and len(text) > most_characters:
        raise too_long
    return json.loads(text)


def leaves(data: Any) -> Iterator[Any]:
    """Each value in JSON data that is neither an object nor a list."""
    if isinstance(data, dict | list):
        for each in data.values() if isinstance(data, dict) else data:
            yield from leaves(each)
    else:
        yield data


def _parts(value: Any) -> Iterator[tuple[Any, int]]:
    """The value and all that is in it, depth first, each with the number of levels above it."""
    levels = [iter([value])]
    while levels:
        for part in levels[-1]:
            yield part, len(levels) - 1
            if isinstance(part, dict):
                yield from ((key, 0) for key in part if isinstance(key, str))
            if isinstance(part, dict | list | tuple):
                levels.append(iter(part.values() if isinstance(part, dict) else part))
                break
        else:
            levels.pop()


def _is_too_long(value: Any) -> bool:
    return isinstance(value, int) and not -(2**63) <= value < 2**64
