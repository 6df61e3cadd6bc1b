"""Keep what a graph streams in the ledger, as events that a client can show."""

import logging
import threading
from collections import deque
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langgraph.types import StreamMode

from agentkit._common.json_data import storable
from agentkit._common.secrets import describe
from agentkit._langgraph import is_reserved, namespaces
from agentkit._langgraph.events import task_around
from agentkit.errors import AgentKitError
from agentkit.store import Row, RunHandle, dump

logger = logging.getLogger("agentkit")

_SECONDS_BETWEEN_WRITES = 0.05
_EVENTS_A_WRITE = 200


class Recorder:
    """It serves one call of a graph. A thread of its own writes, so that no token waits on that."""

    MODES: tuple[StreamMode, ...] = ("messages", "custom", "updates")

    def __init__(self, handle: RunHandle) -> None:
        self._handle = handle
        self._unwritten: deque[Row] = deque()
        self._calls: dict[tuple[str | None, int | None], Row] = {}
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._write, name="agentkit-events", daemon=True)
        self._writer.start()

    def add(self, event: dict[str, Any]) -> None:
        """Take one of LangGraph's stream events."""
        match event:
            case {"type": "messages", "data": (message, metadata)}:
                node = namespaces.node_path(task_around({"metadata": metadata}) or "")
                about = {"message_id": message.id, "node": node}
                self._unwritten.extend(each | about for each in self._parts_of(message))
            case {"type": "custom", "data": data}:
                self._unwritten.append({"type": "custom", "data": storable(data)})
            case {"type": "updates", "ns": (), "data": updates}:
                nodes = (node for node in updates if not is_reserved(node))
                self._unwritten.extend({"type": "step", "node": node} for node in nodes)

    def close(self) -> None:
        """Wait until all is written."""
        self._closing.set()
        self._writer.join()

    def _parts_of(self, message: Any) -> Iterator[Row]:
        if isinstance(message, ToolMessage):
            result = {"content": message.text, "status": message.status}
            yield {"type": "tool_result", "tool_call_id": message.tool_call_id, **result}
        elif isinstance(message, AIMessage):
            if message.text:
                yield {"type": "token", "text": message.text}
            yield from ({"type": "tool_call", **call} for call in self._calls_in(message))

    def _calls_in(self, message: AIMessage) -> Iterator[Row]:
        if not isinstance(message, AIMessageChunk):
            for call in message.tool_calls:
                args = dump(storable(call["args"]))
                yield {"tool_call_id": call["id"], "name": call["name"], "args": args}
            return
        for piece in message.tool_call_chunks:
            place = (message.id, piece["index"])
            if piece["id"] or place not in self._calls:  # Only a call's first piece names it.
                self._calls[place] = {"tool_call_id": piece["id"], "name": piece["name"]}
            yield self._calls[place] | {"args": piece["args"] or ""}

    def _write(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._closing.wait(_SECONDS_BETWEEN_WRITES)
            while count := min(len(self._unwritten), _EVENTS_A_WRITE):
                batch = [storable(self._unwritten.popleft()) for _ in range(count)]
                try:
                    self._handle.events.add(batch)
                except AgentKitError as error:
                    # The run does not depend on them, and the thread's state has the messages.
                    logger.warning("Some events of a stream were lost: %s", describe(error))
                    self._unwritten.clear()
