"""Judges a thread by docs/guarantees.md, docs/runner.md and the blocks' pages.

What should happen follows from the plan and the accepted answers. What did happen is read from the
services and the Runner's public views. Only when a caller was cut off before the reply does the
audit trail say whether a message or an answer was accepted.
"""

import asyncio
from collections import defaultdict

from agentkit import NotAllowedError, NotPendingError, ThreadBusyError, ThreadWaitingError
from tests.generated import plans
from tests.generated.notice_oracle import NoticeOracle
from tests.generated.operations import Cancel, Drain, Kill
from tests.generated.plans import Fetch, Note, Refund, Spend, Undo, Wait, item_key, message_of
from tests.generated.rules import Rule, View, is_about_an_undo, require, subject_of
from tests.generated.services import PlannedError
from tests.generated.undo_oracle import UndoOracle
from tests.generated.wait_oracle import WaitOracle


class Oracle:
    def __init__(self, case, services):
        self._case, self._services = case, services
        self._view = View(None, [], [])
        self._messages = []
        self._steps = {}  # by the key of each task or order that the messages bring
        self._requests = {}
        self._answers = defaultdict(dict)  # by request id, then by person
        self._first_seen = {}  # when, of each message and request
        self._overdue = set()
        self._is_only_woken = False  # it was waiting, and all that it needs is a sweep
        self._failures_seen = 0
        self._was_killed = False
        self._waits = WaitOracle(services, self._steps)
        self._undos = UndoOracle(services, self._was_answered)
        self._notices = NoticeOracle(services, self._gate_of, self._age)

    def judge(self, view, outcomes=()):
        """Checks the thread after an operation, whose calls had these outcomes."""
        self._note_deadlines()
        # One answer may race its own repeat, and the one that counted must be heard first.
        for outcome in sorted(outcomes, key=_was_refused):
            self._check_error(outcome)
            if outcome.invocation.method == "start":
                self._hear_message(outcome, view)
            if outcome.invocation.method == "resume":
                self._hear_answer(outcome, view)
        self._check_effects()
        self._waits.judge(view, outcomes)
        self._undos.judge()
        self._check_questions(view)
        self._check_requests(view, outcomes)
        self._notices.judge(view, outcomes)
        self._check_endings(view, outcomes)
        if view.has_ended:
            self._check_all_is_done(view)
        self._view = view

    def judge_read(self, view):
        require(view == self._view, Rule.READ_CHANGED, self._change_to(view))

    def judge_drive_by_changed_graph(self, view, outcome):
        is_refused = type(outcome.error).__name__ == "GraphChangedError"
        require(is_refused, Rule.CHANGED_GRAPH_RAN, f"it raised {outcome.error!r}")
        # Any call gives the notices that are due. That is the clock's doing, and judged as such.
        is_unchanged = view.without_notices() == self._view.without_notices()
        require(is_unchanged, Rule.CHANGED_GRAPH_RAN, self._change_to(view))
        self.judge(view)

    def judge_end(self, view):
        require(view.has_ended, Rule.UNFINISHABLE, f"it is still {view.status}")

    def _note_deadlines(self):
        for request in self._view.inbox:
            expires = request.kind == "approval" and self._gate_of(request).expires
            if expires and self._age(request.id) >= plans.EXPIRES_IN:
                self._overdue.add(request.id)

    def _age(self, name):
        return self._services.now - self._first_seen[name]

    def _change_to(self, view):
        events = [entry.event for entry in view.audit[len(self._view.audit) :]]
        return f"from {self._view.status} to {view.status}, with the new events {events}"

    # What callers were told

    def _check_error(self, outcome):
        require(not outcome.has_run_away, Rule.UNFINISHABLE, "a call writes without end")
        if isinstance(outcome.fault, Kill):
            self._was_killed = True
            return
        explained = [PlannedError]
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
            is_fair = (view.inbox or view.waits) and not options["supersede"] and not applied
            require(is_fair, Rule.MESSAGE_LOST, f"{message} was refused")
        if applied and message not in self._messages:
            is_turned_away = isinstance(outcome.error, ThreadBusyError)
            require(not is_turned_away, Rule.MESSAGE_LOST, f"{message} was refused, yet applied")
            self._messages.append(message)
            self._steps |= _steps_by_key(self._case.steps, message)
            self._first_seen[message] = self._services.now
            self._undos.expect(self._case.steps, message)

    def _hear_answer(self, outcome, view):
        request_id, answer = outcome.invocation.arguments
        person = outcome.invocation.options["by"]
        answers = self._answers[request_id]
        records = view.entries("answered", "voted")
        is_recorded = any((entry.pending_id, entry.by) == (request_id, person) for entry in records)
        evidence = f"{answer} by {person} on {subject_of(self._requests[request_id])}"
        if self._is_too_early(outcome):
            require(not is_recorded and not _was_confirmed(outcome), Rule.ESCALATED_EARLY, evidence)
            return
        if _was_refused(outcome):
            if person not in answers:
                is_barred = isinstance(outcome.error, NotAllowedError) and _is_managers(outcome)
                require(not is_barred, Rule.ESCALATION_REFUSED, evidence)
                require(not is_recorded, Rule.SECOND_ANSWER, f"{evidence} was refused")
                require(request_id not in _ids(view.inbox), Rule.ANSWER_LOST, evidence)
            return
        if _was_confirmed(outcome):
            require(is_recorded, Rule.ANSWER_LOST, evidence)
        if _was_confirmed(outcome) or (is_recorded and person not in answers):
            require(request_id in _ids(self._view.inbox), Rule.SECOND_ANSWER, evidence)
            answers[person] = answer
            self._check_answers_agree(request_id)

    def _is_too_early(self, outcome):
        request = self._requests[outcome.invocation.arguments[0]]
        is_restricted = _is_managers(outcome) and self._gate_of(request).escalates
        return is_restricted and self._age(request.id) < plans.ESCALATE_AFTER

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
        was_asleep = self._is_only_woken or self._view.status == "waiting"
        should_run_on = outcomes and all(map(self._should_run_on, outcomes))
        is_undisturbed = not any(outcome.fault or outcome.error for outcome in outcomes)
        self._is_only_woken = was_asleep and is_undisturbed and view.status == "stalled"
        if view.is_listed is False:
            is_put_off = view.status == "running" and was_asleep and _are_sweeps(outcomes)
            is_put_off &= not any(map(_has_handed_over, outcomes))
            require(not (view.status == "stalled" or is_put_off), Rule.NOT_LISTED, view.status)
        if any(outcome.fault for outcome in outcomes):
            return
        if has_failed and not any(map(_may_keep_errors, outcomes)):
            is_told = any(isinstance(outcome.error, PlannedError) for outcome in outcomes)
            require(is_told, Rule.ERROR_SWALLOWED, f"the thread is {view.status}")
        if should_run_on:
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
                return self._view.status == "running" or self._is_only_woken
            case "signal":
                return self._view.status == "waiting" and any(
                    each.event == invocation.arguments[1] for each in self._view.waits
                )
        return True

    # Requests

    def _check_questions(self, view):
        for request in view.inbox:
            if request.id not in self._requests:
                require(self._is_due(request, view), Rule.WRONG_QUESTION, request.value)
                self._requests[request.id] = request
                self._first_seen[request.id] = self._services.now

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
            case "undo_failed", Refund(undo=undo) if undo:
                return undo.fails in ("once", "until repaired")
            case "outcome_unknown", Refund(undo=undo) if is_about_an_undo(request):
                if undo.fails in ("once", "until repaired"):
                    return True  # a refusal after a kill leaves the first call in doubt
                return not (undo.has_lookup or (undo.takes_key and self._may_repeat(subject)))
            case "outcome_unknown", Refund():
                # A declined call is not repeated once other arguments have taken its place.
                is_replaced = step.is_declined_once and step.arguments_change
                may_repeat = self._may_repeat(subject) and not (
                    is_replaced and step.lookup != "none"
                )
                settles_itself = step.lookup == "works" or may_repeat
                return not settles_itself and self._passed(subject, len(step.gates))
            case "interrupt", Fetch():
                return not self._was_answered(subject, "skip")
        return False

    def _may_repeat(self, order):
        """Whether the bank is sure to know a key that it has been sent for this order."""
        refund, age = self._steps[order], self._age(message_of(order))
        return refund.idempotent and not (refund.key_expires and age >= plans.KEY_LIFETIME)

    def _check_requests(self, view, outcomes):
        open_ids, expired = _ids(view.inbox), view.request_ids("expired")
        superseded = view.request_ids("superseded")
        require(expired <= self._overdue, Rule.EXPIRED_EARLY, expired - self._overdue)
        if superseded - self._view.request_ids("superseded"):
            is_fair = any(self._may_supersede(outcome.invocation) for outcome in outcomes)
            require(is_fair, Rule.REQUEST_LOST, "it was superseded, and no message asked for that")
        if (dropped := view.entries("wait_dropped")) != self._view.entries("wait_dropped"):
            is_fair = any(self._may_supersede(outcome.invocation) for outcome in outcomes)
            require(is_fair, Rule.WAIT_DROPPED, dropped[-1])
        for request_id in view.request_ids("requested") | self._requests.keys():
            is_closed = request_id in superseded or self._verdict(request_id) is not None
            evidence = (
                self._requests[request_id].value if request_id in self._requests else "unseen"
            )
            require(is_closed or request_id in open_ids, Rule.REQUEST_LOST, evidence)
            require(not (is_closed and request_id in open_ids), Rule.REQUEST_LINGERS, evidence)
        if view.status == "waiting":
            is_shown = (open_ids or view.waits) and _ids(view.run.pending) == open_ids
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

    def _asked(self, subject, stage=None):
        """A stage is the number of a gate, or "undo"."""
        return [
            request.id
            for request in self._requests.values()
            if (subject_of(request), _stage_of(request)) == (subject, stage)
        ]

    def _was_answered(self, subject, answer, stage=None):
        return answer in map(self._verdict, self._asked(subject, stage))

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
        aborted = (each for each in self._asked(order, None) if self._verdict(each) == "abort")
        return is_approved and all(self._is_about_a_replaced_call(order, each) for each in aborted)

    def _is_about_a_replaced_call(self, order, request_id):
        """An undo also settles a declined call, whose order other arguments went on to pay."""
        value, paid = self._requests[request_id].value, self._services.paid_versions.get(order)
        is_in_an_undo = "The run is being undone" in value["description"]
        return is_in_an_undo and paid is not None and value["args"]["version"] != paid

    def _check_effects(self):
        for order, times in self._services.payments.items():
            require(self._is_to_be_paid(order), Rule.PAID_UNAPPROVED, order)
            require(times == 1, Rule.PAID_TWICE, order)
        for (order, _), versions in self._services.versions_by_key.items():
            require(len(versions) == 1, Rule.ARGUMENTS_CHANGED, order)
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
        self._waits.judge_end(view, self._messages, cut_short)
        self._undos.judge_end(view, self._messages, cut_short)

    def _cut_short(self, view):
        """The messages whose work a later one was entitled to end."""
        ended = {message_of(key) for key in self._services.still_failing}
        superseded = view.request_ids("superseded")
        for message, entry in view.by_message(self._messages, "requested", "wait_dropped"):
            if entry.event == "wait_dropped" or entry.pending_id in superseded:
                ended.add(message)
        return ended - {self._messages[-1]}

    def _check_is_done(self, key, step, log):
        match step:
            case Refund():
                for number, gate in enumerate(step.gates):
                    if gate.asks and self._passed(key, number):
                        require(self._asked(key, number), Rule.NEVER_ASKED, f"{key}, gate {number}")
                is_left_out = step.on_error == "goes on" and key in self._services.has_failed
                if self._is_to_be_paid(key) and not is_left_out:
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
            case Note() | Undo() | Wait():
                require(key in log, Rule.WORK_SKIPPED, key)


def _steps_by_key(steps, message):
    for visit in plans.visits(steps, message):
        match step := visit.step:
            case Refund(orders=items) | Spend(sends=items):
                yield from ((item_key(visit.key, item), step) for item in range(max(items, 1)))
            case _:
                yield visit.key, step


def _stage_of(request):
    return "undo" if is_about_an_undo(request) else request.value.get("sign_off")


def _is_managers(outcome):
    return outcome.invocation.options["roles"] == ["manager"]


def _are_sweeps(outcomes):
    return {outcome.invocation.method for outcome in outcomes} == {"sweep"}


def _has_handed_over(outcome):
    """A sweep that is stopped in mid-run queues the thread for the next one."""
    is_stopped = isinstance(outcome.fault, Drain | Cancel)
    return is_stopped and not outcome.invocation.options.get("defer")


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
