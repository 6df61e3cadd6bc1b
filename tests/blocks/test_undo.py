from datetime import timedelta
from typing import TypedDict

import pytest
from langgraph.func import entrypoint
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send, interrupt

from agentkit import (
    ApprovalPolicy,
    Budget,
    BudgetState,
    ConfigurationError,
    FanOutState,
    HandoffBrief,
    NotAllowedError,
    Runner,
    make_action,
    make_approval,
    make_fan_out,
    make_undo,
    prune,
)
from tests.support.graphs import Clock, side_by_side
from tests.support.shop import Killed, Order, Shop, outcomes, saga, to

ORDER = {"order": "A"}


@pytest.fixture
def shop():
    return Shop()


def three(shop, **options):
    return {name: shop.action(name, **options) for name in ("hold", "pay", "book")}


def by_order(args):
    return args["order"]


def test_a_failure_undoes_what_was_finished_latest_first(saver, make_runner, shop):
    shop.before["book"] = [ValueError("no courier")]
    runner = make_runner(saga(**three(shop)).compile(checkpointer=saver), clock=Clock())
    run = runner.start(ORDER, thread_id="t")
    assert (run.status, shop.done) == ("done", ["hold", "pay", "unpay", "unhold"])
    assert outcomes(run) == [("hold", "undone"), ("pay", "undone"), ("book", "aborted")]
    assert len({key for *_, key in shop.calls}) == 5
    last = runner.audit("t")[-1]
    assert (last.event, last.name) == ("effect_done", "undo hold")
    assert last.details["undoes"] == shop.keys("hold")[0]


def test_undo_gets_what_it_names(memory):
    seen = []

    async def refund(result, order):
        seen.append((order, result))

    pay = make_action(lambda order, n: {"id": n}, args=lambda state: ORDER | {"n": 7}, undo=refund)
    Runner(saga(pay=pay).compile(checkpointer=memory)).start(ORDER)
    assert seen == [("A", {"id": 7})]


def test_nothing_is_done_that_its_undo_could_not_be_called_for(memory, shop):
    builder = side_by_side(Order, pay=shop.action("pay", undo=lambda charge_id: None))
    with pytest.raises(TypeError, match=r"undo of 'pay'.*charge_id"):
        Runner(builder.compile(checkpointer=memory)).start(ORDER)
    assert shop.calls == []


def test_only_this_run_is_undone_and_only_once(memory, shop):
    builder = StateGraph(Order).add_edge(START, "mail").add_edge("mail", "pay")
    builder.add_node("mail", shop.action("mail", undo=None)).add_node("pay", shop.action("pay"))
    builder.add_node("undo", make_undo(on_done="again")).add_node("again", make_undo())
    builder.add_conditional_edges("pay", lambda state: ["undo"] * (state["order"] == "B"))
    runner = Runner(builder.compile(checkpointer=memory))
    for order in "AB":
        runner.start({"order": order}, thread_id="t")
    assert [(name, args["order"]) for name, args, _ in shop.calls if "un" in name] == [
        ("unpay", "B")
    ]


def test_two_undo_nodes_side_by_side_share_the_work(memory, make_runner, shop):
    builder = saga(**three(shop)).add_node("other", make_undo()).add_edge("book", "other")
    assert make_runner(builder.compile(checkpointer=memory)).start(ORDER).status == "done"
    assert shop.done[3:] == ["unbook", "unpay", "unhold"]


@pytest.mark.parametrize("error", [TimeoutError(), KeyError("id")])
@pytest.mark.parametrize(
    ("answer", "undone"), [("done", ["unpay", "unhold"]), ("abort", ["unhold"])]
)
def test_a_person_settles_an_unknown_outcome_before_it_is_undone(
    memory, shop, error, answer, undone
):
    shop.after["pay"] = [error]
    runner = Runner(
        saga(hold=shop.action("hold"), pay=shop.action("pay")).compile(checkpointer=memory)
    )
    (pending,) = runner.start(ORDER).pending
    assert (pending.kind, pending.name, shop.done) == ("outcome_unknown", "pay", ["hold", "pay"])
    assert (runner.resume(pending.id, answer).status, shop.done[2:]) == ("done", undone)


