"""The rules that a case can break, and what the oracles see of a thread."""

from dataclasses import dataclass, replace
from enum import StrEnum

from agentkit import AuditEntry, Pending, Run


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
    ARGUMENTS_CHANGED = "one idempotency key was sent with different arguments"
    UNDONE_TWICE = "an order was undone twice"
    UNDONE_UNPAID = "an order was undone that was not paid, or not as it was paid"
    UNDONE_OUT_OF_SCOPE = "an order was undone that no undo node covers"
    UNDONE_OUT_OF_ORDER = "an order was undone while a later one stood"
    LEFT_STANDING = "an order stands that was to be undone"
    FALSE_ROUTE = "an undo node's route does not say whether all was undone"
    FALSE_OUTCOME = "the state does not show what became of an order"
    FALSE_ENDING = "a run's status does not say whether an undo was given up"
    EVENT_TAKEN_TWICE = "an event was taken twice"
    EVENT_LOST = "an event was lost"
    EVENT_OVERTOOK = "an event was taken before an older one"
    ENDED_TWO_WAYS = "a wait ended in more than one way"
    ENDED_WRONGLY = "a wait timed out early, or took an event that was late or not its own"
    WAIT_DROPPED = "a wait was dropped, and no message asked for that"
    WAIT_IN_INBOX = "a wait was put before people"
    NOT_LISTED = "a thread is left to run, and nothing lists it"
    NOTICE_REPEATED = "a notice was given twice"
    NOTICE_EARLY = "a notice was given that was not due"
    NOTICE_MISSED = "a sweep did not give a notice that was due"
    ESCALATED_EARLY = "a role answered before the request was escalated to it"
    ESCALATION_REFUSED = "a role was refused after the request was escalated to it"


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
    is_listed: bool | None = None  # by `stalled`, if that was asked

    @property
    def status(self):
        return self.run and self.run.status

    @property
    def waits(self):
        return getattr(self.run, "waits", [])  # 0.2.0 has none

    @property
    def is_given_up(self):
        return self.status == "failed" and "gave up" in self.run.error

    @property
    def has_ended(self):
        return self.status == "done" or self.is_given_up

    def without_notices(self):
        def plain(requests):
            return [replace(each, notice=None, escalated_to=[]) for each in requests]

        if not (notices := self.entries("reminded", "escalated")):
            return self
        run = replace(self.run, pending=plain(self.run.pending))
        audit = [entry for entry in self.audit if entry not in notices]
        return replace(self, run=run, inbox=plain(self.inbox), audit=audit)

    def by_message(self, messages, *events):
        """Each such entry, with the message in whose run it was made."""
        messages, message = iter(messages), None
        for entry in self.entries("started", *events):
            if entry.event == "started":
                message = next(messages)
            else:
                yield message, entry

    def entries(self, *events):
        return [entry for entry in self.audit if entry.event in events]

    def request_ids(self, *events):
        return {entry.pending_id for entry in self.entries(*events)}


def subject_of(request):
    """The order or the task that a request is about."""
    if request.kind == "interrupt":
        return request.value["summary"]
    return request.value.get("args", {}).get("order")


def is_about_an_undo(request):
    return request.value.get("name", "").startswith("undo ")
