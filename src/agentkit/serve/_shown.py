"""What a caller is shown of a thread. Only a reviewer sees its state, and who must approve."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import SystemMessage

from agentkit.runner import Pending, Run
from agentkit.serve._caller import Caller


def state_of(run: Run) -> Mapping[str, Any]:
    return run.values if isinstance(run.values, Mapping) else {}


def messages_of(run: Run, caller: Caller) -> Any:
    messages = state_of(run).get("messages", [])
    if caller.is_reviewer or not isinstance(messages, list):
        return messages
    return [message for message in messages if not isinstance(message, SystemMessage)]


def request_of(pending: Pending, caller: Caller) -> Any:
    if caller.is_reviewer:
        return pending
    return {key: getattr(pending, key) for key in ("id", "kind", "name", "expires_at")}


def standing_of(run: Run, caller: Caller) -> dict[str, Any]:
    pending = [request_of(each, caller) for each in run.pending]
    return {"thread_id": run.thread_id, "status": run.status, "pending": pending}


def outcome_of(run: Run, caller: Caller) -> dict[str, Any]:
    values = run.values if caller.is_reviewer else {"messages": messages_of(run, caller)}
    return standing_of(run, caller) | {"values": values}