@pytest.mark.parametrize(("when", "done"), [("after", ["pay", "unpay"]), ("before", [])])
def test_a_lookup_settles_it_with_no_further_call(memory, shop, when, done):
    getattr(shop, when)["pay"] = [ValueError("unreadable")]
    pay = shop.action("pay", lookup=shop.lookup, lookup_delay=0)
    run = Runner(saga(pay=pay).compile(checkpointer=memory)).start(ORDER)
    assert (run.status, shop.done, len(shop.keys("pay"))) == ("done", done, 1)


def test_an_idempotent_action_is_settled_by_a_repeat(memory):
    shop = Shop(honours_keys=True)
    shop.after["pay"] = [TimeoutError()]
    run = Runner(saga(pay=shop.action("pay", idempotent=True)).compile(checkpointer=memory)).start(
        ORDER
    )
    assert (run.status, shop.done) == ("done", ["pay", "unpay"])


@pytest.mark.parametrize("safeguard", ["key", "lookup", None])
def test_an_undo_that_is_killed_is_not_repeated_blindly(saver, safeguard):
    shop = Shop(honours_keys=safeguard == "key")
    shop.after["unpay"] = [Killed()]
    options = {"key": {"idempotent": True}, "lookup": {"undo_lookup": shop.lookup}, None: {}}
    runner = Runner(saga(**three(shop, **options[safeguard])).compile(checkpointer=saver))
    with pytest.raises(Killed):
        runner.start(ORDER, thread_id="t")
    run = runner.recover("t")
    if not safeguard:
        assert (run.pending[0].kind, run.pending[0].name) == ("outcome_unknown", "undo pay")
        run = runner.resume(run.pending[0].id, "done")
    assert (run.status, shop.done[3:]) == ("done", ["unbook", "unpay", "unhold"])


def test_an_undo_that_takes_no_key_is_not_idempotent(memory, shop):
    def refund(order):
        shop.done.append("refund")
        raise TimeoutError

    builder = saga(pay=shop.action("pay", idempotent=True, undo=refund))
    run = Runner(builder.compile(checkpointer=memory)).start(ORDER)
    assert (run.pending[0].kind, shop.done) == ("outcome_unknown", ["pay", "refund"])


def test_a_harmless_undo_is_tried_three_times_before_a_person_is_asked(memory):
    shop = Shop(honours_keys=True)
    shop.before["unpay"] = [ConnectionError()] * 3
    runner = Runner(saga(pay=shop.action("pay", idempotent=True)).compile(checkpointer=memory))
    (pending,) = runner.start(ORDER).pending
    assert len(shop.keys("unpay")) == 3
    assert outcomes(runner.resume(pending.id, "retry")) == [("pay", "undone")]
    assert len({*shop.keys("unpay")}) == 1


def test_an_undo_that_is_given_up_never_reads_as_a_success(saver, make_runner, shop):
    shop.before["unpay"] = [ValueError("too late")] * 2
    builder = saga(undo=make_undo(on_done="fine", on_abort="sorry"), **three(shop))
    for name in ("fine", "sorry"):
        builder.add_node(name, lambda state, name=name: {"log": [name]})
    runner = make_runner(builder.compile(checkpointer=saver))
    (pending,) = runner.start(ORDER, thread_id="t").pending
    assert (pending.kind, shop.done[3:]) == ("undo_failed", ["unbook"])
    assert "too late" in pending.value["description"]
    (pending,) = runner.resume(pending.id, "retry").pending
    run = runner.resume(pending.id, "abort")
    assert (run.status, run.values["log"], shop.done[4:]) == ("failed", ["sorry"], ["unhold"])
    assert ("pay", "not_undone") in outcomes(run)
    assert "undo pay" in runner.recover("t").error
    assert runner.stalled(include_failed=True) == ["t"]
    assert runner.start({"order": "B"}, thread_id="t").status == "done"


def test_an_answer_about_an_undo_needs_the_role_of_its_approval(memory, shop):
    shop.before["unpay"] = [ValueError("too late")]
    gate = make_approval(
        lambda state: {"name": "pay", "args": ORDER},
        on_approve="pay",
        policy=ApprovalPolicy(roles="finance"),
    )
    builder = side_by_side(Order, gate=gate).add_node("pay", shop.action("pay", args=None))
    builder.add_node("undo", make_undo()).add_edge("pay", "undo")
    runner, finance = Runner(builder.compile(checkpointer=memory)), {"by": "f", "roles": "finance"}
    (pending,) = runner.resume(runner.start(ORDER).pending[0].id, "approve", **finance).pending
    for answer in ("retry", "done", "abort"):
        with pytest.raises(NotAllowedError, match="finance"):
            runner.resume(pending.id, answer, by="clerk")
    (approval,) = runner.resume(pending.id, "retry", **finance).values["approvals"]
    assert (approval["outcome"], approval["by"]) == ("undone", ["f"])


