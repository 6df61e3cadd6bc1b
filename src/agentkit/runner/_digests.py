"""Tell whether a context is one that was seen before, without keeping it."""

import secrets
import weakref
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from datetime import date, time, timedelta
from enum import Enum
from hashlib import sha256
from numbers import Number
from pathlib import PurePath
from types import MethodType
from typing import Any
from uuid import UUID

from pydantic import BaseModel, SecretBytes, SecretStr

_MOST_PARTS = 5_000
# Enough to tell two values apart, and too little to give a key away.
_DIGITS = 8
_SCALARS = (str, bytes, Number, UUID, Enum, PurePath, date, time, timedelta, type(None))

_names: dict[int, str] = {}


def digest(value: Any, *, salt: str) -> str:
    """Equal for equal data. A client, a function or any other object is equal only to itself."""
    parts, left = [salt], [value]
    while left and len(parts) < _MOST_PARTS:
        text, inner = _opened(left.pop(), is_outermost=len(parts) == 1)
        parts.append(f"{text} {len(inner)}")
        left += inner
    if left:
        parts.append(_name_of(value))
    return sha256(ascii(parts).encode()).hexdigest()[:_DIGITS]


def _opened(value: Any, *, is_outermost: bool) -> tuple[str, Sequence[Any]]:
    """What a value is, and the values in it."""
    kind = type(value).__qualname__
    if isinstance(value, SecretStr | SecretBytes):
        return kind, [value.get_secret_value()]
    if isinstance(value, _SCALARS):
        return repr(value), []
    if isinstance(value, list | tuple):
        return kind, value[:_MOST_PARTS]
    if isinstance(value, set | frozenset):
        return kind, sorted(value, key=repr)
    if isinstance(value, MethodType):
        return _name_of(value.__self__), [value.__func__]
    if callable(value) or (named := _fields_of(value, is_outermost=is_outermost)) is None:
        return _name_of(value), []
    return kind, sorted(named.items(), key=lambda pair: repr(pair[0]))


def _fields_of(value: Any, *, is_outermost: bool) -> dict[Any, Any] | None:
    if isinstance(value, dict):
        return value
    if is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in fields(value)}
    if isinstance(value, BaseModel):
        return vars(value) | (value.__pydantic_extra__ or {}) | (value.__pydantic_private__ or {})
    return (getattr(value, "__dict__", None) or None) if is_outermost else None


def _name_of(value: Any) -> str:
    """Not its id, which a later object can get."""
    name = secrets.token_hex(8)
    if id(value) not in _names:
        try:
            weakref.finalize(value, _names.pop, id(value), None)
        except TypeError:
            return name
    return _names.setdefault(id(value), name)
