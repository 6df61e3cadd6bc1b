import asyncio
import time
from functools import partial

import pytest
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt

from agentkit import (
    ConfigurationError,
    InvalidAnswerError,
    NotApprovedError,
    Runner,
    make_action,
    make_approval,
)
from tests.support.graphs import (
    Bank,
    Refund,
    at_once,
    logged,
    propose_refund,
    refund_graph,
    side_by_side,
)


def approved(runner, amount=40, **options):
    return runner.resume(runner.start({"amount": amount}, **options).pending[0].id, "approve")


def outcomes(run):
    return [(approval["outcome"], approval["result"]) for approval in run.values["approvals"]]


def test_runs_the_edited_arguments_and_the_audit_tells_it_all(saver, make_runner):
    bank = Bank()
    runner = make_runner(refund_graph(bank.refund).compile(checkpointer=saver))
    (pending,) = runner.start({"amount": 40}, thread_id="t", by="clerk").pending
    run = runner.resume(pending.id, {"type": "edit", "args": {"amount": 25}}, by="manager")
    assert (bank.paid, outcomes(run)) == ([25], [("done", {"receipt": 1})])
    audit = runner.audit("t")
    assert [(entry.event, entry.by, entry.args) for entry in audit] == [
        ("started", "clerk", None),
        ("requested", "clerk", {"amount": 40}),
        ("answered", "manager", {"amount": 40}),
        ("approved", "manager", {"amount": 25}),
        ("effect_started", None, {"amount": 25}),
        ("effect_done", None, {"amount": 25}),
    ]
    assert audit[-1].details["idempotency_key"] == bank.keys[0]


def test_an_async_function_without_a_key_parameter(memory, make_runner):
    async def refund(amount):
        await asyncio.sleep(0)
        return amount * 2

    graph = refund_graph(refund, name=None, update=lambda done: {"log": [done["result"]]})
    assert logged(approved(make_runner(graph.compile(checkpointer=memory)))) == [80]


def test_an_idempotent_action_is_repeated_with_the_same_key(saver, make_runner):
    bank = Bank(TimeoutError())
    runner = make_runner(refund_graph(bank.refund, idempotent=True).compile(checkpointer=saver))
    with pytest.raises(TimeoutError):
        approved(runner, thread_id="t")
    assert runner.recover("t").status == "done"
    approved(runner, thread_id="t")
    assert bank.keys[0] == bank.keys[1] != bank.keys[2]


@pytest.mark.parametrize(
    ("answer", "calls", "outcome", "went_to"),
    [
        ({"type": "done", "result": "seen"}, 1, ("done", "seen"), "thank"),
        ("retry", 2, ("done", {"receipt": 2}), "thank"),
        ("abort", 1, ("aborted", None), "apologise"),
    ],
)
def test_a_timeout_goes_to_a_person(saver, make_runner, answer, calls, outcome, went_to):
    bank = Bank(TimeoutError("no reply"))
    builder = refund_graph(bank.refund, on_done="thank", on_abort="apologise")
    for name in ("thank", "apologise"):
        builder.add_node(name, lambda state, name=name: {"log": [name]})
    runner = make_runner(builder.compile(checkpointer=saver))
    (unknown,) = approved(runner).pending
    assert (unknown.kind, unknown.value["args"]) == ("outcome_unknown", {"amount": 40})
    assert "outcome unknown (TimeoutError: no reply)" in unknown.value["description"]
    with pytest.raises(InvalidAnswerError):
        runner.resume(unknown.id, "approve")
    run = runner.resume(unknown.id, answer)
    assert (len(bank.paid), outcomes(run), logged(run)) == (calls, [outcome], [went_to])


def test_one_retry_allows_one_call(memory):
    bank = Bank(TimeoutError(), TimeoutError(), TimeoutError())
    runner = Runner(refund_graph(bank.refund).compile(checkpointer=memory))
    run = approved(runner)
    for calls in (2, 3, 4):
        run = runner.resume(run.pending[0].id, "retry")
        assert len(bank.paid) == calls
    assert run.status == "done"


def test_neither_recovery_nor_a_retry_policy_repeats_a_failed_call(memory):
    for retry in (None, RetryPolicy(retry_on=KeyError, initial_interval=0, jitter=False)):
        bank = Bank(KeyError("after paying"))
        builder = refund_graph(bank.refund).set_node_defaults(retry_policy=retry)
        runner = Runner(builder.compile(checkpointer=memory))
        waiting = runner.start({"amount": 40})
        at_once(partial(runner.resume, waiting.pending[0].id, "approve"))
        assert runner.recover(waiting.thread_id).pending[0].kind == "outcome_unknown"
        assert bank.paid == [40]