def placing(shop, saver):
    """An order is undone when its amount is 0."""
    builder = side_by_side(Order, pay=shop.action("pay", idempotent=True, key=by_order))
    builder.add_node("undo", make_undo())
    builder.add_conditional_edges("pay", lambda state: [] if state["amount"] else ["undo"])
    runner = Runner(builder.compile(checkpointer=saver))
    return runner, lambda amount, **options: runner.start(ORDER | {"amount": amount}, **options)


def test_an_order_that_is_placed_again_after_its_refund_is_charged_under_a_new_key(saver):
    shop = Shop(honours_keys=True)
    _, place = placing(shop, saver)
    found = [outcomes(place(amount))[0][1] for amount in (0, 0, 1, 1, 0)]
    assert found == ["undone", "undone", "done", "duplicate", "duplicate"]
    assert shop.done == ["pay", "unpay", "pay", "unpay", "pay"]


def test_pruning_does_not_bring_the_key_of_an_undone_effect_back(saver):
    shop = Shop(honours_keys=True)
    _, place = placing(shop, saver)
    place(0)
    assert prune(saver, older_than=timedelta(0), drop_effects=True).effects == 2
    place(1)
    assert shop.done == ["pay", "unpay", "pay"]


@pytest.mark.parametrize(("answer", "outcome"), [("retry", "done"), ("done", "done")])
def test_an_unfinished_undo_is_never_taken_for_a_payment(saver, answer, outcome):
    shop = Shop(honours_keys=True)
    shop.before["unpay"] = [ValueError("unreadable")]
    runner, place = placing(shop, saver)
    place(0)
    (pending,) = place(1).pending
    assert "was being undone" in pending.value["description"]
    assert outcomes(runner.resume(pending.id, answer)) == [("pay", outcome)]
    assert shop.done.count("pay") == 1 + (answer == "retry")


def test_an_undo_in_a_subgraph_keeps_to_its_own_call(memory, make_runner, shop):
    def check(state):
        if state["order"] == "B":
            raise ValueError("no stock")

    one = saga(pay=shop.action("pay"), check=check, ends_in_undo=False).compile()
    builder = side_by_side(Order, open=shop.action("open"))
    builder.add_node("one", lambda state: {"log": [one.invoke(state)["order"]]})
    builder.add_conditional_edges("open", lambda state: [Send("one", {"order": o}) for o in "AB"])
    make_runner(builder.compile(checkpointer=memory)).start(ORDER)
    assert [(name, args["order"]) for name, args, _ in shop.calls if "un" in name] == [
        ("unpay", "B")
    ]


def test_it_reaches_into_subgraphs_and_guards_and_out_of_a_subgraph_with_no_action(memory, shop):
    class State(Order, BudgetState):
        pass

    inner = side_by_side(State, pay=shop.action("pay")).compile()
    builder = side_by_side(State, hold=Budget(calls=1).guard(shop.action("hold")))
    builder.add_node("inner", Budget(calls=1).guard(inner)).add_edge("hold", "inner")
    builder.add_node("tidy", side_by_side(State, undo=make_undo()).compile())
    Runner(builder.add_edge("inner", "tidy").compile(checkpointer=memory)).start(ORDER)
    assert shop.done == ["hold", "pay", "unpay", "unhold"]


@pytest.mark.parametrize("renamed", [{"pay": "charge"}, None])
def test_a_later_release_undoes_an_earlier_one_or_says_that_it_cannot(memory, shop, renamed):
    def release(name, **options):
        builder = saga(**{name: shop.action("pay"), "ask": lambda state: {"log": [interrupt("?")]}})
        return Runner(builder.compile(checkpointer=memory), **options)

    (pending,) = release("pay").start(ORDER).pending
    run = release("charge", renamed=renamed).resume(pending.id, "go")
    assert shop.done == ["pay", *["unpay"] * bool(renamed)]
    assert ["renamed=" in each.value["description"] for each in run.pending] == [True] * (
        not renamed
    )


