from contextlib import suppress
from functools import partial

import pytest
from langgraph.types import Command, interrupt
from pydantic import BaseModel, field_validator

from agentkit import (
    ApprovalPolicy,
    ConfigurationError,
    InvalidAnswerError,
    NotAllowedError,
    NotApprovedError,
    NotPendingError,
    Runner,
)
from tests.support.graphs import Bank, Clock, at_once, logged, propose_refund, refund_graph


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def under(saver, bank, clock):
    def runner(gate=None, propose=propose_refund, **policy):
        gate = {"policy": ApprovalPolicy(**policy), **(gate or {})}
        builder = refund_graph(bank.refund, gate, propose, idempotent=True)
        builder.add_node("lapsed", lambda state: {"log": ["lapsed"]})
        return Runner(builder.compile(checkpointer=saver), clock=clock)

    return runner


def ask(runner, **options):
    return runner.start({"amount": 40}, thread_id="t", **options).pending[0].id


def test_a_quorum_needs_distinct_named_people(under, bank):
    runner = under(approvers=2)
    request = ask(runner)
    with pytest.raises(NotAllowedError, match="by="):
        runner.resume(request, "approve")
    run = runner.resume(request, "approve", by="manager")
    assert (run.status, run.pending[0].votes, bank.paid) == ("waiting", ["manager"], [])
    with pytest.raises(NotAllowedError, match="already approved"):
        runner.resume(request, "approve", by=" Manager")
    run = runner.resume(request, "approve", by="director")
    assert (run.values["approvals"][0]["by"], bank.paid) == (["manager", "director"], [40])


def test_votes_at_once_all_count_and_pay_once(under, bank):
    runner = under(approvers=3)
    vote = partial(runner.resume, ask(runner), "approve")
    results = at_once(*(partial(vote, by=f"voter {n}") for n in range(6)))
    assert sum(isinstance(result, NotPendingError) for result in results) == 3
    assert bank.paid == [40]


def test_each_role_must_be_among_the_approvers(under, bank):
    runner = under(roles=["finance", "legal"])
    request = ask(runner)
    for answer in ("approve", "reject"):
        with pytest.raises(NotAllowedError, match="finance or legal"):
            runner.resume(request, answer, by="intern", roles=["support"])
    for accountant in ("first", "second"):
        assert runner.resume(request, "approve", by=accountant, roles="finance").status == "waiting"
    runner.resume(request, "approve", by="counsel", roles=["legal"])
    assert bank.paid == [40]


def test_the_requester_may_withdraw_but_not_approve_or_edit(under, bank):
    runner = under()
    request = ask(runner, by="clerk")
    for answer in ("approve", {"type": "edit", "args": {"amount": 1}}):
        with pytest.raises(NotAllowedError, match="someone else"):
            runner.resume(request, answer, by="CLERK")
    assert (runner.resume(request, "reject", by="clerk").status, bank.paid) == ("done", [])

    runner = under(propose=lambda state: propose_refund(state) | {"requested_by": "customer"})
    with pytest.raises(NotAllowedError):
        runner.resume(ask(runner), "approve", by="customer")
    runner = under(allow_self_approval=True)
    runner.resume(ask(runner, by="clerk", supersede=True), "approve", by="clerk")
    assert bank.paid == [40]


def test_one_rejection_outweighs_earlier_votes(under, bank):
    runner = under(approvers=2)
    request = ask(runner)
    runner.resume(request, "approve", by="manager")
    (approval,) = runner.resume(request, "reject", by="director").values["approvals"]
    assert (approval["status"], approval["by"], bank.paid) == ("rejected", ["director"], [])


def test_an_edit_voids_earlier_votes_and_the_old_id(under, bank):
    runner = under(approvers=2)
    old = ask(runner)
    runner.resume(old, "approve", by="manager")
    (new,) = runner.resume(old, {"type": "edit", "args": {"amount": 900}}, by="director").pending
    assert (new.value["args"], new.votes, bank.paid) == ({"amount": 900}, ["director"], [])
    with pytest.raises(NotPendingError, match="superseded by director"):
        runner.resume(old, "approve", by="owner")
    runner.resume(new.id, "approve", by="manager")
    assert bank.paid == [900]
    votes = [
        (e.by, e.args["amount"]) for e in runner.audit("t") if e.event in ("voted", "answered")
    ]
    assert votes == [("manager", 40), ("director", 900), ("manager", 900)]


