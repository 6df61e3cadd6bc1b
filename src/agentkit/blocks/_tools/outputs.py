"""What a tool returns: a message, a `Command` with one in its update, or a list of those."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.messages import ToolMessage, convert_to_messages
from langchain_core.tools import BaseTool, ToolException
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.types import Command

from agentkit._common.secrets import safe_message
from agentkit.blocks._effect import Outcome


def messages_in(output: Any) -> Iterator[ToolMessage]:
    if isinstance(output, ToolMessage):
        yield output
    elif isinstance(output, Command):
        yield from messages_in(output.update)
    elif isinstance(output, dict) and output.get("role") == "tool":
        yield from messages_in(convert_to_messages([output]))
    elif isinstance(output, dict | list | tuple):
        for part in output.values() if isinstance(output, dict) else output:
            yield from messages_in(part)


def message_for(call_id: str | None, output: Any) -> ToolMessage | None:
    """The last one, since a handoff's update may hold the whole conversation."""
    return next((m for m in [*messages_in(output)][::-1] if m.tool_call_id == call_id), None)


def with_message_replaced(output: Any, old: ToolMessage, new: ToolMessage) -> Any:
    swapped = partial(with_message_replaced, old=old, new=new)
    if isinstance(output, Command):
        return replace(output, update=swapped(output.update))
    if type(output) is dict:
        return {key: swapped(value) for key, value in output.items()}
    if type(output) is list:
        return [*map(swapped, output)]
    return new if output is old else output


def result_in(message: ToolMessage | None) -> Any:
    """What the tool's function returned, as far as its message shows that."""
    content = message.content if message else None
    if isinstance(content, str) and content.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(content)
    return content


def as_text(result: Any) -> str:
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)


def with_note(message: ToolMessage, **note: Any) -> ToolMessage:
    if isinstance(message.content, str):
        return message.model_copy(
            update={"content": as_text(note | {"result": result_in(message)})}
        )
    blocks = [{"type": "text", "text": as_text(note)}, *message.content]
    return message.model_copy(update={"content": blocks})


def failure(name: str, call_id: str | None, content: Any) -> ToolMessage:
    return ToolMessage(content, tool_call_id=call_id or "", name=name, status="error")


def plain_message(outcome: Outcome, name: str, call_id: str | None) -> ToolMessage:
    """From the result alone, as a person gave it or another call had it."""
    if outcome.status == "refused":
        return failure(name, call_id, as_text(outcome.reason))
    return ToolMessage(as_text(outcome.result), tool_call_id=call_id or "", name=name)


def in_own_words(tool: BaseTool, error: Exception) -> Any:
    """What the tool's `handle_tool_error` makes of an error, or None if it has no word for it."""
    if not (isinstance(error, ToolException) and (handling := tool.handle_tool_error)):
        return None
    if handling is True:
        return safe_message(error)
    return handling(error) if callable(handling) else handling


def packed(serde: SerializerProtocol, output: Any, written: list[Any]) -> str | None:
    """It never raises, since the work is done. What no checkpoint could hold is left out."""
    with suppress(Exception):
        kind, data = serde.dumps_typed([output, written])
        return f"{kind} {b64encode(data).decode()}"
    return None


def unpacked(serde: SerializerProtocol, reply: str) -> Any:
    """The output, and what the tool wrote to the state beside it."""
    kind, _, data = reply.rpartition(" ")
    return serde.loads_typed((kind, b64decode(data)))