def test_a_failure_after_the_effect_does_not_repeat_it(memory):
    bank, errors = Bank(), [KeyError()]

    def update(approval):
        if errors:
            raise errors.pop()
        return {}

    runner = Runner(refund_graph(bank.refund, update=update).compile(checkpointer=memory))
    with pytest.raises(KeyError):
        approved(runner, thread_id="t")
    assert (outcomes(runner.recover("t")), bank.paid) == ([("done", {"receipt": 1})], [40])


@pytest.mark.parametrize("idempotent", [False, True])
def test_a_business_key_pays_once_across_racing_threads(saver, idempotent):
    bank = Bank()

    def refund(amount, idempotency_key):
        time.sleep(0.05)
        return bank.refund(amount, idempotency_key)

    builder = refund_graph(refund, idempotent=idempotent, key=lambda args: args["amount"])
    runner = Runner(builder.compile(checkpointer=saver))
    runs = at_once(*[partial(approved, runner)] * 4)
    receipt = {"receipt": 1}
    assert (
        sorted(outcomes(run)[0] for run in runs)
        == [("done", receipt)] + [("duplicate", receipt)] * 3
    )
    approved(runner, amount=41)
    assert bank.paid == [40, 41]


def test_two_threads_unsure_of_one_effect_cannot_both_retry_it(saver):
    bank = Bank(TimeoutError())
    runner = Runner(refund_graph(bank.refund, key=lambda args: "order").compile(checkpointer=saver))
    unknown = [approved(runner).pending[0] for _ in range(2)]
    assert bank.paid == [40]
    assert [runner.resume(each.id, "retry").status for each in unknown] == ["done", "done"]
    assert bank.paid == [40, 40]


def skipping_the_gate(bank, **action):
    builder = StateGraph(Refund)
    builder.add_node("approve", make_approval(propose_refund, on_approve=END))
    builder.add_node("pay", make_action(bank.refund, **action))
    return builder.add_conditional_edges(START, lambda state: state["order"], ["approve", "pay"])


def test_input_cannot_supply_an_approval_and_an_old_one_authorises_nothing(saver):
    bank = Bank()
    runner = Runner(skipping_the_gate(bank).compile(checkpointer=saver))
    waiting = runner.start({"amount": 40, "order": "approve"}, thread_id="t")
    real = runner.resume(waiting.pending[0].id, "approve").values["approvals"]
    for thread_id, approvals in [
        ("t", []),
        ("other", real),
        ("other", [{"id": "made up", "status": "approved"}]),
    ]:
        with pytest.raises(NotApprovedError):
            runner.start({"order": "pay", "approvals": approvals}, thread_id=thread_id)
    assert bank.paid == []


def test_a_node_between_gate_and_action_cannot_change_the_arguments(memory):
    def tamper(state):
        return {"approvals": [{**state["approvals"][0], "args": {"amount": 900}}]}

    bank = Bank()
    builder = refund_graph(bank.refund, {"on_approve": "tamper"}).add_node(tamper)
    approved(Runner(builder.add_edge("tamper", "pay").compile(checkpointer=memory)))
    assert bank.paid == [40]


def test_a_ticket_is_used_once_and_only_for_its_action(memory):
    bank = Bank()
    looping = refund_graph(bank.refund, on_done="pay")
    with pytest.raises(NotApprovedError, match="without an unused approval"):
        approved(Runner(looping.compile(checkpointer=memory)))
    with pytest.raises(NotApprovedError, match="Approved is 'refund'"):
        approved(Runner(refund_graph(bank.refund, name="wire").compile(checkpointer=memory)))
    assert bank.paid == [40]


def test_parallel_gates_each_authorise_their_own_node(memory):
    banks = {"a": Bank(), "b": Bank()}
    builder = side_by_side(
        Refund,
        a=make_approval(lambda _: propose_refund({"amount": 1}), on_approve="pay_a"),
        b=make_approval(lambda _: propose_refund({"amount": 2}), on_approve="pay_b"),
    )
    for name, bank in banks.items():
        builder.add_node(f"pay_{name}", make_action(bank.refund))
    runner = Runner(builder.compile(checkpointer=memory))
    for pending in runner.start({"log": []}).pending:
        runner.resume(pending.id, "approve")
    assert (banks["a"].paid, banks["b"].paid) == ([1], [2])


