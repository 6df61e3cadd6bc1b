"""Tell whether a context is one that was seen before, without keeping it."""

import secrets
import weakref
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date, timedelta
from enum import Enum
from hashlib import sha256
from numbers import Number
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel, SecretBytes, SecretStr

_DEPTH = 4
_MOST_ITEMS = 100
# Enough to tell two values apart, and too little to give a key away.
_DIGITS = 8
_SCALARS = (str, bytes, Number, UUID, Enum, PurePath, date, timedelta, type(None))

_names: dict[int, str] = {}


def digest(value: Any, *, salt: str) -> str:
    """Equal for equal data. A client or any other object is equal only to itself."""
    return sha256(ascii((salt, _data(value, _DEPTH))).encode()).hexdigest()[:_DIGITS]


def _data(value: Any, depth: int) -> Any:
    if isinstance(value, SecretStr | SecretBytes):
        return value.get_secret_value()
    if isinstance(value, _SCALARS):
        return repr(value)
    if not depth or (
        isinstance(value, list | tuple | set | frozenset | dict) and len(value) > _MOST_ITEMS
    ):
        return _name_of(value)
    if isinstance(value, list | tuple):
        return [_data(each, depth - 1) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(ascii(_data(each, depth - 1)) for each in value)
    if (parts := _parts_of(value, is_outermost=depth == _DEPTH)) is None:
        return _name_of(value)
    return sorted(ascii((key, _data(each, depth - 1))) for key, each in parts.items())


def _parts_of(value: Any, *, is_outermost: bool) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in fields(value)}
    if isinstance(value, BaseModel):
        return dict(value) | (value.__pydantic_private__ or {})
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
