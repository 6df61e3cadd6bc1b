"""Watch the model calls of a run."""

from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.errors import GraphDrained

from agentkit._langgraph.events import task_around
from agentkit.models import Meter, Usage, current_meter
from agentkit.store import RunHandle


class RunMeter(Meter):
    """It counts them all, and tells the thread's spending of those that no budget saw."""

    def __init__(self, handle: RunHandle) -> None:
        super().__init__()
        self._spending = handle.spending
        self._unguarded: dict[UUID, str] = {}

    def begin_call(self, run_id: UUID, event: dict[str, Any]) -> None:
        super().begin_call(run_id, event)
        if not current_meter() and (task := task_around(event)):
            self._unguarded[run_id] = task

    def end_call(self, run_id: UUID, usage: Usage, *, answered: bool) -> None:
        super().end_call(run_id, usage, answered=answered)
        if task := self._unguarded.pop(run_id, None):
            self._spending.note_unguarded(task, usage.model_dump())


class ReplyStopper(BaseCallbackHandler):
    """Breaks off a reply that is being streamed when its thread is cancelled."""

    run_inline = raise_error = True
    ignore_agent = ignore_chain = ignore_retriever = ignore_custom_event = True

    def __init__(self, handle: RunHandle) -> None:
        self._handle = handle

    def on_llm_new_token(self, token: Any, **event: Any) -> None:
        # An action may be the one that asked, and its outcome must not be left in doubt.
        if self._handle.is_cancelled and not self._handle.effects.in_flight:
            raise GraphDrained("cancelled")
