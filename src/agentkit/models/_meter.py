"""Count every model call in a stretch of code, whoever makes it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, Self
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from ._prices import Destination
from ._reply import withheld_reply
from ._usage import Usage, usage_of_reply


class Meter(BaseCallbackHandler):
    """A callback that adds up the usage of model calls, the failed ones included."""

    raise_error = True
    run_inline = True
    ignore_agent = ignore_chain = ignore_retriever = ignore_custom_event = True

    def __init__(self) -> None:
        self.usage = Usage()
        self.lock = threading.RLock()
        self.in_flight: dict[UUID, Destination] = {}

    def admit(self) -> None:
        """Raise if no further call may be made."""

    def add(self, usage: Usage, *, answered: bool = False) -> None:
        with self.lock:
            self.usage += usage

    @contextmanager
    def running(self) -> Iterator[Self]:
        """Watch the calls in the block, also those that are given a config of their own."""
        token = _innermost().set(self)
        try:
            yield self
        finally:
            _innermost().reset(token)

    def on_llm_start(self, *args: Any, run_id: UUID, **event: Any) -> None:
        self.begin_call(run_id, event)

    def begin_call(self, run_id: UUID, event: dict[str, Any]) -> None:
        fields = (event.get("serialized") or {}).get("kwargs") or {}
        self.in_flight[run_id] = Destination.of_settings(event.get("metadata") or {}, fields)

    def end_call(self, run_id: UUID, usage: Usage, *, answered: bool) -> None:
        self.add(usage, answered=answered)

    def on_chat_model_start(self, serialized: Any, *args: Any, run_id: UUID, **event: Any) -> None:
        self.on_llm_start(run_id=run_id, serialized=serialized, **event)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **event: Any) -> None:
        generations = (each for candidates in response.generations for each in candidates)
        self._end(run_id, getattr(next(generations, None), "message", AIMessage("")))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        self._end(run_id, withheld_reply(error))

    def _end(self, run_id: UUID, reply: AIMessage | None) -> None:
        with self.lock:
            if run_id not in self.in_flight:
                return
            to = self.in_flight.pop(run_id)
            usage = Usage(calls=1) if reply is None else usage_of_reply(reply, to)
            self.end_call(run_id, usage, answered=reply is not None)


def current_meter() -> Meter | None:
    return _innermost().get()


_current: ContextVar[Meter | None] = ContextVar("agentkit_meter", default=None)


@cache
def _innermost() -> ContextVar[Meter | None]:
    register_configure_hook(_current, inheritable=True)  # On first use, and not at import.
    return _current
