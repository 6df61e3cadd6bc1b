from contextlib import suppress
from itertools import count
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, Send

from agentkit import (
    ConfigurationError,
    NotApprovedError,
    RecoveryState,
    Runner,
    make_action,
    make_approval,
    make_error_handler,
    make_undo,
)
from tests.support.graphs import Log, side_by_side
from tests.support.shop import Order, Shop, outcomes, to


def paying(shop, **options):
    return shop.action("pay", undo=None, **options)


def amounts(shop):
    return [args["amount"] for _, args, _ in shop.calls]


def of_state(state):
    return {"amount": state["amount"]}


def test_runs_with_no_gate_and_the_audit_says_that_nobody_was_asked(saver, make_runner):
    shop = Shop()
    runner = make_runner(side_by_side(Order, pay=paying(shop)).compile(checkpointer=saver))
    run = runner.start({"order": "A"}, thread_id="t")
    assert (run.status, shop.done, outcomes(run)) == ("done", ["pay"], [("pay", "done")])
    _, approved, *effect = runner.audit("t")
    assert (approved.event, approved.by, approved.details) == (
        "approved",
        "policy",
        {"asked": False},
    )
    assert [entry.event for entry in effect] == ["effect_started", "effect_done"]


def test_needs_no_approvals_in_the_state(memory):
    action = make_action(
        lambda n: n * 2, args=lambda state: {"n": 4}, update=lambda done: {"log": [done["result"]]}
    )
    run = Runner(side_by_side(Log, double=action).compile(checkpointer=memory)).start({"log": []})
    assert run.values == {"log": [8]}


@pytest.mark.parametrize("error", [TimeoutError(), RuntimeError("no")])
@pytest.mark.parametrize("again", ["recover", "retry policy", "handler"])
def test_the_arguments_are_fixed_at_the_first_attempt(memory, again, error):
    class State(Order, RecoveryState):
        pass

    shop, prices = Shop(honours_keys=True), count(10)
    shop.after["pay"] = [error]
    handler = make_error_handler(
        on_retry="pay", on_escalate="pay", retry_on=lambda error: True, sleep=lambda seconds: None
    )
    options = {
        "recover": {},
        "retry policy": {
            "retry_policy": RetryPolicy(initial_interval=0, jitter=False, retry_on=Exception)
        },
        "handler": {"error_handler": handler},
    }[again]
    action = paying(shop, args=lambda state: {"amount": next(prices)}, idempotent=True)
    builder = StateGraph(State).add_node("pay", action, **options).add_edge(START, "pay")
    runner = Runner(builder.compile(checkpointer=memory))
    if again == "recover":
        with pytest.raises(type(error)):
            runner.start({"order": "A"}, thread_id="t")
        runner.recover("t")
    else:
        runner.start({"order": "A"})
    assert (amounts(shop), shop.done) == ([10, 10], ["pay"])


@pytest.mark.parametrize("again", ["recover", "retry policy", "handler"])
def test_a_subgraph_that_is_retried_does_not_repeat_what_it_had_finished(saver, make_runner, again):
    shop = Shop()
    shop.before["book"] = [ConnectionError()]
    inner = side_by_side(Order, pay=paying(shop))
    inner.add_node("book", shop.action("book", idempotent=True)).add_edge("pay", "book")
    options = {
        "recover": {},
        "retry policy": {"retry_policy": RetryPolicy(initial_interval=0, jitter=False)},
        "handler": {"error_handler": to("order")},
    }[again]
    builder = StateGraph(Order).add_node("order", inner.compile(), **options)
    builder.add_edge(START, "order").add_conditional_edges(
        "order", lambda state: ["order"] * (len(state["approvals"]) < 4)
    )
    runner = make_runner(builder.compile(checkpointer=saver))
    with suppress(ConnectionError):
        runner.start({"order": "A"}, thread_id="t")
    assert (runner.recover("t").status, shop.done) == ("done", ["pay", "book"] * 2)


def test_update_state_does_not_change_a_call_that_was_begun(memory):
    shop = Shop(honours_keys=True)
    shop.after["pay"] = [TimeoutError()]
    graph = side_by_side(Order, pay=paying(shop, args=of_state, idempotent=True))
    runner = Runner(graph.compile(checkpointer=memory))
    with pytest.raises(TimeoutError):
        runner.start({"amount": 10}, thread_id="t")
    runner.graph.update_state({"configurable": {"thread_id": "t"}}, {"amount": 900}, as_node=START)
    assert (runner.recover("t").status, amounts(shop), shop.done) == ("done", [10, 10], ["pay"])