def test_a_quorum_cannot_carry_an_edit_past_a_validator(under, bank):
    class Even(BaseModel):
        amount: int

        @field_validator("amount")
        @classmethod
        def is_even(cls, amount):
            assert amount % 2 == 0
            return amount

    runner = under({"args_schema": Even}, approvers=2)
    edit = {"type": "edit", "args": {"amount": 7}}
    (edited,) = runner.resume(ask(runner), edit, by="manager").pending
    with pytest.raises(InvalidAnswerError):
        runner.resume(edited.id, "approve", by="director")
    assert (runner.inbox(), bank.paid) == ([edited], [])


@pytest.mark.parametrize("paused_by_runner", [True, False])
def test_a_direct_resume_does_not_pass_the_gate(under, bank, paused_by_runner):
    runner, thread = under(approvers=2), {"configurable": {"thread_id": "t"}}
    if paused_by_runner:
        ask(runner)
    else:
        runner.graph.invoke({"amount": 40}, thread)
    runner.resume(runner.get("t").pending[0].id, "approve", by="manager")
    for _ in range(3):
        with suppress(NotApprovedError):
            runner.graph.invoke(Command(resume="approve"), thread)
    assert bank.paid == []
    runner.resume(runner.get("t").pending[0].id, "approve", by="director")
    assert bank.paid == [40]


def test_a_late_answer_finds_the_request_rejected(under, bank, clock):
    runner = under(approvers=2, expires_in=60)
    request = ask(runner)
    clock.now += 59
    assert runner.resume(request, "approve", by="manager").status == "waiting"
    clock.now += 1
    assert (runner.inbox(), runner.stalled(), runner.get("t").status) == ([], ["t"], "stalled")
    with pytest.raises(NotPendingError, match="expired") as late:
        runner.resume(request, "approve", by="director")
    (approval,) = runner.get("t").values["approvals"]
    assert (late.value.outcome, approval["status"], approval["by"]) == ("expired", "expired", [])
    assert bank.paid == []


def test_a_sweep_a_recovery_or_new_input_applies_an_expiry(under, bank, clock):
    runner = under({"on_expire": "lapsed"}, expires_in=60)
    for thread_id in ("swept", "recovered", "restarted"):
        runner.start({"amount": 40}, thread_id=thread_id)
    assert runner.sweep() == []
    clock.now += 61
    runs = [runner.recover("recovered"), runner.start({"amount": 1}, thread_id="restarted")]
    runs += runner.sweep()
    assert [(run.status, *logged(run)) for run in runs] == [
        ("done", "lapsed"),
        ("waiting", "lapsed"),
        ("done", "lapsed"),
    ]
    assert bank.paid == []


@pytest.mark.parametrize("policy", [{"approvers": 0}, {"expires_in": 0}, {"expires_in": "1h"}])
def test_a_bad_policy_is_refused(policy):
    with pytest.raises(ConfigurationError, match=next(iter(policy))):
        ApprovalPolicy(**policy)


def test_an_edit_that_a_quorum_carries_goes_to_on_edit(under):
    runner = under({"on_edit": "lapsed"}, approvers=2)
    run = runner.resume(ask(runner), {"type": "edit", "args": {"amount": 25}}, by="ann")
    assert logged(runner.resume(run.pending[0].id, "approve", by="bob")) == ["lapsed"]


def test_an_answer_also_applies_the_expiry_of_a_request_beside_it(make_runner, saver, bank, clock):
    builder = refund_graph(bank.refund, {"policy": ApprovalPolicy(expires_in=10)})
    builder.add_node("ask", lambda _: {"order": interrupt("Which order?")}).set_entry_point("ask")
    runner = make_runner(builder.compile(saver), clock=clock)
    runner.start({"amount": 40})
    clock.now += 11
    [request] = runner.inbox()

    run = runner.resume(request.id, "A")

    assert (run.status, run.values["approvals"][0]["status"], bank.paid) == ("done", "expired", [])