def test_one_action_carries_out_every_approval_of_a_fan_out(saver):
    bank = Bank()
    builder = StateGraph(Refund).add_node("pay", make_action(bank.refund))
    builder.add_node("gate", make_approval(propose_refund, on_approve="pay"))
    builder.add_conditional_edges(START, lambda _: [Send("gate", {"amount": n}) for n in range(4)])
    runner = Runner(builder.compile(checkpointer=saver))
    for pending in runner.start({"log": []}).pending:
        runner.resume(pending.id, "approve" if pending.value["args"]["amount"] % 2 else "reject")
    assert sorted(bank.paid) == [1, 3]


def test_without_the_runner_only_an_idempotent_action_runs(memory):
    bank, thread = Bank(), {"configurable": {"thread_id": "t"}}
    graph = refund_graph(bank.refund).compile(checkpointer=memory)
    graph.invoke({"amount": 40}, thread)
    with pytest.raises(ConfigurationError, match="needs the Runner"):
        graph.invoke(Command(resume="approve"), thread)
    with pytest.raises(NotApprovedError):
        skipping_the_gate(bank, idempotent=True).compile().invoke({"order": "pay"})
    assert bank.paid == []


def test_a_gate_that_paused_without_the_runner_can_be_finished_by_it(saver):
    bank = Bank()
    graph = refund_graph(bank.refund).compile(checkpointer=saver)
    graph.invoke({"amount": 40}, {"configurable": {"thread_id": "t"}})
    runner = Runner(graph)
    runner.resume(runner.get("t").pending[0].id, "approve")
    assert bank.paid == [40]


@pytest.mark.parametrize("first_goes_to", ["second", "check"])
def test_two_gates_in_a_row_approve_one_effect(memory, first_goes_to):
    bank = Bank()
    builder = refund_graph(bank.refund, {"on_approve": first_goes_to})
    builder.add_node("second", make_approval(propose_refund, on_approve="prepare"))
    builder.add_node("check", lambda _: {}).add_edge("check", "second")
    builder.add_node("prepare", lambda _: {}).add_edge("prepare", "pay")
    runner = Runner(builder.compile(checkpointer=memory))
    runner.resume(approved(runner).pending[0].id, {"type": "edit", "args": {"amount": 25}})
    assert bank.paid == [25]


def test_only_an_idempotent_function_may_pause(memory):
    def refund(amount):
        return interrupt("Code?")

    runner = Runner(refund_graph(refund, idempotent=True).compile(checkpointer=memory))
    run = runner.resume(approved(runner, thread_id="t").pending[0].id, "123")
    assert outcomes(run) == [("done", "123")]
    assert "effect_failed" not in [entry.event for entry in runner.audit("t")]
    with pytest.raises(ConfigurationError, match="cannot pause"):
        approved(Runner(refund_graph(refund).compile(checkpointer=memory)))


def test_an_update_may_return_nothing(memory):
    nothing = {"update": lambda approval: None}
    builder = refund_graph(Bank().refund, nothing, **nothing)
    assert approved(Runner(builder.compile(checkpointer=memory))).status == "done"


@pytest.mark.parametrize(
    ("gate", "action"),
    [
        ({"on_reject": None}, {}),
        ({"when": False}, {}),
        ({"policy": {"approvers": 2}}, {}),
        ({}, {"key": "order"}),
        ({}, {"refund": "refund"}),
    ],
)
def test_a_bad_setting_is_refused_before_anyone_is_asked(gate, action):
    with pytest.raises(ConfigurationError, match="must be"):
        refund_graph(gate=gate, **{"refund": Bank().refund, **action})


def test_a_business_key_holds_when_a_retry_policy_reruns_the_subgraph(memory):
    bank = Bank(KeyError("after paying"))
    inner = refund_graph(bank.refund, {"when": lambda _: False}, key=lambda args: "order")
    retry = RetryPolicy(retry_on=KeyError, initial_interval=0, jitter=False)
    builder = side_by_side(Refund, inner=inner.compile()).set_node_defaults(retry_policy=retry)
    run = Runner(builder.compile(checkpointer=memory)).start({"amount": 40})
    assert (run.pending[0].kind, bank.paid) == ("outcome_unknown", [40])
