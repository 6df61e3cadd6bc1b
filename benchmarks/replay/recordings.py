"""Read recorded conversations: JSON Lines of `{id, messages}` in OpenAI's message format."""

import json
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, Json, StringConstraints, ValidationError

from agentkit import InputError
from agentkit._common.files import first_problem

ACTION_PREFIXES = ("book_", "cancel_", "update_", "send_")


def is_action(tool_name):
    return tool_name.startswith(ACTION_PREFIXES)


class Call(NamedTuple):
    name: str
    args: dict


class Message(NamedTuple):
    """What must match between a recording, a prompt and a transcript."""

    role: str
    text: str
    call_ids: tuple[str, ...] = ()
    calls: tuple[Call, ...] = ()


# A recording stops after a customer's message or a tool's result, where an agent calls its model.
CLOSING_REPLY = Message("assistant", "")


class Conversation(NamedTuple):
    id: str
    messages: list[Message]
    json_bytes: int

    @property
    def transcript(self):
        """How the thread must end."""
        return self.messages + [CLOSING_REPLY] * (self.messages[-1].role != "assistant")

    @property
    def calls(self):
        return [call for message in self.messages for call in message.calls]

    @property
    def writes(self):
        return [call for call in self.calls if is_action(call.name)]

    @property
    def content_bytes(self):
        texts = [message.text for message in self.messages]
        texts += [json.dumps(call.args, separators=(",", ":")) for call in self.calls]
        return len("".join(texts).encode())


class _Function(BaseModel):
    name: str
    arguments: Json[dict]


class _ToolCall(BaseModel):
    id: str
    function: _Function


class _Message(BaseModel):
    role: Literal["user", "assistant", "tool"]
    content: str | None = None
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | None = None


class _Line(BaseModel):
    id: Annotated[str, StringConstraints(min_length=1, max_length=200)]
    messages: list[_Message] = Field(min_length=1)


def from_openai(message):
    message = _Message.model_validate(message)
    calls = message.tool_calls or []
    ids = [message.tool_call_id] if message.role == "tool" else [call.id for call in calls]
    made = (Call(call.function.name, call.function.arguments) for call in calls)
    return Message(message.role, message.content or "", tuple(ids), tuple(made))


def load(path):
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"Cannot read {path}: it is not UTF-8 text.") from None
    found = {}
    # Not splitlines(): JSON strings may hold the other line separators.
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line:
            conversation = _parse(line, f"{path}, line {number}")
            if found.setdefault(conversation.id, conversation) is not conversation:
                raise InputError(f"{path}, line {number}: the id {conversation.id!r} is repeated.")
    if not found:
        raise InputError(f"{path} has no conversations.")
    return [*found.values()]


def _parse(line, place):
    try:
        parsed = _Line.model_validate_json(line)
    except ValidationError as error:
        raise InputError(f"{place}: {first_problem(error)}") from None
    messages = [*map(from_openai, parsed.messages)]
    if problem := _problem_of_order(messages):
        raise InputError(f"{place}: {problem}.")
    return Conversation(parsed.id, messages, len(line.encode()))


def _problem_of_order(messages):
    due, open_ids = "user", ()
    for index, message in enumerate(messages):
        if message.role != due:
            return f"messages.{index}: the role must be {due}, not {message.role}"
        if message.role == "tool" and message.call_ids != open_ids:
            return f"messages.{index}: the result is not for the call before it"
        if len(message.calls) > (message.role == "assistant"):
            return f"messages.{index}: only a reply may call a tool, and only one at a time"
        open_ids = message.call_ids
        due = "tool" if message.calls else "user" if due == "assistant" else "assistant"
    return "the last tool call has no result" if due == "tool" else None
