"""Judges what `on_request` is told by the docstrings of `ApprovalPolicy` and `Runner.sweep`."""

from collections import Counter

from tests.generated.operations import Kill
from tests.generated.plans import ESCALATE_AFTER, REMIND_AFTER
from tests.generated.rules import Rule, require


class NoticeOracle:
    def __init__(self, services, gate_of, age):
        self._services, self._gate_of, self._age = services, gate_of, age
        self._heard = 0
        self._told = set()
        self._told_for_good = set()  # What a killed call told may be told again.

    def judge(self, view, outcomes):
        was_killed = any(isinstance(outcome.fault, Kill) for outcome in outcomes)
        news = self._services.told[self._heard :]
        self._heard += len(news)
        for request in news:
            notice = request.id, request.notice
            require(notice not in self._told_for_good, Rule.NOTICE_REPEATED, notice)
            require(request.notice in (None, *self._due(request)), Rule.NOTICE_EARLY, notice)
            self._told.add(notice)
            if not was_killed:
                self._told_for_good.add(notice)
        recorded = Counter((e.pending_id, e.event) for e in view.entries("reminded", "escalated"))
        require(set(recorded.values()) <= {1}, Rule.NOTICE_REPEATED, recorded)
        for request in view.inbox:
            shown = getattr(request, "notice", None)  # 0.2.0 has none
            require(shown in (None, *self._due(request)), Rule.NOTICE_EARLY, (request.id, shown))
        if outcomes and all(o.invocation.method == "sweep" and not o.fault for o in outcomes):
            for request in view.inbox:
                # An escalation takes the place of a reminder that is still to be given.
                for notice in self._due(request)[-1:]:
                    require((request.id, notice) in self._told, Rule.NOTICE_MISSED, notice)

    def _due(self, request):
        if request.kind != "approval":
            return []
        gate, age = self._gate_of(request), self._age(request.id)
        is_due = {
            "reminder": gate.reminds and age >= REMIND_AFTER,
            "escalation": gate.escalates and age >= ESCALATE_AFTER,
        }
        return [notice for notice in is_due if is_due[notice]]
