"""What a caller is shown of a thread. Only a reviewer sees its state, and who must approve."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)

from agentkit.runner import ChatMessage, Pending, Run
from agentkit.serve._caller import Caller


def state_of(run: Run) -> Mapping[str, Any]:
    return run.values if isinstance(run.values, Mapping) else {}


def messages_of(run: Run, caller: Caller) -> Any:
    messages = state_of(run).get("messages", [])
    if caller.is_reviewer or not isinstance(messages, list):
        return messages
    return [*filter(None, map(_as_said, messages))]


def _as_said(message: Any) -> Any:
    """Only what a stream shows of it: no system message, reasoning, artifact or metadata."""
    try:
        (known,) = convert_to_messages([message])
    except (ValueError, TypeError, NotImplementedError):
        return message  # The graph has a kind of its own.
    said: dict[str, Any] = {"content": str(known.text), "id": known.id}
    if isinstance(known, AIMessage):
        return AIMessage(**said, tool_calls=known.tool_calls)
    if isinstance(known, ToolMessage):
        return ToolMessage(**said, tool_call_id=known.tool_call_id, status=known.status)
    return HumanMessage(**said) if isinstance(known, HumanMessage) else None


def request_of(pending: Pending, caller: Caller) -> Any:
    if caller.is_reviewer:
        return pending
    return {key: getattr(pending, key) for key in ("id", "kind", "name", "expires_at")}


def chat_message_of(message: ChatMessage, caller: Caller) -> dict[str, Any]:
    """A graph may keep anything among a message's other keys."""
    return {
        key: each for key, each in vars(message).items() if caller.is_reviewer or key != "details"
    }


def takeover_of(run: Run, caller: Caller) -> dict[str, Any] | None:
    """Its reason and its summary are written for reviewers."""
    if not (request := run.takeover):
        return None
    known = {"id": request.id} | {key: request.value[key] for key in ("claimed_by", "is_silent")}
    return vars(request) | known if caller.is_reviewer else known


def standing_of(run: Run, caller: Caller) -> dict[str, Any]:
    return {
        "thread_id": run.thread_id,
        "status": run.status,
        "pending": [request_of(each, caller) for each in run.pending],
        "waits": [*map(vars, run.waits)],
        "takeover": takeover_of(run, caller),
    }


def not_begun(thread_id: str) -> dict[str, Any]:
    nothing: dict[str, Any] = {"pending": [], "waits": [], "takeover": None}
    return {"thread_id": thread_id, "status": "not_begun"} | nothing


def outcome_of(run: Run, caller: Caller) -> dict[str, Any]:
    values = run.values if caller.is_reviewer else {"messages": messages_of(run, caller)}
    return standing_of(run, caller) | {"values": values}