@pytest.mark.parametrize(("has_edge", "defer"), [(False, False), (True, True), (True, False)])
def test_it_lets_a_longer_branch_end_first_or_warns(memory, shop, caplog, has_edge, defer):
    shop.before["book"] = [ValueError("no courier")]
    builder = side_by_side(Order, hold=shop.action("hold")).add_node("pay", shop.action("pay"))
    builder.add_node("book", shop.action("book"), error_handler=to("undo")).add_edge(START, "book")
    builder.add_node("undo", make_undo(on_done=None if has_edge else "tell"), defer=defer)
    builder.add_node("tell", lambda state: {"log": ["told"]}).add_edge("hold", "pay")
    builder.add_edge("undo", "tell" if has_edge else END)
    assert Runner(builder.compile(checkpointer=memory)).start(ORDER).values["log"] == ["told"]
    if has_edge and not defer:
        assert "'undo' runs beside pay" in caplog.text
    else:
        assert shop.done == ["hold", "pay", "unpay", "unhold"]


def test_without_the_runner_nothing_is_done_that_could_not_be_undone(shop):
    builder = side_by_side(Order, pay=shop.action("pay", idempotent=True, key=by_order))
    with pytest.raises(ConfigurationError, match="has an undo"):
        builder.compile().invoke(ORDER)
    assert shop.calls == []


@pytest.mark.parametrize("in_subgraph", [None, "undo", "pay"])
def test_an_undo_leaves_alone_an_action_that_is_being_retried_beside_it(memory, in_subgraph):
    shop = Shop(honours_keys=True)
    shop.after["pay"] = [TimeoutError()]
    nodes = {"undo": make_undo(), "pay": shop.action("pay", idempotent=True)}
    if in_subgraph:
        nodes[in_subgraph] = side_by_side(Order, inner=nodes[in_subgraph]).compile()
    builder = side_by_side(Order, check=lambda state: {}).add_edge("check", "cancel")
    builder.add_node("cancel", nodes["undo"]).add_node("tell", lambda state: {})
    builder.add_node("pay", nodes["pay"], error_handler=to("pay"))
    builder.add_edge(START, "pay").add_edge("cancel", "tell")
    runner = Runner(builder.compile(checkpointer=memory))
    # One task at a time, by name, so that the undo is first in the step that it shares.
    run = runner.start({"order": "A"}, config={"max_concurrency": 1})
    assert (run.status, shop.done) == ("done", ["pay"])


def test_a_lookup_that_cannot_tell_leaves_even_a_plain_error_to_a_person(memory, shop):
    def lookup():
        raise ConnectionError

    shop.after["pay"] = [ValueError("unreadable")]
    runner = Runner(saga(pay=shop.action("pay", lookup=lookup)).compile(checkpointer=memory))
    runner.resume(runner.start(ORDER).pending[0].id, "done")
    assert shop.done == ["pay", "unpay"]


def test_a_charge_that_a_new_order_has_come_to_rely_on_is_not_refunded_later(saver):
    shop = Shop(honours_keys=True)
    shop.before["unpay"] = [ValueError("unreadable")]
    runner, place = placing(shop, saver)
    (failed_refund,) = place(0).pending
    assert outcomes(runner.resume(place(1).pending[0].id, "done")) == [("pay", "done")]
    assert runner.resume(failed_refund.id, "retry").status == "done"
    assert (outcomes(place(1)), shop.done) == ([("pay", "duplicate")], ["pay"])


def test_a_spent_budget_does_not_stop_an_undo(memory, shop):
    class State(Order, BudgetState):
        pass

    def think(state):
        Budget.charge(2)
        Budget.charge(2)

    budget = Budget(cost=1)
    builder = side_by_side(State, pay=shop.action("pay")).add_edge("pay", "think")
    builder.add_node("think", budget.guard(think, on_exhausted="undo"))
    builder.add_node("undo", budget.guard(make_undo()))
    Runner(builder.compile(checkpointer=memory)).start(ORDER)
    assert shop.done == ["pay", "unpay"]


@pytest.mark.parametrize("kind", ["with a memory", "with a hidden action"])
def test_an_undo_leaves_the_earlier_calls_of_its_subgraph_alone(memory, shop, kind):
    action = shop.action("pay")
    pay = action if kind == "with a memory" else lambda state: action.invoke(state)
    inner = side_by_side(Order, pay=pay).add_node("undo", make_undo())
    inner.add_conditional_edges("pay", lambda state: ["undo"] * (state["order"] == "B"))
    builder = side_by_side(Order, one=inner.compile(checkpointer=kind == "with a memory" or None))
    builder.add_node("next", lambda state: {"order": "B"}).add_edge("next", "one")
    builder.add_conditional_edges("one", lambda state: ["next"] * (state["order"] == "A"))
    run = Runner(builder.compile(checkpointer=memory)).start(ORDER)
    assert "A" not in [args["order"] for name, args, _ in shop.calls if name == "unpay"]
    assert (shop.done[2:], len(run.pending)) == ((["unpay"], 0) if pay is action else ([], 1))