@pytest.mark.parametrize(
    ("error", "key", "called"),
    [
        (ValueError("declined"), None, [10, 900]),
        (ValueError("declined"), lambda args: "A", [10, 900]),
        (TimeoutError(), None, [10, 10]),
        (TimeoutError(), lambda args: args["amount"], [10, 900]),
    ],
)
def test_other_arguments_are_a_new_call_only_where_that_cannot_pay_twice(
    memory, error, key, called
):
    shop = Shop(honours_keys=True)
    shop.before["pay"] = [error]
    builder = StateGraph(Order).add_edge(START, "pay")
    builder.add_node(
        "pay",
        paying(shop, args=of_state, idempotent=True, key=key),
        error_handler=lambda state: Command(goto="pay", update={"amount": 900}),
    )
    Runner(builder.compile(checkpointer=memory)).start({"amount": 10})
    assert (amounts(shop), len({*shop.keys("pay")})) == (called, len({*called}))


def test_each_turn_of_a_loop_and_each_send_is_an_effect_of_its_own(memory, make_runner):
    shop = Shop(honours_keys=True)
    builder = StateGraph(Order).add_node("pay", paying(shop, args=lambda n: {"amount": n}))
    builder.add_node("round", lambda state: {"log": [1]}).add_edge(START, "round")
    builder.add_conditional_edges(
        "round", lambda state: [Send("pay", 5)] * 2 if len(state["log"]) < 3 else []
    )
    runner = make_runner(builder.add_edge("pay", "round").compile(checkpointer=memory))
    assert len(runner.start({"log": []}).values["approvals"]) == len(shop.done) == 4


def test_a_task_that_calls_an_action_twice_is_told_that_it_cannot(memory):
    shop = Shop()
    action = paying(shop, args=of_state)
    builder = side_by_side(Order, pay=lambda state: [action.invoke({"amount": n}) for n in (1, 2)])
    with pytest.raises(ConfigurationError, match="by a Send or a loop"):
        Runner(builder.compile(checkpointer=memory)).start({"order": "A"})
    assert amounts(shop) == [1]


def test_a_release_that_renames_the_function_does_not_pay_under_a_new_key(memory):
    def release(function, **options):
        action = make_action(shop.service(function), args=of_state, idempotent=True, **options)
        return Runner(side_by_side(Order, pay=action).compile(checkpointer=memory))

    shop = Shop(honours_keys=True)
    shop.after["pay"] = [TimeoutError()]
    with pytest.raises(TimeoutError):
        release("pay").start({"amount": 1}, thread_id="t")
    with pytest.raises(NotApprovedError, match="name='pay'"):
        release("charge").recover("t")
    assert (release("charge", name="pay").recover("t").status, shop.done) == ("done", ["pay"])


def test_a_key_named_approvals_that_is_the_user_s_own_is_left_alone(memory):
    class State(TypedDict):
        order: str
        approvals: list[str]

    shop, given = Shop(), {"order": "A", "approvals": ["legal"]}
    builder = side_by_side(State, pay=shop.action("pay")).add_edge("pay", "undo")
    run = Runner(builder.add_node("undo", make_undo()).compile(checkpointer=memory)).start(given)
    assert (run.values, shop.done) == (given, ["pay", "unpay"])


def test_an_approval_goes_before_args_so_that_an_edit_is_paid(memory):
    shop = Shop()
    gate = make_approval(lambda state: {"name": "pay", "args": of_state(state)}, on_approve="pay")
    builder = side_by_side(Order, gate=gate).add_node("pay", paying(shop, args=of_state))
    runner = Runner(builder.compile(checkpointer=memory))
    (pending,) = runner.start({"amount": 900}).pending
    runner.resume(pending.id, {"type": "edit", "args": {"amount": 10}})
    assert amounts(shop) == [10]


def test_an_action_that_needs_a_gate_cannot_use_the_ticket_of_one_that_does_not(memory):
    shop = Shop()
    shop.before["pay"] = [ValueError("declined")]
    builder = StateGraph(Order).add_edge(START, "small").add_node("large", paying(shop, args=None))
    builder.add_node("small", paying(shop), error_handler=to("large"))
    with pytest.raises(NotApprovedError):
        Runner(builder.compile(checkpointer=memory)).start({"order": "A"})
    assert shop.done == []


def test_arguments_that_cannot_work_are_not_fixed(memory):
    given = [["amount"], {"amount": {1}}, {"sum": 1}, {"amount": 1}]
    action = make_action(lambda amount: amount, args=lambda state: given.pop(0))
    runner = Runner(side_by_side(Order, pay=action).compile(checkpointer=memory))
    with pytest.raises(ConfigurationError, match="must return a dict"):
        runner.start({"order": "A"}, thread_id="t")
    with pytest.raises(ConfigurationError, match="plain JSON"):
        runner.recover("t")
    with pytest.raises(TypeError, match="cannot take"):
        runner.recover("t")
    assert outcomes(runner.recover("t")) == [("pay", "done")]


def test_without_the_runner_it_needs_a_business_key_that_the_service_honours():
    shop = Shop(honours_keys=True)
    with pytest.raises(ConfigurationError, match="Runner"):
        side_by_side(Order, pay=paying(shop, idempotent=True)).compile().invoke({"order": "A"})
    keyed = paying(shop, idempotent=True, key=lambda args: args["order"])
    for _ in range(2):
        side_by_side(Order, pay=keyed).compile().invoke({"order": "A"})
    assert shop.done == ["pay"]
