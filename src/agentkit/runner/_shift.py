"""One worker's time on one thread: from taking the lease to leaving the ledger right."""

import logging
import random
import secrets
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from langgraph.runtime import RunControl
from langgraph.types import StateSnapshot

from agentkit.errors import LeaseLostError, StoreError, ThreadBusyError
from agentkit.runner import _voting
from agentkit.runner._desk import Desk, Standing, checkpoint_id
from agentkit.runner._pauses import pause_of
from agentkit.runner._steps import Sleep, Steps
from agentkit.runner._views import Run
from agentkit.store import _requests, _runs, _threads
from agentkit.store._database import Row, Session, UnconfirmedError
from agentkit.store._handle import RunHandle
from agentkit.store._requests import Pause, Request
from agentkit.store._threads import Lease, Status

logger = logging.getLogger("agentkit")

_FIRST_POLL_SECONDS = 0.005
_LONGEST_POLL_SECONDS = 0.2


def take_lease(
    desk: Desk, thread_id: str, wait: float, control: RunControl, check: Callable[[], None]
) -> Steps["Shift"]:
    """Wait for the thread's lease. `check` may raise to end a wait that has become pointless."""
    database = desk.store.database
    lease = Lease(thread_id, secrets.token_hex(16), desk.lease_seconds)

    def acquire(session: Session) -> Standing | None:
        _threads.create(session, thread_id, desk.name, desk.clock())
        thread = _threads.acquire(session, lease, desk.name)
        return Standing(thread, _requests.of_turn(session, thread)) if thread else None

    deadline, delay = time.monotonic() + wait, _FIRST_POLL_SECONDS
    while not control.drain_requested:
        thread = database.read(lambda session: desk.thread(session, thread_id))
        if not (thread and thread.leased):
            if thread and thread.lease:
                database.evict(thread.lease)
            with suppress(UnconfirmedError):  # if it did commit, that lease soon runs out
                if standing := database.write(acquire, lease=lease.token):
                    return Shift(desk, lease, standing)
        check()
        if time.monotonic() >= deadline:
            break
        yield Sleep(random.uniform(delay / 2, delay))
        delay = min(delay * 2, _LONGEST_POLL_SECONDS)
    raise ThreadBusyError(
        f"Thread {thread_id!r} is being run by another worker, and nothing of this call was "
        f"saved. Try again, or wait longer than {wait:g} s."
    )


class Shift:
    """The held lease, with the thread's standing and state as this worker last saw them."""

    def __init__(self, desk: Desk, lease: Lease, standing: Standing) -> None:
        self.desk = desk
        self.handle = RunHandle(desk.store.database, lease, standing.thread, desk.clock)
        self.standing = standing
        self.snapshot: StateSnapshot
        self._run_id: str | None = None
        self._is_held = True
        desk.store.heartbeat.keep(lease)

    def look(self) -> StateSnapshot:
        self.snapshot = self.desk.snapshot(self.handle.thread.id)
        return self.snapshot

    def view(self) -> Run:
        thread = replace(self.standing.thread, leased=False)
        return self.desk.view(self.standing._replace(thread=thread), self.snapshot)

    def overdue(self) -> list[Request]:
        return [request for request in self.standing.open if request.is_overdue(self.desk.clock())]

    def expire_overdue(self, session: Session) -> list[Request]:
        return [_voting.expire(session, request, self.desk.clock()) for request in self.overdue()]

    def write(self, work: Callable[[Session], object]) -> None:
        """Change the ledger under the lease, and learn the new standing."""

        def change(session: Session) -> Standing | None:
            work(session)
            return self.desk.standing(session, self.handle.thread.id)

        self.standing = self.handle.write(change) or self.standing

    def begin(
        self,
        session: Session,
        kind: str,
        run_id: str,
        key: str | None = None,
        *,
        queued: bool = False,
        recoveries: int | None = None,
    ) -> None:
        """From here until `settle`, a worker that dies leaves the thread stalled, or `queued`."""
        thread, now = self.handle.thread, self.desk.clock()
        if self.standing.thread.status == "running":
            _runs.end_killed(session, thread.id, now)
        _runs.begin(session, run_id, thread, kind, key, now)
        _threads.update(
            session,
            thread.id,
            now,
            status="running",
            error=None,
            turn=thread.turn,
            requester=thread.requester,
            queued=int(queued),
            sent_at=now if queued else None,
            recoveries=self.desk.max_recoveries if recoveries is None else recoveries,
        )
        self._run_id, self.handle.cap_used = run_id, 0.0

    def open_requests(self, session: Session, pauses: Iterable[Pause]) -> set[str]:
        """The ids of the open requests among these pauses, recorded if they are new."""
        thread, now = self.handle.thread, self.desk.clock()
        requests = (_requests.ensure(session, thread, pause, now) for pause in pauses)
        return {request.id for request in requests if request.status == "open"}

    def supersede(self, session: Session, keep: set[str], by: str | None = None) -> None:
        for request in _requests.of_turn(session, self.standing.thread):
            if request.status == "open" and request.id not in keep:
                _requests.close(session, request, "superseded", self.desk.clock(), None, by)

    def settle(
        self,
        conclude: Callable[[Session], Status],
        *,
        last: bool,
        error: str | None = None,
        queued: bool = False,
        run: Row | None = None,
    ) -> None:
        """Record how the thread stands. The `last` time gives up the lease too, saving a commit.

        `run` holds further columns of the run that this ends.
        """
        thread = {"checkpoint_id": checkpoint_id(self.snapshot), "queued": int(queued)}
        thread |= {"lease": None} if last else {}

        def record(session: Session) -> None:
            status, now = conclude(session), self.desk.clock()
            _threads.update(
                session, self.handle.thread.id, now, status=status, error=error, **thread
            )
            if self._run_id:
                outcome = {"status": "stalled" if status == "running" else status, "error": error}
                _runs.end(session, self._run_id, now, **outcome | (run or {}))

        self.write(record)
        self._is_held, self._run_id = not last, None

    def adopt_outside_changes(self) -> None:
        """Bring the ledger up to date with what was done to the thread without a Runner."""
        if not self.standing.has_drifted(self.look()):
            return
        pauses = [*map(pause_of, self.snapshot.interrupts), *self.desk.breakpoints(self.snapshot)]
        unfinished: Status = "stalled" if self.snapshot.tasks else "done"

        def conclude(session: Session) -> Status:
            waiting_on = self.open_requests(session, pauses)
            self.supersede(session, keep=waiting_on)
            return "waiting" if waiting_on else unfinished

        self.settle(conclude, last=False)

    def leave(self, *, release: bool) -> None:
        """Stop the heartbeat. A lease that is not released runs out by itself."""
        self.desk.store.heartbeat.drop(self.handle.lease)
        if release and self._is_held:
            try:
                self.handle.write(lambda session: _threads.release(session, self.handle.lease))
            except (StoreError, LeaseLostError) as error:
                logger.debug("The lease was not released: %s", error)
