"""Calls that come to nothing, and a function that knows of the attempt before it."""

import pytest

from agentkit import ConfigurationError, OutcomeUnknownError, Runner, make_action
from tests.support.graphs import Bank, ViaAsync, refund_graph


def runner_for(saver, refund, **options):
    routes = {"on_done": "done", "on_abort": "aborted"}
    builder = refund_graph(refund, key=lambda args: "order", **routes, **options)
    for name in ("done", "aborted", "refused"):
        builder.add_node(name, lambda state, name=name: {"log": [name]})
    return Runner(builder.compile(checkpointer=saver))


def approved(runner, thread_id=None):
    run = runner.start({"amount": 40}, thread_id=thread_id)
    return runner.resume(run.pending[0].id, "approve")


def outcome(run):
    return run.values["approvals"][-1]["outcome"]


@pytest.mark.parametrize(("on_refused", "goes_to"), [(None, "aborted"), ("refused", "refused")])
def test_a_refusal_keeps_its_result_and_frees_the_key(saver, on_refused, goes_to):
    def refusal(result):
        return "declined" if result["receipt"] == 1 else None

    bank = Bank()
    runner = runner_for(saver, bank.refund, refusal=refusal, on_refused=on_refused)
    first, *later = (approved(runner) for _ in range(3))
    assert first.values["log"] == [goes_to]
    assert first.values["approvals"][-1]["result"] == {"receipt": 1}
    assert [*map(outcome, [first, *later])] == ["refused", "done", "duplicate"]
    assert len(set(bank.keys)) == 2


def test_a_refusal_that_cannot_be_read_goes_to_a_person(memory):
    runner = runner_for(memory, Bank().refund, refusal=lambda result: result["status"])
    assert approved(runner).pending[0].kind == "outcome_unknown"


@pytest.mark.parametrize("via", [lambda runner: runner, ViaAsync])
def test_only_a_plain_no_frees_the_key_of_a_finished_call(saver, via):
    bank, answers = Bank(), {1: True, 2: True}
    runner = via(
        runner_for(saver, bank.refund, still_stands=lambda result: answers[result["receipt"]])
    )
    assert [outcome(approved(runner)) for _ in range(2)] == ["done", "duplicate"]
    answers[1] = None
    with pytest.raises(ConfigurationError, match="True or False"):
        approved(runner, "t")
    answers[1] = False
    assert [outcome(runner.recover("t")), outcome(approved(runner))] == ["done", "duplicate"]
    assert len(set(bank.keys)) == 2
    assert "effect_released" in [entry.event for entry in runner.audit("t")]


def test_still_stands_needs_a_business_key():
    with pytest.raises(ConfigurationError, match="needs key"):
        make_action(Bank().refund, still_stands=lambda: True)


def test_a_doubt_lasts_until_a_person_has_settled_it(saver):
    errors, told = [PermissionError, TimeoutError, PermissionError, OutcomeUnknownError], []

    def refund(amount, in_doubt):
        told.append(in_doubt)
        if errors:
            raise errors.pop(0)

    runner = runner_for(saver, refund, idempotent=True)
    with pytest.raises(PermissionError):
        approved(runner, "t")
    for error in (TimeoutError, PermissionError):
        with pytest.raises(error):
            runner.recover("t")
    (request,) = runner.recover("t").pending
    assert outcome(runner.resume(request.id, "retry")) == "done"
    assert told == [False, False, True, True, False]
