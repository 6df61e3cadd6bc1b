from datetime import timedelta

import pytest

from agentkit import ApprovalPolicy, ConfigurationError, NotAllowedError, Runner
from tests.support.graphs import Bank, Clock, at_once, refund_graph

POLICY = {"roles": "finance", "remind_after": 60, "escalate_after": 120, "escalate_to": "manager"}
MANAGER = {"by": "m", "roles": "manager"}


class Office:
    def __init__(self, saver, errors=(), hook=None, **policy):
        self.clock, self.bank, self.told = Clock(), Bank(*errors), []
        graph = refund_graph(self.bank.refund, {"policy": ApprovalPolicy(**POLICY | policy)})
        hooks = [self.told.append, *filter(None, [hook])]
        self.runner = Runner(graph.compile(checkpointer=saver), clock=self.clock, on_request=hooks)
        self.id = self.runner.start({"amount": 40}, thread_id="t", by="clerk").pending[0].id

    def after(self, seconds):
        self.clock.now += seconds
        assert at_once(*[self.runner.sweep] * 3) == [[]] * 3
        self.runner.sweep()
        return [pending.notice for pending in self.told]


def test_a_reminder_and_an_escalation_are_each_told_once(saver):
    office = Office(saver, expires_in=timedelta(days=1))
    assert office.after(59) == [None]
    assert office.after(1) == office.after(30) == [None, "reminder"]
    with pytest.raises(NotAllowedError, match="finance"):
        office.runner.resume(office.id, "approve", **MANAGER)
    assert office.after(30) == office.after(600) == [None, "reminder", "escalation"]
    assert (office.told[-1].id, office.told[-1].escalated_to) == (office.id, ["manager"])
    office.runner.resume(office.id, "approve", **MANAGER)
    assert office.bank.paid == [40]
    events = [entry.event for entry in office.runner.audit("t")]
    assert events[1:5] == ["requested", "reminded", "escalated", "answered"]


def test_the_manager_may_answer_before_any_sweep_has_run(memory):
    office = Office(memory)
    office.clock.now += 120
    assert office.runner.resume(office.id, "approve", **MANAGER).status == "done"
    assert office.after(0) == [None]


def test_a_late_sweep_tells_only_what_still_holds(memory):
    assert Office(memory).after(500) == [None, "escalation"]


def test_an_expired_request_gets_no_reminder_and_a_deferring_sweep_leaves_it_listed(saver):
    office = Office(saver, expires_in=300)
    office.clock.now += 300
    office.runner.sweep(defer=True)
    assert (len(office.told), office.runner.stalled()) == (1, ["t"])
    assert office.runner.recover("t").values["approvals"][0]["status"] == "expired"
    assert office.runner.stalled() == []


def test_a_reminder_that_fails_is_sent_again_to_that_target_alone(saver):
    seen = []

    def flaky(pending):
        seen.append(pending.notice)
        if len(seen) == 2:
            raise ConnectionError

    assert Office(saver, hook=flaky).after(60) == [None, "reminder"]
    assert seen == [None, "reminder", "reminder"]


def test_a_notice_that_comes_due_during_a_slow_delivery_is_not_lost(saver):
    seen = []

    def slow(pending):
        seen.append(pending.notice)
        if pending.notice == "reminder":
            office.clock.now += 60
            Runner(office.runner.graph, clock=office.clock).sweep()

    office = Office(saver, hook=slow)
    office.after(60)
    assert (seen[-1], office.told[-1].notice) == ("escalation", "escalation")


def test_a_manager_stands_in_for_one_role_and_the_other_rules_hold(memory):
    office = Office(memory, roles=["finance", "legal"])
    office.after(120)
    with pytest.raises(NotAllowedError, match="made this request"):
        office.runner.resume(office.id, "approve", by="clerk", roles="manager")
    assert office.runner.resume(office.id, "approve", **MANAGER).status == "waiting"
    assert office.runner.resume(office.id, "approve", by="l", roles="legal").status == "done"


def test_an_edit_does_not_put_the_escalation_off(saver):
    office = Office(saver, approvers=2)
    office.after(100)
    edit = {"type": "edit", "args": {"amount": 30}}
    (edited,) = office.runner.resume(office.id, edit, by="f", roles="finance").pending
    assert office.after(20) == [None, "reminder", None, "escalation"]
    office.runner.resume(edited.id, "approve", **MANAGER)
    assert office.bank.paid == [30]


def test_the_manager_may_also_retry_what_they_approved(memory):
    office = Office(memory, errors=[TimeoutError()])
    office.after(120)
    (doubt,) = office.runner.resume(office.id, "approve", **MANAGER).pending
    assert office.runner.resume(doubt.id, "retry", **MANAGER).status == "done"


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ({"escalate_to": "manager"}, "needs escalate_after"),
        ({"remind_after": 0}, "above 0"),
        ({"escalate_after": 60, "expires_in": timedelta(minutes=1)}, "less than expires_in"),
    ],
)
def test_bad_settings(policy, words):
    with pytest.raises(ConfigurationError, match=words):
        ApprovalPolicy(**policy)
