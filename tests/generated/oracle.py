"""Judges a thread by docs/guarantees.md, docs/runner.md and the blocks' pages.

What should happen follows from the plan and the accepted answers. What did happen is read from the
services and the Runner's public views. Only when a caller was cut off before the reply does the
audit trail say whether a message or an answer was accepted.
"""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum

from agentkit import (
    AuditEntry,
    NotAllowedError,
    NotPendingError,
    Pending,
    Run,
    ThreadBusyError,
    ThreadWaitingError,
)
from tests.generated.operations import Cancel, Drain, Kill
from tests.generated.plans import Fetch, Note, Refund, Spend, item_key, message_of, tasks
from tests.generated.services import OutageError


class Rule(StrEnum):
    PAID_TWICE = "an order was paid twice"
    PAID_UNAPPROVED = "an order was paid without every approval"
    NOT_PAID = "an approved order was not paid"
    NEVER_ASKED = "an expected question was never asked"
    WRONG_QUESTION = "a question was asked that is not in the plan, or asked again"
    REQUEST_LOST = "a request is neither open nor accounted for"
    REQUEST_LINGERS = "a settled or expired request is still open"
    EXPIRED_EARLY = "a request expired before its time"
    ANSWER_LOST = "a valid answer was refused or lost"
    SECOND_ANSWER = "an answer counted that should have been refused"
    MESSAGE_LOST = "a message was lost, repeated or wrongly refused"
    WORK_SKIPPED = "a thread is done, but a step is not"
    ERROR_SWALLOWED = "a node's error did not reach the caller"
    UNEXPECTED_ERROR = "a call raised an error that nothing explains"
    OVERSPENT = "the model was called more often than the budget allows"
    UNDERSPENT = "the budget stopped a node with calls to spare"
    STOPPED = "a call stopped that nobody stopped"
    READ_CHANGED = "a read changed the thread"
    CHANGED_GRAPH_RAN = "a graph without the thread's node was not refused cleanly"
    UNFINISHABLE = "a thread cannot be finished"


class ViolationError(AssertionError):
    def __init__(self, rule, evidence):
        super().__init__(f"{rule}: {evidence}")
        self.rule = rule


def require(holds, rule, evidence):
    if not holds:
        raise ViolationError(rule, evidence)


@dataclass(frozen=True)
class View:
    """What the Runner shows of a thread. There is no run before its first message."""

    run: Run | None
    inbox: list[Pending]
    audit: list[AuditEntry]

    @property
    def status(self):
        return self.run and self.run.status

    def entries(self, *events):
        return [entry for entry in self.audit if entry.event in events]

    def request_ids(self, *events):
        return {entry.pending_id for entry in self.entries(*events)}


def subject_of(request):
    """The order or the task that a request is about."""
    if request.kind == "interrupt":
        return request.value["summary"]
    return request.value.get("args", {}).get("order")


