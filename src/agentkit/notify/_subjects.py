"""What a hook was called with. The classes live in rooms above, so it is told by its shape."""

from typing import Any, Literal
from uuid import uuid4

Kind = Literal["request", "escalation", "alert"]

_KEYS: dict[Kind, set[str]] = {
    "request": {"id", "thread_id", "graph", "kind", "value", "created_at", "expires_at"},
    "escalation": {"id", "thread_id", "reason", "summary"},
    "alert": {"id", "graph", "rule", "severity", "message"},
}


def kind_of(data: Any) -> Kind | None:
    keys = data.keys() if isinstance(data, dict) else set()
    return next((kind for kind in _KEYS if keys >= _KEYS[kind]), None)


def id_of(data: Any, idempotency_key: str | None) -> str:
    """The same for each try at one message. Other data's `id` may be an order's, so is not used."""
    return str(idempotency_key or (kind_of(data) and data["id"]) or uuid4())
