"""Find the final answer in a model's reply. Nothing is repaired."""

import json
import re
from contextlib import suppress
from typing import NoReturn, TypeVar

from langchain_core.messages import AIMessage
from pydantic import BaseModel, ValidationError

_Schema = TypeVar("_Schema", bound=BaseModel)

_FINISH_KEYS = (
    "normalized_finish_reason",  # LangChain's own, which not every integration sets.
    "finish_reason",
    "stop_reason",
    "stopReason",
    "done_reason",
    "status",
    "amazon-bedrock-guardrailAction",
)
# Searched for, since merging a stream's chunks joins their reasons, as in "lengthlength".
_CUT_OFF = re.compile("length|max_tokens|context_window_exceeded|incomplete|continuation")
_REFUSED = re.compile(
    "refusal|content_filter|intervened"
    "|safety|recitation|blocklist|prohibited_content|spii|model_armor|escalation|pup_limited"
)
_AZURE_FILTERED = "Azure has not provided the response due to a content filter"
_OBJECT_START = re.compile(r"""\{\s*(?:["'}]|$)""")
_THOUGHT_START = re.compile(r"\s*<(?:think|thinking)>")
_THOUGHT_END_OR_OBJECT = re.compile(r'(</(?:think|thinking)>)|\{\s*"')
_MAX_PROBLEMS = 5


class UnusableReplyError(Exception):
    """Says what is wrong with a reply, in words fit for the model and for a log."""


def is_refusal(reply: AIMessage) -> bool:
    """Whether the model declined, or a content filter stopped the prompt or the answer."""
    return (
        bool(_REFUSED.search(_finish_reasons(reply)) or reply.additional_kwargs.get("refusal"))
        or _is_prompt_blocked(reply)
        or any(block["type"] == "refusal" for block in reply.content_blocks)
    )


def is_cut_off(reply: AIMessage) -> bool:
    """Whether the model was stopped at a length limit. A refusal is never also cut off."""
    return bool(_CUT_OFF.search(_finish_reasons(reply))) and not is_refusal(reply)


def answer_text(reply: AIMessage) -> str:
    """What the model gave as its answer, through a tool call or as text."""
    if reply.tool_calls:
        return json.dumps(reply.tool_calls[-1]["args"], ensure_ascii=False)
    if reply.invalid_tool_calls:
        return reply.invalid_tool_calls[-1]["args"] or ""
    text = str(reply.text).strip()
    # Some chat templates put the opening tag in the prompt, so only the closing one comes back.
    if end := _thought_end(text):
        return text[end:].strip()
    return "" if _THOUGHT_START.match(text) else text


def parse(reply: AIMessage, schema: type[_Schema]) -> _Schema:
    if is_cut_off(reply):
        raise UnusableReplyError("The answer was cut off at the length limit. Make it shorter.")
    text = answer_text(reply)
    try:
        return schema.model_validate_json(text if _is_json(text) else _last_object(text))
    except ValidationError as error:
        problems = "; ".join(
            f"{'.'.join(map(str, problem['loc'])) or 'answer'}: {problem['msg']}"
            for problem in error.errors()[:_MAX_PROBLEMS]
        )
        raise UnusableReplyError(f"The answer does not fit the schema ({problems}).") from None


def _finish_reasons(reply: AIMessage) -> str:
    stated = [reply.response_metadata.get(key) for key in _FINISH_KEYS]
    return f"{stated} {_detail(reply, 'incomplete_details', 'reason')}".lower()


def _is_prompt_blocked(reply: AIMessage) -> bool:
    """Gemini then gives no candidate, and so no finish reason."""
    reason = _detail(reply, "prompt_feedback", "block_reason")
    return bool(reason) and "UNSPECIFIED" not in str(reason)


def _detail(reply: AIMessage, group: str, name: str) -> object:
    details = reply.response_metadata.get(group)
    return details.get(name) if isinstance(details, dict) else None


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


def _is_json(text: str) -> bool:
    try:
        _DECODER.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def _thought_end(text: str) -> int | None:
    """The end of the first closing tag that is not quoted in a JSON object."""
    end = 0
    while found := _THOUGHT_END_OR_OBJECT.search(text, end):
        end = found.end()
        if found[1]:
            return end
        with suppress(ValueError, RecursionError):
            _, end = _DECODER.raw_decode(text, found.start())
    return None


def _last_object(text: str) -> str:
    """The last JSON object among prose and code fences."""
    found = None
    end = 0
    while start := _OBJECT_START.search(text, end):
        try:
            _, end = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            # Looking on would take a draft before it, or a part of it, for the answer.
            raise UnusableReplyError(f"The answer is not valid JSON ({error}).") from None
        found = text[start.start() : end]
    if found is None:
        raise UnusableReplyError("The answer holds no JSON object.")
    return found


def withheld_reply(error: BaseException) -> AIMessage | None:
    """The reply behind a client's error about it, such as OpenAI's for one that was cut off."""
    if isinstance(reply := getattr(error, "raw_message", None), AIMessage):
        return None if getattr(error, "is_retryable", False) else reply
    is_answer_filtered = isinstance(error, ValueError) and str(error).startswith(_AZURE_FILTERED)
    # Azure answers a prompt that it filters with a 400.
    if is_answer_filtered or getattr(error, "code", None) == "content_filter":
        return AIMessage("", response_metadata={"finish_reason": "content_filter"})
    if (completion := getattr(error, "completion", None)) is None:
        return None
    choice, tokens = completion.choices[0], completion.usage
    details = getattr(tokens, "prompt_tokens_details", None)
    return AIMessage(
        choice.message.content or "",
        response_metadata={
            "finish_reason": choice.finish_reason,
            "model_name": completion.model,
            "model_provider": "openai",
            "system_fingerprint": completion.system_fingerprint,
        },
        usage_metadata=tokens
        and {
            "input_tokens": tokens.prompt_tokens,
            "output_tokens": tokens.completion_tokens,
            "total_tokens": tokens.total_tokens,
            "input_token_details": {"cache_read": getattr(details, "cached_tokens", None) or 0},
        },
    )
