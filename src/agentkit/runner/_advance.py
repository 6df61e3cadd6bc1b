"""Run a held thread as far as its accepted answers take it."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.errors import GraphDrained
from langgraph.types import Command

from agentkit._common.secrets import describe
from agentkit.blocks._progress import recursion_limit
from agentkit.errors import AgentKitError, InvalidAnswerError, StoreError
from agentkit.models._meter import Meter
from agentkit.runner import _voting
from agentkit.runner._desk import checkpoint_id
from agentkit.runner._pauses import breakpoint_at, pause_of
from agentkit.runner._shift import Shift
from agentkit.runner._steps import Pass, Sleep, Steps
from agentkit.runner._timing import NodeTimer
from agentkit.runner._tool_turns import ToolTurns
from agentkit.runner._validation import refused_by_graph
from agentkit.store._database import WAIT_SECONDS, Session
from agentkit.store._handle import CONFIG_KEY
from agentkit.store._requests import Request
from agentkit.store._threads import Status


@dataclass
class Advance:
    """One run. It always ends by recording how the thread stands, unless the lease is lost.

    An answer is given to the graph only for an interrupt that is known to be current, and one at
    a time. After a crash nothing is known, so the first pass gives none and sees what is asked.

    Attributes:
        is_deferred: Run no node: save the input, if any, and leave the thread queued.
        is_unattended: Nobody waits for this run, so one that is drained is left queued.
    """

    shift: Shift
    config: RunnableConfig
    is_last: bool = True
    is_deferred: bool = False
    is_unattended: bool = False
    _delivering: Request | None = None
    _meter: Meter = field(default_factory=Meter)

    def from_input(self, input: Any) -> Steps[None]:
        return self._recorded(self._until_stopped(input, None))

    def from_checkpoint(self, answered: Request | None = None) -> Steps[None]:
        return self._recorded(self._until_stopped(None, answered))

    def _until_stopped(self, input: Any, answered: Request | None) -> Steps[None]:
        shift = self.shift
        if self.is_deferred and input is None:
            return self._stop("running", queued=True)
        delivered: set[tuple[str, str | None]] = set()
        while input is not None or not self._stands_at_breakpoint():
            self._delivering = answered
            if answered and answered.interrupt_id:
                delivered.add((answered.id, answered.interrupt_id))
                input = Command(resume={answered.interrupt_id: _voting.resume_value(answered)})
            yield from self._pass(input)
            input = None
            answered = next((r for r in shift.handle.raised.values() if r.status != "open"), None)
            if answered is None:
                return self._conclude()
            if (answered.id, answered.interrupt_id) in delivered:
                raise AgentKitError(f"The graph does not take the answer to request {answered.id}.")
        return self._settle(lambda session: "waiting")

    def _stands_at_breakpoint(self) -> bool:
        """Any pass would run through a static breakpoint, so none may start while one is open."""
        shift = self.shift
        if pauses := shift.desk.breakpoints(shift.snapshot):
            shift.write(lambda session: shift.open_requests(session, pauses))
        return any(request.interrupt_id is None for request in shift.standing.open)

    def _pass(self, input: Any) -> Steps[None]:
        handle = self.shift.handle
        turns, timer = ToolTurns(self.shift.standing.requests), NodeTimer(handle)
        handle.raised = {}
        handle.to_pause = lambda interrupt: pause_of(
            interrupt, timer.node_that_raised(interrupt), turns.call_that_raised(interrupt)
        )
        watchers = [*turns.handlers, timer, self._meter]
        callbacks = merge_configs(self.config, {"callbacks": watchers})["callbacks"]
        ours: dict[str, Any] = {"thread_id": handle.thread.id, CONFIG_KEY: handle}
        if input is None and self.shift.desk.needs_replay(self.shift.snapshot):
            ours["checkpoint_id"] = checkpoint_id(self.shift.snapshot)
        configurable = self.config.get("configurable", {}) | ours
        config: RunnableConfig = {
            **self.config,
            "callbacks": callbacks,
            "configurable": configurable,
        }
        try:
            yield Pass(input, config, only_save=self.is_deferred)
        finally:
            limit = recursion_limit({**(self.shift.desk.graph.config or {}), **self.config})
            handle.cap_used = max(handle.cap_used, len(timer.steps) / limit)
        # An async ToolNode stops at the first pause, and leaves its other calls running.
        deadline = time.monotonic() + WAIT_SECONDS
        while turns.is_busy and time.monotonic() < deadline:
            yield Sleep(0.01)
        if handle.invalid_answer:
            raise handle.invalid_answer
        self.shift.look()

    def _conclude(self) -> None:
        shift = self.shift
        raised = {request.id for request in shift.handle.raised.values()}
        breakpoints = shift.desk.breakpoints(shift.snapshot)

        def conclude(session: Session) -> Status:
            waiting_on = raised | shift.open_requests(session, breakpoints)
            if shift.snapshot.tasks and not waiting_on:
                # A breakpoint in a subgraph that LangGraph cannot see from outside.
                hidden = breakpoint_at(secrets.token_hex(8), [*shift.snapshot.next], [])
                waiting_on = shift.open_requests(session, [hidden])
            shift.supersede(session, keep=waiting_on)
            return "waiting" if waiting_on else "done"

        self._settle(conclude)

    def _recorded(self, steps: Steps[None]) -> Steps[None]:
        try:
            yield from steps
        except Exception as error:
            handle = self.shift.handle
            if handle.on_input:
                raise  # the input was never saved, so the thread is as it was
            if handle.invalid_answer and self._delivering:
                raise self._reopen(self._delivering, handle.invalid_answer) from None
            if isinstance(error, GraphDrained):
                return self._stop("running", queued=self.is_deferred or self.is_unattended)
            with suppress(StoreError):
                self._stop(
                    "running" if isinstance(error, StoreError) else "failed", describe(error)
                )
            raise

    def _stop(self, status: Status, error: str | None = None, *, queued: bool = False) -> None:
        with suppress(Exception):  # a reducer that failed the run fails this too
            self.shift.look()
        self._settle(lambda session: status, error, queued=queued)

    def _settle(
        self,
        conclude: Callable[[Session], Status],
        error: str | None = None,
        *,
        queued: bool = False,
    ) -> None:
        usage = self._meter.usage
        totals = {"tokens": usage.total_tokens, "cost": usage.cost}
        run = {
            "tokens": usage.known_tokens,
            "cost": usage.known_cost,
            "unknown": " ".join(name for name, total in totals.items() if total is None),
            "cap_used": self.shift.handle.cap_used,
        }
        run |= {"status": "deferred"} if self.is_deferred else {}
        self.shift.settle(conclude, last=self.is_last, error=error, queued=queued, run=run)

    def _reopen(self, request: Request, cause: BaseException) -> InvalidAnswerError:
        refusal = refused_by_graph(cause)

        def reopen(session: Session) -> Status:
            _voting.reopen(session, request, str(refusal), self.shift.desk.clock())
            return "waiting"

        self._settle(reopen)
        return refusal
