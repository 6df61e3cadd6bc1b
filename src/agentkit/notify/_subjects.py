"""What a hook was called with. The classes live in rooms above, so it is told by its shape."""

from datetime import UTC, datetime
from typing import Any, Literal
from uuid import uuid4

Kind = Literal["request", "escalation", "alert"]

_KEYS: dict[Kind, set[str]] = {
    "request": {"id", "thread_id", "graph", "kind", "value", "created_at", "expires_at"},
    "escalation": {"id", "thread_id", "reason", "summary"},
    "alert": {"id", "graph", "rule", "severity", "message"},
}
_DUE_AFTER = {"reminder": "remind_after", "escalation": "escalate_after"}


def kind_of(data: Any) -> Kind | None:
    keys = data.keys() if isinstance(data, dict) else set()
    return next((kind for kind in _KEYS if keys >= _KEYS[kind]), None)


def id_of(data: Any, idempotency_key: str | None) -> str:
    """The same for each try at one message. Other data's `id` may be an order's, so is not used."""
    if idempotency_key or not kind_of(data):
        return str(idempotency_key or uuid4())
    return f"{data['id']}-{data['notice']}" if is_notice(data) else str(data["id"])


def is_notice(data: Any) -> bool:
    """Whether it is a request that is told again, as a reminder or an escalation."""
    return kind_of(data) == "request" and data.get("notice") in _DUE_AFTER


def seconds_waited(notice: dict[str, Any]) -> int:
    """No less than the policy says, since the ledger's clock may not be this machine's."""
    age = datetime.now(UTC) - datetime.fromisoformat(notice["created_at"])
    due_after = (notice.get("policy") or {}).get(_DUE_AFTER[notice["notice"]], 0)
    return round(max(age.total_seconds(), due_after))


def roles_that_may_answer(request: dict[str, Any]) -> list[str]:
    """Empty if it takes no role."""
    own = (request.get("policy") or {}).get("roles")
    return [*dict.fromkeys([*own, *request.get("escalated_to", ())])] if own else []
