"""Plays a case through the Runner's public methods, and has the oracle judge each operation."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from uuid import uuid4

from langgraph.graph import START

import agentkit
from agentkit import AgentKitError, UnknownThreadError
from tests.generated import operations as op
from tests.generated.clocks import Clocks
from tests.generated.graphs import EXPIRES_IN
from tests.generated.machines import Invocation, Machine
from tests.generated.oracle import Oracle, View, subject_of
from tests.generated.services import Services

# Lets the same cases run on 0.2.0, to show that they find its faults.
KNOWS_OF_RENAMING = hasattr(agentkit, "GraphChangedError")
MOST_CALLS_TO_FINISH = 60


def play(case, url, counts=None):
    """Raises `ViolationError` at the first broken guarantee. `counts` gets what really happened."""
    clocks = Clocks(case.clock_offsets)
    driver = Driver(case, url, clocks, Counter() if counts is None else counts)
    with clocks.installed():
        try:
            for operation in case.operations:
                driver.apply(operation)
            driver.finish()
        finally:
            driver.close()


class Driver:
    def __init__(self, case, url, clocks, counts):
        self._case, self._url, self._clocks, self._counts = case, url, clocks, counts
        self._thread_id = uuid4().hex  # the graph's name too, so cases can share a database
        self._services = Services()
        self._oracle = Oracle(case, self._services)
        self._machines = {}
        self._current = 0
        self._renaming = None
        self._view = View(None, [], [])
        self._last_request = None
        self._last_sent = None
        self._numbers = count(1)

    def close(self):
        self._stop_all()
        self._counts["payments"] += self._services.payments.total()
        self._counts["model calls"] += self._services.model_calls
        self._counts["expiries"] += len(self._view.entries("expired"))
        self._counts["superseded requests"] += len(self._view.entries("superseded"))

    def apply(self, operation):
        self._counts["operations"] += 1
        match operation:
            case op.Call():
                self._call(operation)
            case op.Race(calls) if self._view.inbox:
                self._race(calls)
            case op.Restart(number):
                self._counts["restarts"] += 1
                self._stop(number)
            case op.PassDeadlines():
                self._pass_deadlines()
            case op.ReadAndRollBack(renaming) if self._view.run and not self._renaming:
                self._read_and_roll_back(renaming)
            case op.DriveAndRollBack() if KNOWS_OF_RENAMING and not self._renaming:
                self._drive_and_roll_back()
            case op.Upgrade(renaming) if KNOWS_OF_RENAMING and not self._renaming:
                self._counts["upgrades"] += 1
                self._stop_all()
                self._renaming = renaming
            case _:
                self._counts["operations"] -= 1  # it does not apply to the thread as it stands

    def finish(self):
        """Says yes to everything, with no more faults."""
        for _ in range(MOST_CALLS_TO_FINISH):
            if self._view.status == "done":
                break
            self.apply(op.Call(op.Answer(), self._current))
        self._oracle.judge_end(self._view)

    # Machines

    def _machine(self, number):
        self._current = number
        self._clocks.switch_to(number)
        if number not in self._machines:
            self._clocks.restart(number)
            self._machines[number] = Machine(
                self._url, self._thread_id, self._case, self._services, self._renaming
            )
        return self._machines[number]

    def _stop(self, number):
        if machine := self._machines.pop(number, None):
            machine.close()

    def _stop_all(self):
        for number in [*self._machines]:
            self._stop(number)

    def _execute(self, sql):
        """Stands in for waiting, as no test can move the database's clock."""
        database = self._machine(self._current).database
        database.write(lambda session: session.execute(sql, thread=self._thread_id))

    def _look(self):
        runner = self._machine(self._current).runner
        with suppress(UnknownThreadError):
            run, inbox = runner.get(self._thread_id), runner.inbox(thread_id=self._thread_id)
            self._view = View(run, inbox, runner.audit(self._thread_id))
        return self._view

    # Operations

    def _call(self, call):
        machine = self._machine(call.machine)
        outcome = machine.call(self._invocation(call.what), call.is_async, call.fault)
        if outcome.fault:
            self._counts[FAULT_NAMES[type(outcome.fault)]] += 1
        if machine.process.is_dead:
            self._stop(call.machine)
            self._execute("UPDATE agentkit_threads SET lease_until = 0 WHERE id = :thread")
        self._oracle.judge(self._look(), [outcome])

    def _race(self, calls):
        self._counts["races"] += 1
        barrier = threading.Barrier(len(calls))

        def run(machine, invocation, is_async):
            barrier.wait()
            return machine.call(invocation, is_async)

        racers = [(self._machine(c.machine), self._invocation(c.what), c.is_async) for c in calls]
        with ThreadPoolExecutor(len(calls)) as pool:
            futures = [pool.submit(run, *racer) for racer in racers]
        self._oracle.judge(self._look(), [future.result() for future in futures])

    def _pass_deadlines(self):
        self._execute(
            f"UPDATE agentkit_requests SET expires_at = expires_at - {EXPIRES_IN + 1}"
            " WHERE thread_id = :thread AND status = 'open'"
        )
        self._oracle.pass_deadlines()
        self._oracle.judge(self._look())

    def _read_and_roll_back(self, renaming):
        self._counts["reads by a renamed release"] += 1
        runner = self._machine(self._current).runner_that_hides(renaming)
        for read in (runner.get, runner.history, runner.audit, runner.trace):
            with suppress(AgentKitError):  # it may refuse, as long as it changes nothing
                read(self._thread_id)
        runner.inbox()
        runner.stalled()
        self._oracle.judge_read(self._look())

    def _drive_and_roll_back(self):
        machine = self._machine(self._current)
        upcoming = machine.graph.get_state({"configurable": {"thread_id": self._thread_id}}).next
        if self._view.inbox or set(upcoming) - {START}:
            self._counts["drives by a renamed release"] += 1
            last_sent = self._last_sent
            invocation = self._invocation(op.Answer(yes=False))
            self._last_sent = last_sent
            outcome = machine.call(invocation, runner=machine.runner_that_hides("every node"))
            self._oracle.judge_drive_by_changed_graph(self._look(), outcome)

    # What a client would send

    def _invocation(self, what):
        inbox, status = self._view.inbox, self._view.status
        match what:
            case op.Repeat() if self._last_sent:
                return self._last_sent
            case op.Message():
                return self._message(what)
            case _ if status is None:
                return self._message(op.Message())
            case op.Answer() if inbox:
                return self._answer(inbox[what.which % len(inbox)], what)
            case op.Answer() if status == "done" and self._last_request:
                return self._answer(self._last_request, what)
            case op.Sweep():
                return Invocation("sweep", (), {})
            case op.Answer() if status == "running" and what.yes:
                return Invocation("sweep", (), {})
        return Invocation("recover", (self._thread_id,), {})

    def _message(self, what):
        message = f"m{next(self._numbers)}"
        self._counts["messages"] += 1
        options = {"thread_id": self._thread_id, "idempotency_key": message, "by": f"{message}'s"}
        options |= {"supersede": what.supersede, "defer": what.defer}
        self._last_sent = Invocation(
            "start", ({"message": message, "messages": [message]},), options
        )
        return self._last_sent

    def _answer(self, request, what):
        self._counts[f"answers to {request.kind}"] += 1
        options = {"by": f"person {next(self._numbers)}", "defer": what.defer}
        self._last_request = request
        self._last_sent = Invocation(
            "resume", (request.id, self._decide(request, what.yes)), options
        )
        return self._last_sent

    def _decide(self, request, yes):
        subject = subject_of(request)
        match request.kind:
            case "approval":
                return "approve" if yes else "reject"
            case "outcome_unknown" if self._services.payments[subject]:
                return "done"
            case "outcome_unknown":
                return "retry" if yes else "abort"
        if yes:
            self._services.repaired.add(subject)
        return "retry" if yes else "skip"


FAULT_NAMES = {
    op.Kill: "kills",
    op.Cancel: "cancelled calls",
    op.CloseStream: "closed streams",
    op.Drain: "drains",
}
