"""The run handle: how the saver and the blocks reach the ledger under a Runner's lease."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT
from langgraph.config import get_config
from langgraph.errors import is_invalid_resume
from langgraph.types import Interrupt

from agentkit.errors import InvalidAnswerError
from agentkit.store import _requests, _threads
from agentkit.store._database import Database, Session, T, UnconfirmedError
from agentkit.store._requests import Pause, Request
from agentkit.store._threads import Lease, Thread

CONFIG_KEY = "agentkit_run"


class RunHandle:
    """The right to write one thread.

    Attributes:
        on_input: Ledger work that must commit together with the next checkpoint.
        to_pause: Turns an interrupt into the question to record.
        raised: The requests that the graph's latest pass paused on, by subject.
        later: Ledger work that waits for the next transaction, so it costs no commit.
        cap_used: The largest share of a step cap that this run has used.
        invalid_answer: Set when the graph refuses an answer. Nothing is saved after that, so
            that not even an error handler can destroy the pause.
    """

    def __init__(
        self, database: Database, lease: Lease, thread: Thread, clock: Callable[[], float]
    ) -> None:
        self.database = database
        self.lease = lease
        self.thread = thread
        self.clock = clock
        self.on_input: Callable[[Session], None] | None = None
        self.to_pause: Callable[[Interrupt], Pause] | None = None
        self.raised: dict[str, Request] = {}
        self.later: deque[Callable[[Session], None]] = deque()
        self.cap_used = 0.0
        self.invalid_answer: BaseException | None = None

    @staticmethod
    def of(config: RunnableConfig) -> "RunHandle | None":
        configurable = config.get("configurable", {})
        handle = configurable.get(CONFIG_KEY)
        # A node may pass its config on to a graph that runs on a thread of its own.
        if isinstance(handle, RunHandle) and handle.thread.id == configurable.get("thread_id"):
            return handle
        return None

    @staticmethod
    def current() -> "RunHandle | None":
        """The handle of the running node, if a Runner drives it."""
        with suppress(RuntimeError):
            return RunHandle.of(get_config())
        return None

    def write(self, work: Callable[[Session], T]) -> T:
        """Do the work in a transaction that commits only while the lease is ours."""
        waiting = []
        with suppress(IndexError):  # Another thread may take the last one.
            while self.later:
                waiting.append(self.later.popleft())

        def fenced(session: Session) -> T:
            _threads.check(session, self.lease)
            for each in waiting:
                each(session)
            return work(session)

        try:
            return self.database.write(fenced, lease=self.lease.token)
        except UnconfirmedError:
            # A takeover ends the old holder's open transaction, and that is the better story.
            self.database.read(lambda session: _threads.check(session, self.lease))
            raise

    def request_about(self, subject: str) -> Request | None:
        return self.database.read(lambda s: _requests.current(s, self.thread.id, subject))

    def save_checkpoint(self, put: Callable[[Session], T]) -> T:
        if self.invalid_answer:
            raise InvalidAnswerError("The graph refused the answer.")
        on_input = self.on_input

        def save(session: Session) -> T:
            if on_input:
                on_input(session)
            return put(session)

        saved = self.write(save)
        self.on_input = None
        return saved

    def save_writes(
        self, put: Callable[[Session], None], writes: Sequence[tuple[str, Any]], *, at_root: bool
    ) -> None:
        """Save a task's writes, and in the same transaction the requests that it paused on."""
        interrupts: list[Interrupt] = []
        for channel, value in writes:
            if channel == ERROR and is_invalid_resume(value):
                self.invalid_answer = value
            elif channel == INTERRUPT and at_root:
                interrupts += value
        if self.invalid_answer:
            return
        pauses = [*map(self.to_pause, interrupts)] if self.to_pause else []

        def save(session: Session) -> list[Request]:
            put(session)
            if not pauses:
                return []
            # A @task and its caller report the same pause, from two threads.
            _threads.update(session, self.thread.id, self.clock())
            return [_requests.ensure(session, self.thread, pause, self.clock()) for pause in pauses]

        self.raised.update({request.subject: request for request in self.write(save)})
