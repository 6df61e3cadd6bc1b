"""Plays a case through the Runner's public methods, and has the oracle judge each operation."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from itertools import count

from langgraph.graph import START

import agentkit
from agentkit import AgentKitError, UnknownThreadError
from tests.generated import operations as op
from tests.generated.clocks import Clocks
from tests.generated.machines import Invocation, Machine
from tests.generated.oracle import Oracle
from tests.generated.plans import has_notices, has_waits
from tests.generated.processes import dying_quietly
from tests.generated.rules import View, is_about_an_undo, subject_of
from tests.generated.services import Services, undo_of

# Lets the same cases run on 0.2.0, to show that they find its faults.
KNOWS_OF_RENAMING = hasattr(agentkit, "GraphChangedError")
MOST_CALLS_TO_FINISH = 60


def play(case, url, counts=None):
    """Raises `ViolationError` at the first broken guarantee. `counts` gets what really happened."""
    clocks = Clocks(case.clock_offsets)
    driver = Driver(case, url, clocks, Counter() if counts is None else counts)
    with clocks.installed(), dying_quietly():
        try:
            for operation in case.operations:
                driver.apply(operation)
            driver.finish()
        finally:
            driver.close()


class Driver:
    def __init__(self, case, url, clocks, counts):
        self._case, self._url, self._clocks, self._counts = case, url, clocks, counts
        self._services = Services(clocks)
        self._thread_id = self._services.name
        self._has_timers = has_notices(case.steps) or has_waits(case.steps)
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
        self._counts["undone payments"] += len(self._services.undone)
        for event, name in COUNTED_EVENTS.items():
            self._counts[name] += len(self._view.entries(event))

    def apply(self, operation):
        self._counts["operations"] += 1
        match operation:
            case op.Call():
                self._call(operation)
            case op.Race(calls) if self._view.inbox or (self._has_timers and self._view.run):
                self._race(calls)
            case op.RaceTimeout(call) if self._view.waits:
                self._race_timeout(call)
            case op.Restart(number):
                self._counts["restarts"] += 1
                self._stop(number)
            case op.PassTime(seconds):
                self._clocks.skipped += seconds
                self._oracle.judge(self._look())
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
        """Says yes to everything and lets timeouts come, with no more faults."""
        for _ in range(MOST_CALLS_TO_FINISH):
            if self._view.has_ended:
                break
            if self._view.inbox or self._view.status != "waiting":
                self.apply(op.Call(op.Answer(), self._current))
            elif not any(each.until for each in self._view.waits):
                self.apply(op.Call(op.Signal(), self._current))
            else:
                self.apply(op.PassTime())
                self.apply(op.Call(op.Sweep(), self._current))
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
        """Stands in for waiting for a lease, which goes by the database's own clock."""
        database = self._machine(self._current).database
        database.write(lambda session: session.execute(sql, thread=self._thread_id))

    def _look(self):
        runner = self._machine(self._current).runner
        with suppress(UnknownThreadError):
            run, inbox = runner.get(self._thread_id), runner.inbox(thread_id=self._thread_id)
            self._view = View(run, inbox, runner.audit(self._thread_id))
            if self._has_timers:
                self._view = replace(self._view, is_listed=self._thread_id in runner.stalled())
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
            if self._has_timers:
                self._execute(
                    "UPDATE agentkit_deliveries SET held_until = 0 WHERE thread_id = :thread"
                )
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

    def _race_timeout(self, call):
        self._counts["signals that race a timeout"] += 1
        sweeper, sender = self._machine(1 - call.machine), self._machine(call.machine)
        sweeps = []

        def run_out_of_time():
            self._clocks.skipped += op.A_WHILE
            sweeps.append(pool.submit(sweeper.call, self._invocation(op.Sweep())))
            wait(sweeps, timeout=0.05)  # a head start, which ends at the sender's locks

        with ThreadPoolExecutor(1) as pool, sender.process.trap("in commit", 1, run_out_of_time):
            outcome = sender.call(self._invocation(call.what), call.is_async)
        self._oracle.judge(self._look(), [outcome, *(sweep.result() for sweep in sweeps)])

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
            case op.Signal():
                return self._signal(what)
            case _ if status is None:
                return self._message(op.Message())
            case op.Answer() if inbox:
                return self._answer(inbox[what.which % len(inbox)], what)
            case op.Answer() if status == "done" and self._last_request:
                return self._answer(self._last_request, what)
            case op.Sweep(defer):
                return Invocation("sweep", (), {"defer": defer})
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

    def _signal(self, what):
        self._counts["signals"] += 1
        awaited = (each.event for each in self._view.waits if each.event)
        event, payload = what.event or next(awaited, "packed"), f"event {next(self._numbers)}"
        options = {"by": payload, "defer": what.defer}
        options |= {"idempotency_key": payload if what.has_key else None}
        invocation = Invocation("signal", (self._thread_id, event, payload), options)
        if what.has_key:
            self._last_sent = invocation
        return invocation

    def _answer(self, request, what):
        self._counts[f"answers to {request.kind}"] += 1
        options = {"by": f"person {next(self._numbers)}", "defer": what.defer}
        options["roles"] = [
            "manager" if what.as_manager and request.kind == "approval" else "clerk"
        ]
        self._last_request = request
        self._last_sent = Invocation(
            "resume", (request.id, self._decide(request, what.yes)), options
        )
        return self._last_sent

    def _decide(self, request, yes):
        subject = subject_of(request)
        if is_about_an_undo(request):
            if self._services.was_undone(subject):
                return "done"
            if yes:
                self._services.repaired.add(undo_of(subject))
            return "retry" if yes else "abort"
        match request.kind:
            case "approval":
                return "approve" if yes else "reject"
            case "outcome_unknown" if self._services.payments[subject]:
                paid = self._services.paid_versions[subject]
                return "done" if request.value["args"].get("version", paid) == paid else "abort"
            case "outcome_unknown":
                return "retry" if yes else "abort"
        if yes:
            self._services.repaired.add(subject)
        return "retry" if yes else "skip"


COUNTED_EVENTS = {
    "event_taken": "waits ended by an event",
    "wait_timed_out": "waits ended by time",
    "looked_up": "lookups",
    "reminded": "reminders",
    "escalated": "escalations",
}
FAULT_NAMES = {
    op.Kill: "kills",
    op.Cancel: "cancelled calls",
    op.CloseStream: "closed streams",
    op.Drain: "drains",
}