def test_an_undo_in_a_retried_subgraph_reaches_what_the_failed_call_did(memory, shop):
    in_stock = iter([True, False])
    inner = StateGraph(Order).add_node("pay", shop.action("pay")).add_node("undo", make_undo())
    inner.add_conditional_edges(START, lambda state: "pay" if next(in_stock) else "undo")
    inner.add_node("book", lambda state: 1 / 0).add_edge("pay", "book")
    builder = StateGraph(Order).add_node("order", inner.compile(), error_handler=to("order"))
    Runner(builder.add_edge(START, "order").compile(checkpointer=memory)).start(ORDER)
    assert shop.done == ["pay", "unpay"]


@pytest.mark.parametrize("order", ["card", "wallet"])
def test_one_provider_s_payment_is_never_refunded_by_another(memory, shop, order):
    card, wallet = (
        side_by_side(Order, pay=shop.action("pay", undo=shop.service(name))).compile()
        for name in ("card", "wallet")
    )
    builder = saga(
        pay=lambda state: card.invoke(state) if order == "card" else wallet.invoke(state)
    )
    run = Runner(builder.compile(checkpointer=memory)).start({"order": order})
    assert (shop.done, len(run.pending)) in [(["pay", order], 0), (["pay"], 1)]


def test_it_reaches_the_branches_of_a_fan_out(memory, shop, caplog):
    worker = side_by_side(
        TypedDict("Brief", {"objective": str}), pay=shop.action("pay", args=lambda brief: brief)
    )
    briefs = [HandoffBrief(sender="a", receiver="b", objective=each) for each in "AB"]
    fan_out = make_fan_out(lambda state: briefs, worker.compile(), on_done="undo")
    builder = side_by_side(FanOutState, fan_out=fan_out).add_node("undo", make_undo())
    Runner(builder.compile(checkpointer=memory)).start({})
    assert (shop.done, caplog.text) == (["pay", "pay", "unpay", "unpay"], "")


def test_an_order_that_was_declined_is_placed_again_under_a_new_key(memory):
    shop = Shop(honours_keys=True)
    shop.before["pay"] = [ValueError("declined")]
    builder = saga(pay=shop.action("pay", idempotent=True, key=by_order), ends_in_undo=False)
    runner = Runner(builder.compile(checkpointer=memory))
    assert [outcomes(runner.start(ORDER))[0][1] for _ in range(2)] == ["aborted", "done"]
    assert len({*shop.keys("pay")}) == 2


def test_a_release_that_drops_an_undo_leaves_what_was_paid_to_a_person(memory, shop):
    def release(**options):
        builder = saga(pay=shop.action("pay", **options), ask=lambda s: {"log": [interrupt("?")]})
        return Runner(builder.compile(checkpointer=memory))

    run = release(undo=None).resume(release().start(ORDER).pending[0].id, "go")
    assert [each.kind for each in run.pending] == ["undo_failed"]


def test_an_argument_is_not_taken_for_the_result(memory, shop):
    bet = shop.action("bet", args=lambda state: {"result": "draw"}, undo=lambda result: None)
    with pytest.raises(ConfigurationError, match="Rename the argument"):
        Runner(side_by_side(Order, bet=bet).compile(checkpointer=memory)).start(ORDER)


def test_it_refuses_an_entrypoint_where_it_could_find_nothing(memory):
    def flow(state):
        return make_undo().invoke(state)

    with pytest.raises(ConfigurationError, match="nodes of a StateGraph"):
        Runner(entrypoint(checkpointer=memory)(flow)).start({})


def test_it_can_be_an_error_handler(memory, shop):
    builder = side_by_side(Order, pay=shop.action("pay")).add_edge("pay", "book")
    builder.add_node("book", lambda state: 1 / 0, error_handler=make_undo())
    Runner(builder.compile(checkpointer=memory)).start(ORDER)
    assert shop.done == ["pay", "unpay"]
