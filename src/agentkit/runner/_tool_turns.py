"""Let an answer reach only the tool call that asked for it.

The calls of one `ToolNode` run side by side, but share one list of answers that `interrupt()`
hands out by position. So on resume the calls that were answered go first, in that order.
"""

import json
import time
from collections import defaultdict
from hashlib import sha256
from itertools import chain, takewhile
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from agentkit._common.drivers import AWAITING, BLOCKING, Driver, run_blocking
from agentkit._langgraph.events import is_from_a_send, task_around
from agentkit.errors import AgentKitError
from agentkit.store import Request

_START_SECONDS = 30.0
_POLL_SECONDS = 0.005


class _Call(NamedTuple):
    task: str
    id: str


class _ToolsOnly(BaseCallbackHandler):
    raise_error = True
    run_inline = True
    ignore_chain = ignore_llm = ignore_chat_model = ignore_retriever = ignore_custom_event = True


class ToolTurns(_ToolsOnly):
    """Watches one call of a graph, and holds back the tool calls that are out of turn."""

    def __init__(self, requests: list[Request]) -> None:
        self._answered: dict[str, list[_Call]] = defaultdict(list)
        self._never_pause: set[_Call] = set()
        for request in requests:
            if (call := request.tool_call) and request.status in ("answered", "expired"):
                self._answered[call["task"]].append(_Call(call["task"], call["id"]))
                self._never_pause |= {_Call(call["task"], each) for each in call["finished"]}
        self._never_pause.difference_update(*self._answered.values())
        self._known = {*self._never_pause, *chain(*self._answered.values())}
        self._started: dict[UUID, _Call] = {}
        self._ended: dict[_Call, BaseException | None] = {}

    @property
    def handlers(self) -> list[BaseCallbackHandler]:
        return [_AwaitTurn(self), self] if self._answered else [self]

    @property
    def is_busy(self) -> bool:
        return any(call not in self._ended for call in [*self._started.values()])

    def call_of(self, event: dict[str, Any]) -> _Call | None:
        """None also for the tool that a tool of ours wraps, which is the same call."""
        task, call_id = task_around(event), event.get("tool_call_id")
        if not (task and call_id) or event.get("parent_run_id") in self._started:
            return None
        # An agent sends each call by itself, and 0.2.0 stored every call by its id alone.
        if (by_id := _Call(task, call_id)) in self._known or is_from_a_send(event):
            return by_id
        # The calls of one reply may share an id.
        arguments = json.dumps(event.get("inputs"), default=lambda value: type(value).__name__)
        return _Call(task, f"{call_id} {sha256(arguments.encode()).hexdigest()[:12]}")

    def call_that_raised(self, interrupt: Interrupt) -> dict[str, Any] | None:
        ended = dict(self._ended)
        for call, error in ended.items():
            if isinstance(error, GraphInterrupt) and any(i is interrupt for i in error.args[0]):
                finished = [c.id for c in ended if c.task == call.task and ended[c] is None]
                return {"task": call.task, "id": call.id, "finished": finished}
        return None

    async def wait_for_turn(self, io: Driver, call: _Call | None) -> None:
        if call is None or call in self._never_pause:
            return
        deadline = time.monotonic() + _START_SECONDS
        for ahead in takewhile(lambda other: other != call, self._answered.get(call.task, ())):
            while ahead not in self._ended:
                if time.monotonic() > deadline and ahead not in [*self._started.values()]:
                    raise AgentKitError(
                        f"The answered tool call {ahead.id!r} did not start, and its answer must "
                        "not reach another. Send each tool call to the ToolNode by itself."
                    )
                await io.sleep(_POLL_SECONDS)

    def on_tool_start(self, *args: Any, run_id: UUID, **event: Any) -> None:
        if call := self.call_of(event):
            run_blocking(self.wait_for_turn(BLOCKING, call))
            self._ended.pop(call, None)
            self._started[run_id] = call

    def on_tool_end(self, output: Any, *, run_id: UUID, **event: Any) -> None:
        if call := self._started.get(run_id):
            self._ended[call] = None

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        if call := self._started.get(run_id):
            self._ended[call] = error


class _AwaitTurn(_ToolsOnly):
    """Goes first for an async tool, so that `ToolTurns` never blocks the event loop."""

    def __init__(self, turns: ToolTurns) -> None:
        self._turns = turns

    async def on_tool_start(self, *args: Any, **event: Any) -> None:
        await self._turns.wait_for_turn(AWAITING, self._turns.call_of(event))
