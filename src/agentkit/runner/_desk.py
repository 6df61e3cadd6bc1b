"""One named graph's side of the ledger: everything that needs no lease."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot

from agentkit._common.text import is_printable_line
from agentkit.errors import InputError, NotPendingError, StoreError, UnknownThreadError
from agentkit.runner._pauses import Graph, breakpoints, has_breakpoints
from agentkit.runner._views import Pending, Run, RunStatus, Span, pending_of, trace_of
from agentkit.store import Checkpointer, _audit, _requests, _spans, _threads
from agentkit.store._checkpointer import Store, store_of
from agentkit.store._database import Row, Session
from agentkit.store._requests import Pause, Request
from agentkit.store._threads import Thread

_MAX_LABEL = 255

NO_TASK = str(UUID(int=0))
"""What is stored under this task counts as part of its checkpoint, as with Command(update=...)."""


def label(what: str, value: Any) -> str:
    """An id or a name, as text that both databases can index."""
    text = str(value)
    if len(text) > _MAX_LABEL or not is_printable_line(text):
        raise InputError(f"{what} must be 1 to {_MAX_LABEL} printable characters on one line.")
    return text


def checkpoint_id(snapshot: StateSnapshot) -> str | None:
    return snapshot.config["configurable"]["checkpoint_id"] if snapshot.created_at else None


class Standing(NamedTuple):
    """A thread's row, and the requests since its latest input."""

    thread: Thread
    requests: list[Request]

    @property
    def open(self) -> list[Request]:
        return [request for request in self.requests if request.status == "open"]

    def has_drifted(self, snapshot: StateSnapshot) -> bool:
        """Whether something other than a Runner has moved the thread."""
        if self.thread.status in ("running", "failed"):
            return False
        asked = {request.interrupt_id for request in self.open} - {None}
        still_asked = asked <= {interrupt.id for interrupt in snapshot.interrupts}
        return self.thread.checkpoint_id != checkpoint_id(snapshot) or not still_asked


@dataclass(frozen=True)
class Desk:
    graph: Graph
    saver: Checkpointer
    name: str
    lease_seconds: float
    clock: Callable[[], float]
    on_request: Callable[[Pending], Any] | None
    max_recoveries: int

    @property
    def store(self) -> Store:
        return store_of(self.saver)

    def snapshot(self, thread_id: str) -> StateSnapshot:
        try:
            return self.graph.get_state(_config(thread_id))
        except StoreError:
            raise
        except Exception:
            # A write that a reducer refused fails every live read. The checkpoint itself is sound.
            if not (saved := self.saver.get_tuple(_config(thread_id))):
                raise
            return self.graph.get_state(saved.config)

    @cached_property
    def has_breakpoints(self) -> bool:
        return has_breakpoints(self.graph)

    @cached_property
    def _has_subgraph_with_memory(self) -> bool:
        subgraphs = self.graph.get_subgraphs(recurse=True)
        return any(getattr(each, "checkpointer", None) is True for _, each in subgraphs)

    def needs_replay(self, snapshot: StateSnapshot) -> bool:
        """Whether the next step holds a subgraph with a memory, and none of it has begun.

        A plain resume takes that subgraph's last call for this one, and so skips its work.
        """
        if not (self._has_subgraph_with_memory and any(task.state for task in snapshot.tasks)):
            return False
        thread_id = snapshot.config["configurable"]["thread_id"]
        [newest] = self.saver.list(_config(thread_id), limit=1)
        has_begun = any(task != NO_TASK for task, *_ in newest.pending_writes or ())
        return newest.checkpoint["id"] == checkpoint_id(snapshot) and not has_begun

    def breakpoints(self, snapshot: StateSnapshot) -> list[Pause]:
        stopped = snapshot.tasks and self.has_breakpoints
        return [*breakpoints(self.graph, snapshot)] if stopped else []

    def thread(self, session: Session, thread_id: str) -> Thread | None:
        thread = _threads.find(session, thread_id)
        if thread and thread.graph != self.name:
            raise UnknownThreadError(
                f"Thread {thread_id!r} belongs to the graph {thread.graph!r}, not {self.name!r}. "
                "Use that graph's Runner, or another thread id."
            )
        return thread

    def standing(self, session: Session, thread_id: str) -> Standing | None:
        thread = self.thread(session, thread_id)
        return Standing(thread, _requests.of_turn(session, thread)) if thread else None

    def could_adopt(self, thread_id: str) -> bool:
        """Whether the thread has checkpoints that this graph may have written."""
        if not (saved := self.saver.get_tuple(_config(thread_id))):
            return False
        ran = saved.checkpoint["versions_seen"]
        return all(node in self.graph.nodes or node.startswith("__") for node in ran)

    def check_known(self, thread_id: str) -> None:
        thread = self.store.database.read(lambda session: self.thread(session, thread_id))
        has_begun = thread and (thread.status != "new" or thread.leased)
        if not has_begun and not self.could_adopt(thread_id):
            raise UnknownThreadError(f"The graph {self.name!r} has no thread {thread_id!r}.")

    def request(self, pending_id: str) -> Request:
        request = self.store.database.read(lambda session: _requests.find(session, pending_id))
        if request is None:
            raise NotPendingError(f"There is no request {pending_id!r}. The inbox lists the ids.")
        if request.graph != self.name:
            raise NotPendingError(
                f"Request {pending_id} belongs to the graph {request.graph!r}, not {self.name!r}. "
                f"Answer it through that graph's Runner, or compile(name={request.graph!r})."
            )
        return request

    def audit(self, thread_id: str) -> list[Row]:
        """A deleted thread still has its audit trail."""
        self.store.database.read(partial(self.thread, thread_id=thread_id))
        entries = self.store.database.read(partial(_audit.entries, thread_id=thread_id))
        if not entries:
            self.check_known(thread_id)
        return entries

    def trace(self, thread_id: str) -> list[Span]:
        self.check_known(thread_id)
        timings = self.store.database.read(partial(_spans.of_thread, thread_id=thread_id))
        requests = self.store.database.read(partial(_requests.of_thread, thread_id=thread_id))
        return trace_of(timings, requests, self.clock())

    def stalled(self, limit: int, include_failed: bool) -> list[str]:
        return self.store.database.read(
            lambda s: _threads.stalled(s, self.name, self.clock(), limit, include_failed)
        )

    def overdue_threads(self) -> list[str]:
        query = partial(_requests.overdue, graph=self.name, now=self.clock())
        return [*dict.fromkeys(request.thread_id for request in self.store.database.read(query))]

    def view(self, standing: Standing, snapshot: StateSnapshot) -> Run:
        thread, now = standing.thread, self.clock()
        pending = [pending_of(request) for request in standing.open if not request.is_overdue(now)]
        status: RunStatus
        match thread.status:
            case "running" | "new":
                status = "running" if thread.leased or thread.queued else "stalled"
            case "waiting" if not pending:
                status = "stalled"  # an expiry is still to be applied
            case settled:
                status = settled
        return Run(
            thread_id=thread.id,
            status=status,
            values=snapshot.values,
            pending=pending,
            error=thread.error,
        )


def _config(thread_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id}}