class Oracle:
    def __init__(self, case, services):
        self._case, self._services = case, services
        self._view = View(None, [], [])
        self._messages = []
        self._steps = {}  # by the key of each task or order that the messages bring
        self._requests = {}
        self._answers = defaultdict(dict)  # by request id, then by person
        self._overdue = set()
        self._failures_seen = 0
        self._was_killed = False

    def judge(self, view, outcomes=()):
        """Checks the thread after an operation, whose calls had these outcomes."""
        for outcome in outcomes:
            self._check_error(outcome)
            if outcome.invocation.method == "start":
                self._hear_message(outcome, view)
            if outcome.invocation.method == "resume":
                self._hear_answer(outcome, view)
        self._check_effects()
        self._check_questions(view)
        self._check_requests(view, outcomes)
        self._check_endings(view, outcomes)
        if view.status == "done":
            self._check_all_is_done(view)
        self._view = view

    def pass_deadlines(self):
        for request in self._view.inbox:
            if request.kind == "approval" and self._gate_of(request).expires:
                self._overdue.add(request.id)

    def judge_read(self, view):
        require(view == self._view, Rule.READ_CHANGED, self._change_to(view))

    def judge_drive_by_changed_graph(self, view, outcome):
        is_refused = type(outcome.error).__name__ == "GraphChangedError"
        require(is_refused, Rule.CHANGED_GRAPH_RAN, f"it raised {outcome.error!r}")
        require(view == self._view, Rule.CHANGED_GRAPH_RAN, self._change_to(view))

    def judge_end(self, view):
        require(view.status == "done", Rule.UNFINISHABLE, f"it is still {view.status}")

    def _change_to(self, view):
        events = [entry.event for entry in view.audit[len(self._view.audit) :]]
        return f"from {self._view.status} to {view.status}, with the new events {events}"

    # What callers were told

    def _check_error(self, outcome):
        require(not outcome.has_run_away, Rule.UNFINISHABLE, "a call writes without end")
        if isinstance(outcome.fault, Kill):
            self._was_killed = True
            return
        explained = [OutageError]
        if outcome.invocation.method == "start":
            explained += [ThreadWaitingError]
        if outcome.invocation.method == "resume":
            explained += [NotPendingError, NotAllowedError]
        if isinstance(outcome.fault, Cancel):
            explained += [asyncio.CancelledError]
        if isinstance(outcome.fault, Drain):
            explained += [ThreadBusyError]  # a worker that is stopping may turn a call away
        error = outcome.error
        require(
            not error or isinstance(error, tuple(explained)), Rule.UNEXPECTED_ERROR, repr(error)
        )

    def _hear_message(self, outcome, view):
        options = outcome.invocation.options
        message = options["idempotency_key"]
        applied = sum(entry.by == options["by"] for entry in view.entries("started"))
        require(applied <= 1, Rule.MESSAGE_LOST, f"{message} was applied {applied} times")
        if _was_confirmed(outcome):
            require(applied, Rule.MESSAGE_LOST, f"{message} was confirmed and not applied")
        if _was_refused(outcome):
            is_fair = view.inbox and not options["supersede"] and not applied
            require(is_fair, Rule.MESSAGE_LOST, f"{message} was refused")
        if applied and message not in self._messages:
            is_turned_away = isinstance(outcome.error, ThreadBusyError)
            require(not is_turned_away, Rule.MESSAGE_LOST, f"{message} was refused, yet applied")
            self._messages.append(message)
            self._steps |= _steps_by_key(self._case.steps, message)

    def _hear_answer(self, outcome, view):
        request_id, answer = outcome.invocation.arguments
        person = outcome.invocation.options["by"]
        answers = self._answers[request_id]
        records = view.entries("answered", "voted")
        is_recorded = any((entry.pending_id, entry.by) == (request_id, person) for entry in records)
        evidence = f"{answer} by {person} on {subject_of(self._requests[request_id])}"
        if _was_refused(outcome):
            if person not in answers:
                require(not is_recorded, Rule.SECOND_ANSWER, f"{evidence} was refused")
                require(request_id not in _ids(view.inbox), Rule.ANSWER_LOST, evidence)
            return
        if _was_confirmed(outcome):
            require(is_recorded, Rule.ANSWER_LOST, evidence)
        if _was_confirmed(outcome) or (is_recorded and person not in answers):
            require(request_id in _ids(self._view.inbox), Rule.SECOND_ANSWER, evidence)
            answers[person] = answer
            self._check_answers_agree(request_id)

    def _check_answers_agree(self, request_id):
        answers = [*self._answers[request_id].values()]
        approvals, quorum = answers.count("approve"), self._quorum(request_id)
        verdicts = len(answers) - approvals + (approvals >= quorum)
        require(verdicts <= 1 and approvals <= quorum, Rule.SECOND_ANSWER, answers)

    def _check_endings(self, view, outcomes):
        has_failed = self._services.uncaught_failures > self._failures_seen
        self._failures_seen = self._services.uncaught_failures
        for outcome in outcomes:
            status = outcome.bystander_status
            require(status in (None, "done"), Rule.STOPPED, f"another thread's call is {status}")
        if any(outcome.fault for outcome in outcomes):
            return
        if has_failed and not any(map(_may_keep_errors, outcomes)):
            is_told = any(isinstance(outcome.error, OutageError) for outcome in outcomes)
            require(is_told, Rule.ERROR_SWALLOWED, f"the thread is {view.status}")
        if outcomes and all(self._should_run_on(outcome) for outcome in outcomes):
            is_at_rest = view.status in ("waiting", "done", "failed")
            require(is_at_rest, Rule.STOPPED, f"the thread is {view.status}")

    def _should_run_on(self, outcome):
        invocation = outcome.invocation
        if outcome.error or invocation.options.get("defer"):
            return False
        match invocation.method:
            case "start":
                return invocation.options["by"] not in [e.by for e in self._view.entries("started")]
            case "resume":
                return self._verdict(invocation.arguments[0]) is not None
            case "sweep":
                return self._view.status == "running"
        return True

    # Requests

    def _check_questions(self, view):
        for request in view.inbox:
            if request.id not in self._requests:
                require(self._is_due(request, view), Rule.WRONG_QUESTION, request.value)
                self._requests[request.id] = request

    def _is_due(self, request, view):
        subject = subject_of(request)
        step = self._steps.get(subject)
        if not step or message_of(subject) != self._messages[-1]:
            return False
        match request.kind, step:
            case "approval", Refund():
                number = request.value["sign_off"]
                return (
                    step.gates[number].asks
                    and self._passed(subject, number)
                    and set(self._asked(subject, number)) <= view.request_ids("superseded")
                )
            case "outcome_unknown", Refund():
                return not step.idempotent and self._passed(subject, len(step.gates))
            case "interrupt", Fetch():
                return not self._was_answered(subject, "skip")
        return False

    def _check_requests(self, view, outcomes):
        open_ids, expired = _ids(view.inbox), view.request_ids("expired")
        superseded = view.request_ids("superseded")
        require(expired <= self._overdue, Rule.EXPIRED_EARLY, expired - self._overdue)
        if superseded - self._view.request_ids("superseded"):
            is_fair = any(self._may_supersede(outcome.invocation) for outcome in outcomes)
            require(is_fair, Rule.REQUEST_LOST, "it was superseded, and no message asked for that")
        for request_id in view.request_ids("requested") | self._requests.keys():
            is_closed = request_id in superseded or self._verdict(request_id) is not None
            evidence = (
                self._requests[request_id].value if request_id in self._requests else "unseen"
            )
            require(is_closed or request_id in open_ids, Rule.REQUEST_LOST, evidence)
            require(not (is_closed and request_id in open_ids), Rule.REQUEST_LINGERS, evidence)
        if view.status == "waiting":
            is_shown = open_ids and _ids(view.run.pending) == open_ids
            require(is_shown, Rule.REQUEST_LOST, "the thread and the inbox disagree")

    def _may_supersede(self, invocation):
        is_failed = self._view.status == "failed"
        return invocation.method == "start" and (invocation.options["supersede"] or is_failed)

    def _gate_of(self, request):
        return self._steps[subject_of(request)].gates[request.value["sign_off"]]

    def _quorum(self, request_id):
        request = self._requests[request_id]
        return self._gate_of(request).approvers if request.kind == "approval" else 1

    def _verdict(self, request_id):
        """The answer that settled the request, if one has."""
        answers = [*self._answers[request_id].values()]
        if others := [answer for answer in answers if answer != "approve"]:
            return others[0]
        if answers and len(answers) >= self._quorum(request_id):
            return "approve"
        return "reject" if request_id in self._overdue else None

    def _asked(self, subject, sign_off=None):
        return [
            request.id
            for request in self._requests.values()
            if (subject_of(request), request.value.get("sign_off")) == (subject, sign_off)
        ]

    def _was_answered(self, subject, answer, sign_off=None):
        return answer in map(self._verdict, self._asked(subject, sign_off))

    def _passed(self, order, gates):
        """Whether the order has the approval of its first so many gates."""
        return all(
            not gate.asks or self._was_answered(order, "approve", number)
            for number, gate in enumerate(self._steps[order].gates[:gates])
        )

    # Effects

    def _is_to_be_paid(self, order):
        refund = self._steps.get(order)
        is_approved = refund and self._passed(order, len(refund.gates))
        return is_approved and not self._was_answered(order, "abort")

    def _check_effects(self):
        for order, times in self._services.payments.items():
            require(self._is_to_be_paid(order), Rule.PAID_UNAPPROVED, order)
            require(times == 1, Rule.PAID_TWICE, order)
        calls, limit = self._services.model_calls, self._case.call_limit
        require(calls <= limit, Rule.OVERSPENT, f"{calls} calls of {limit}")

    def _check_all_is_done(self, view):
        values = view.run.values
        messages = values.get("messages")
        require(messages == self._messages, Rule.MESSAGE_LOST, f"{messages} of {self._messages}")
        require(not view.inbox, Rule.REQUEST_LINGERS, "the thread is done")
        log, cut_short = {entry["id"] for entry in values["log"]}, self._cut_short(view)
        for key, step in self._steps.items():
            if message_of(key) not in cut_short:
                self._check_is_done(key, step, log)

    def _cut_short(self, view):
        """The messages whose work a later one was entitled to end."""
        ended = {message_of(key) for key in self._services.still_failing}
        messages, superseded = iter(self._messages), view.request_ids("superseded")
        for entry in view.entries("started", "requested"):
            if entry.event == "started":
                message = next(messages)
            elif entry.pending_id in superseded:
                ended.add(message)
        return ended - {self._messages[-1]}

    def _check_is_done(self, key, step, log):
        match step:
            case Refund():
                for number, gate in enumerate(step.gates):
                    if gate.asks and self._passed(key, number):
                        require(self._asked(key, number), Rule.NEVER_ASKED, f"{key}, gate {number}")
                if self._is_to_be_paid(key):
                    require(self._services.payments[key], Rule.NOT_PAID, key)
            case Fetch():
                if step.failures == "until repaired":
                    require(self._asked(key), Rule.NEVER_ASKED, f"the escalation of {key}")
                require(key in log or self._was_answered(key, "skip"), Rule.WORK_SKIPPED, key)
            case Spend() if key not in log:
                require(f"{key.partition('#')[0]} stopped" in log, Rule.WORK_SKIPPED, key)
                # A call is recorded before it is made, so a kill may waste one.
                calls, limit = self._services.model_calls, self._case.call_limit
                require(calls == limit or self._was_killed, Rule.UNDERSPENT, f"{calls} of {limit}")
            case Note():
                require(key in log, Rule.WORK_SKIPPED, key)


def _steps_by_key(steps, message):
    for key, step in tasks(steps, message):
        match step:
            case Refund(orders=items) | Spend(sends=items):
                yield from ((item_key(key, item), step) for item in range(max(items, 1)))
            case _:
                yield key, step


def _ids(requests):
    return {request.id for request in requests}


def _was_confirmed(outcome):
    return not outcome.error and not outcome.fault


def _was_refused(outcome):
    refusals = (ThreadWaitingError, NotPendingError, NotAllowedError)
    return isinstance(outcome.error, refusals) and not outcome.fault


def _may_keep_errors(outcome):
    """A sweep reports a failure as a status, and a late answer hears that it is late."""
    return outcome.invocation.method == "sweep" or _was_refused(outcome)
