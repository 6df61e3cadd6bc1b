"""Notice a streamed reply that ends in the middle of a tool call, whatever reason it gives."""

import json
from collections import defaultdict
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from ._reply import is_cut_off


class CutOffMarker(BaseCallbackHandler):
    """LangChain closes the open JSON of such a call, and only its chunks show what was sent."""

    run_inline = True
    ignore_agent = ignore_chain = ignore_retriever = ignore_custom_event = True

    def __init__(self) -> None:
        self._arguments: dict[UUID, dict[Any, list[list[str]]]] = {}

    def on_llm_new_token(
        self, token: Any, *, chunk: Any = None, run_id: UUID, **event: Any
    ) -> None:
        for part in getattr(getattr(chunk, "message", None), "tool_call_chunks", ()):
            calls = self._arguments.setdefault(run_id, defaultdict(list))[part["index"]]
            # Some providers send each call whole, all under one index or under none.
            if not calls or (part["name"] and _is_whole("".join(calls[-1]))):
                calls.append([])
            calls[-1].append(part["args"] or "")

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **event: Any) -> None:
        sent = (call for calls in self._arguments.pop(run_id, {}).values() for call in calls)
        if not all(_is_whole("".join(pieces)) for pieces in sent):
            reply = getattr(response.generations[0][0], "message", None)
            if reply and not is_cut_off(reply):
                reply.response_metadata["status"] = "incomplete"

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        self._arguments.pop(run_id, None)


def _is_whole(arguments: str) -> bool:
    try:
        json.loads(arguments.strip() or "{}", strict=False)
    except (ValueError, RecursionError):
        return False
    return True
