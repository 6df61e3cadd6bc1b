"""What each call to the Runner does, as steps that a sync or an async driver carries out."""

import logging
import secrets
from asyncio import CancelledError
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from uuid import NAMESPACE_OID, uuid4, uuid5

from langchain_core.runnables import RunnableConfig
from langgraph.runtime import RunControl
from langgraph.types import Command, StreamMode

from agentkit._common.secrets import describe
from agentkit._common.settings import check_amount
from agentkit.errors import InputError, ThreadBusyError, ThreadWaitingError
from agentkit.runner import _voting
from agentkit.runner._advance import Advance
from agentkit.runner._desk import Desk, label
from agentkit.runner._forking import ForkPoint
from agentkit.runner._shift import Shift, take_lease
from agentkit.runner._steps import Call, Steps
from agentkit.runner._validation import check_input, validated
from agentkit.runner._views import Run, pending_of
from agentkit.store import _audit, _requests, _runs
from agentkit.store._database import Session
from agentkit.store._requests import Request

logger = logging.getLogger("agentkit")


@dataclass
class Job:
    desk: Desk
    config: RunnableConfig | None = None
    context: Any = None
    wait: float = 30.0
    control: RunControl = field(default_factory=RunControl)
    defer: bool = False
    unattended: bool = False
    stream_mode: StreamMode | Sequence[StreamMode] = ()
    subgraphs: bool = False

    def __post_init__(self) -> None:
        check_amount("wait", self.wait, allow_zero=True)
        if (self.config or {}).get("configurable", {}).get("checkpoint_id"):
            raise InputError("The Runner works at a thread's head. Leave checkpoint_id out.")

    def start(
        self, input: Any, thread_id: str | None, key: str | None, by: str | None, supersede: bool
    ) -> Steps[Run]:
        if input is None or isinstance(input, Command):
            raise InputError(
                "start takes the graph's input. To answer a request use resume; "
                "to continue a thread use recover."
            )
        key = None if key is None else label("idempotency_key", key)
        by = None if by is None else label("by", by)
        if thread_id is None:
            thread_id = (self.config or {}).get("configurable", {}).get("thread_id")
        if thread_id is None:
            # A repeated key must find the thread of its first use.
            thread_id = str(uuid5(NAMESPACE_OID, f"{self.desk.name}\n{key}") if key else uuid4())
        work = partial(self._start, input, key, by, supersede)
        return (yield from self._holding(label("thread_id", thread_id), work))

    def resume(
        self, pending_id: str, answer: Any, by: str | None, roles: Collection[str]
    ) -> Steps[Run]:
        request = self.desk.request(label("pending_id", pending_id))
        _voting.check_open(request)
        ballot = _voting.Ballot(
            answer=validated(request, answer),
            by=None if by is None else label("by", by),
            roles=frozenset([roles] if isinstance(roles, str) else roles),
        )

        def check_still_open() -> None:
            _voting.check_open(self.desk.request(request.id))

        work = partial(self._resume, request.id, ballot)
        return (yield from self._holding(request.thread_id, work, check_still_open))

    def recover(self, thread_id: str) -> Steps[Run]:
        self.desk.check_known(thread_id := label("thread_id", thread_id))
        return (yield from self._holding(thread_id, self._recover))

    def fork(
        self,
        source: str,
        before: str | int,
        values: Mapping[str, Any],
        thread_id: str | None,
        by: str | None,
    ) -> Steps[Run]:
        by = None if by is None else label("by", by)
        point = ForkPoint.find(self.desk, label("thread_id", source), before, values)
        thread_id = label("new_thread_id", uuid4() if thread_id is None else thread_id)
        return (yield from self._holding(thread_id, partial(self._fork, point, by)))

    def adopt(self, thread_id: str) -> Steps[Run]:
        return self._holding(thread_id, None)

    def announce(self, requests: list[Request]) -> Steps[None]:
        """Tell the hook of each new request. One that it fails on is left for the next sweep."""
        hook, database = self.desk.on_request, self.desk.store.database
        for request in requests:
            if hook and not request.announced:
                try:
                    yield Call(partial(hook, pending_of(request)))
                    database.write(partial(_requests.mark_announced, request=request))
                except Exception as error:
                    logger.error("on_request failed for %s: %s", request.id, describe(error))

    def _holding(
        self,
        thread_id: str,
        work: Callable[[Shift], Steps[None]] | None,
        check: Callable[[], None] = lambda: None,
    ) -> Steps[Run]:
        shift = yield from take_lease(self.desk, thread_id, self.wait, self.control, check)
        # The worker that opened a request announces it, unless that worker died.
        at_rest = shift.standing.thread.status != "running"
        known = {request.id for request in shift.standing.requests if at_rest}
        failure: BaseException | None = None
        try:
            shift.adopt_outside_changes()
            if work:
                yield from work(shift)
        except BaseException as error:
            failure = error
            raise
        finally:
            # When the event loop itself shuts down, a sync node may still be running.
            shift.leave(release=not isinstance(failure, CancelledError))
            # Only now, so that the hook may answer.
            if failure is None or isinstance(failure, Exception):
                yield from self.announce([r for r in shift.standing.open if r.id not in known])
        return shift.view()

    def _start(
        self, input: Any, key: str | None, by: str | None, supersede: bool, shift: Shift
    ) -> Steps[None]:
        thread = shift.standing.thread
        read = self.desk.store.database.read
        if key and (first_run := read(partial(_runs.started_with, thread_id=thread.id, key=key))):
            if first_run == thread.turn and not self.defer:
                yield from self._recover(shift)
            return
        yield from self._finish_earlier_work(shift, supersede)
        if (waiting := [request.id for request in shift.standing.open]) and not supersede:
            raise ThreadWaitingError(
                f"Thread {thread.id!r} waits for an answer to {', '.join(waiting)}. "
                "Answer first, or pass supersede=True to void the request.",
                pending_ids=tuple(waiting),
            )
        check_input(self.desk.graph, shift.snapshot.values, input)
        turn = _new_run_id()

        def on_input(session: Session) -> None:
            shift.supersede(session, keep=set(), by=by)
            shift.begin(session, "start", turn, key, queued=self.defer)
            _audit.record(session, thread.id, "started", self.desk.clock(), by=by)

        shift.handle.thread = replace(thread, turn=turn, requester=by)
        shift.handle.on_input = on_input
        yield from self._advance(shift).from_input(input)

    def _finish_earlier_work(self, shift: Shift, supersede: bool) -> Steps[None]:
        """New input makes LangGraph drop what is unfinished: a message, or an accepted answer."""
        status = shift.standing.thread.status
        has_answer = any(request.status == "answered" for request in shift.standing.requests)
        try:
            if status == "running" or (status == "failed" and has_answer and not supersede):
                yield from self._recover(shift, is_last=False)
            else:
                yield from self._expire(shift, is_last=False)
        except Exception as error:
            error.add_note(
                "This came from the thread's unfinished earlier run, and the new input was not "
                "applied. Pass supersede=True to abandon that run."
            )
            raise
        if self.control.drain_requested:
            raise ThreadBusyError("The worker is stopping, and the new input was not applied.")

    def _fork(self, point: ForkPoint, by: str | None, shift: Shift) -> Steps[None]:
        thread, now = shift.standing.thread, self.desk.clock()
        if shift.snapshot.created_at:
            raise InputError(f"The thread {thread.id!r} exists. Give the fork a new id.")
        source = self.desk.store.database.read(partial(self.desk.thread, thread_id=point.source))
        # A turn of its own, so that no ticket of the original is valid here.
        turn = _new_run_id()
        requester = _requests.with_requester(source.requester if source else None, by)
        shift.handle.thread = replace(thread, turn=turn, requester=requester)

        def branch(session: Session) -> None:
            point.copy_to(session, thread.id)
            shift.begin(session, "fork", turn, queued=self.defer)
            origin = {"source": point.source, "step": point.step, "changed": [*dict(point.writes)]}
            _audit.record(session, thread.id, "forked", now, by=by, **origin)

        shift.write(branch)
        shift.look()
        yield from self._advance(shift).from_checkpoint()

    def _resume(self, pending_id: str, ballot: _voting.Ballot, shift: Shift) -> Steps[None]:
        if self.desk.request(pending_id).is_overdue(self.desk.clock()):
            yield from self._expire(shift)
        request = self.desk.request(pending_id)
        _voting.check_open(request)
        was_at_rest = shift.standing.thread.status == "waiting"

        def accept(session: Session) -> None:
            if _voting.cast(session, request, ballot, self.desk.clock()).status == "answered":
                shift.begin(session, "resume", _new_run_id(), queued=self.defer)

        shift.write(accept)
        for known in shift.standing.requests:
            if known.id == pending_id and known.status == "answered":
                yield from self._advance(shift).from_checkpoint(known if was_at_rest else None)

    def _recover(self, shift: Shift, is_last: bool = True) -> Steps[None]:
        thread = shift.standing.thread
        if not self.unattended:
            if thread.status in ("running", "failed", "stalled") or shift.overdue():
                yield from self._continue(shift, is_last)
        elif thread.status != "running":
            yield from self._expire(shift)
        elif thread.queued:
            yield from self._continue(shift, is_last, thread.recoveries)
        elif left := min(thread.recoveries, self.desk.max_recoveries):
            yield from self._continue(shift, is_last, left - 1)
        elif shift.overdue():
            shift.write(shift.expire_overdue)  # No node may run, so a recovery delivers it.

    def _expire(self, shift: Shift, is_last: bool = True) -> Steps[None]:
        if shift.overdue():
            yield from self._continue(shift, is_last)

    def _continue(self, shift: Shift, is_last: bool, recoveries: int | None = None) -> Steps[None]:
        def begin(session: Session) -> None:
            overdue = shift.expire_overdue(session)
            kind = "expire" if overdue else "queued" if shift.standing.thread.queued else "recover"
            queued = self.defer and is_last
            shift.begin(session, kind, _new_run_id(), queued=queued, recoveries=recoveries)

        shift.write(begin)
        yield from self._advance(shift, is_last).from_checkpoint()

    def _advance(self, shift: Shift, is_last: bool = True) -> Advance:
        return Advance(shift, self.config or {}, is_last, self.defer and is_last, self.unattended)


def _new_run_id() -> str:
    return secrets.token_hex(16)
