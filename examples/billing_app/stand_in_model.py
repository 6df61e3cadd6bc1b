"""A stand-in for a chat model, so that the app runs with no API key. It only matches patterns."""

import re
import time
from collections.abc import Iterator, Sequence
from typing import Any, Self
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage, ToolCall, ToolMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult

SECONDS_A_WORD = 0.06
CREDIT = re.compile(r"credit \$?(?P<amount>\d{1,9}) (?:on|for) order (?P<order>\d{1,9})", re.I)
HELP = (
    "I am a stand-in for a language model, and I know two requests: "
    '"Show my orders" and "Credit 25 on order 1001". Set AGENTKIT_MODEL to talk to a real model.'
)


class StandInModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "stand-in"

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        return generate_from_stream(self._stream(messages))

    def _stream(
        self, messages: list[BaseMessage], *args: Any, **options: Any
    ) -> Iterator[ChatGenerationChunk]:
        text, calls = reply_to(messages[-1])
        for word in re.findall(r"\S+\s*", text):
            time.sleep(SECONDS_A_WORD)
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
        yield ChatGenerationChunk(message=AIMessageChunk(content="", tool_calls=calls))


def reply_to(message: BaseMessage) -> tuple[str, list[ToolCall]]:
    if isinstance(message, ToolMessage):
        return f"{message.text}\nIs there anything else?", []
    if asked := CREDIT.search(message.text):
        args = {name: int(number) for name, number in asked.groupdict().items()}
        return "I will ask for that credit.", [call("issue_credit", args)]
    if "orders" in message.text.lower():
        return "", [call("list_orders", {})]
    return HELP, []


def call(name: str, args: dict[str, int]) -> ToolCall:
    return {"name": name, "args": args, "id": uuid4().hex}
