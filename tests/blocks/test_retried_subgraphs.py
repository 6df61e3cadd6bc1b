"""An action with no gate, in a subgraph that fails after it and is called again."""

import threading
from contextlib import closing, suppress
from itertools import count

import pytest
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableLambda
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt

from agentkit import ConfigurationError, Runner, make_action, make_undo, make_wait
from tests.support.graphs import side_by_side
from tests.support.shop import Order, Shop, to

ORDER = {"order": "A"}


def in_a_row(**nodes):
    return StateGraph(Order).add_sequence([*nodes.items()]).add_edge(START, next(iter(nodes)))


def failing(*on_calls):
    calls = count(1)

    def fail(state):
        if next(calls) in on_calls:
            raise ConnectionError

    return fail


def quoting():
    """Each call has another price."""
    prices = count(10)
    return lambda state: {"amount": next(prices)}


def paying(shop, **options):
    return shop.action("pay", args=lambda s: {"for": s["order"], "sum": s.get("amount")}, **options)


def paid(shop):
    return [(args["for"], args["sum"]) for _, args, _ in shop.calls]


def looping(graph):
    def call(state):
        while True:
            with suppress(ConnectionError):
                return graph.invoke(state)

    return call


RETRIES = {
    "handler": lambda graph: (graph, {"error_handler": to("order")}),
    "policy": lambda graph: (
        graph,
        {"retry_policy": RetryPolicy(initial_interval=0, jitter=False)},
    ),
    "with_retry": lambda graph: (graph.with_retry(wait_exponential_jitter=False), {}),
    "except": lambda graph: (looping(graph), {}),
}


def retried(how, graph):
    node, options = RETRIES[how](graph)
    return StateGraph(Order).add_node("order", node, **options).add_edge(START, "order")


@pytest.mark.parametrize("has_memory", [None, True])
@pytest.mark.parametrize("how", RETRIES)
def test_a_retry_pays_once_though_the_price_has_changed(memory, make_runner, how, has_memory):
    shop = Shop()
    pay = in_a_row(pay=paying(shop)).compile()
    inner = in_a_row(quote=quoting(), pay=pay, book=failing(1, 2)).compile(checkpointer=has_memory)
    run = make_runner(retried(how, inner).compile(checkpointer=memory)).start(ORDER)
    assert (run.status, paid(shop)) == ("done", [("A", 10)])


@pytest.mark.parametrize("how", RETRIES)
def test_the_next_round_after_a_retry_pays_again(memory, how):
    shop = Shop()
    inner = in_a_row(pay=paying(shop), book=failing(1)).compile()
    builder = retried(how, inner)
    builder.add_conditional_edges("order", lambda state: ["order"] * (len(state["approvals"]) < 2))
    Runner(builder.compile(checkpointer=memory)).start(ORDER)
    assert len(paid(shop)) == 2


@pytest.mark.parametrize("how", RETRIES)
def test_a_replay_that_comes_to_the_failed_call_again_does_not_pay_there(memory, how):
    shop = Shop()
    inner = in_a_row(check=failing(1), pay=paying(shop), ask=lambda s: {"log": [interrupt("?")]})
    runner = Runner(retried(how, inner.compile()).compile(checkpointer=memory))
    run = runner.start(ORDER)
    while run.pending:
        run = runner.resume(run.pending[0].id, "go")
    assert (run.status, len(paid(shop))) == ("done", 1)


@pytest.mark.parametrize("how", RETRIES)
def test_a_function_that_fails_after_its_subgraph_has_ended_pays_once(memory, how):
    shop, book = Shop(), failing(1)
    inner = in_a_row(quote=quoting(), pay=paying(shop)).compile()
    function = RunnableLambda(lambda state: book(inner.invoke(state)))
    Runner(retried(how, function).compile(checkpointer=memory)).start(ORDER)
    assert paid(shop) == [("A", 10)]


@pytest.mark.parametrize("is_subgraph", [True, False])
@pytest.mark.parametrize("how", RETRIES)
def test_a_task_whose_caller_is_retried_pays_once_a_round(memory, how, is_subgraph):
    shop, book = Shop(), failing(1)
    inner = in_a_row(pay=paying(shop)).compile() if is_subgraph else paying(shop)
    pay = task(lambda state: inner.invoke(state) and None, name="pay")
    function = RunnableLambda(lambda state: book(pay(ORDER).result()) or {"log": ["round"]})
    builder = retried(how, function)
    builder.add_conditional_edges("order", lambda state: ["order"] * (len(state["log"]) < 2))
    Runner(builder.compile(checkpointer=memory)).start(ORDER)
    assert len(paid(shop)) == 2


def test_equal_calls_at_the_same_time_each_pay(memory):
    keys, together = set(), threading.Barrier(3, timeout=20)

    def pay(idempotency_key):
        keys.add(idempotency_key)
        together.wait()

    inner = in_a_row(pay=make_action(pay, args=lambda state: {}, idempotent=True)).compile()
    builder = side_by_side(Order, seats=lambda state: {"log": [len(inner.batch([ORDER] * 3))]})
    Runner(builder.compile(checkpointer=memory)).start(ORDER)
    assert len(keys) == 3


def test_a_handler_that_calls_the_subgraph_itself_pays_once(memory):
    shop = Shop()
    inner = in_a_row(pay=paying(shop), book=failing(1)).compile()
    builder = StateGraph(Order).add_edge(START, "order")
    builder.add_node("order", inner, error_handler=lambda state: inner.invoke(state))
    Runner(builder.compile(checkpointer=memory)).start(ORDER)
    assert len(paid(shop)) == 1


def test_the_id_that_a_reducer_gives_a_message_does_not_make_the_input_another(memory):
    class Chat(Order, MessagesState):
        pass

    shop = Shop()
    inner = side_by_side(Chat, quote=quoting()).add_edge("quote", "pay")
    inner = inner.add_sequence([("pay", paying(shop)), ("book", failing(1))]).compile()
    order = RunnableLambda(lambda state: inner.invoke(ORDER | {"messages": [HumanMessage("Buy")]}))
    Runner(retried("handler", order).compile(checkpointer=memory)).start(ORDER)
    assert paid(shop) == [("A", 10)]


def test_leaving_a_stream_early_is_no_failure(memory):
    shop = Shop()
    inner = in_a_row(pay=paying(shop)).compile()

    def seats(state):
        for _ in range(3):
            with closing(inner.stream(state, stream_mode="updates")) as updates:
                next(updates)

    Runner(side_by_side(Order, seats=seats).compile(checkpointer=memory)).start(ORDER)
    assert len(paid(shop)) == 3


@pytest.mark.parametrize("how", ["policy", "with_retry"])
@pytest.mark.parametrize("block", [make_undo(), make_wait("packed")])
def test_a_retry_that_would_abandon_an_undo_or_a_wait_is_refused(memory, how, block):
    Runner(retried("policy", block).compile(checkpointer=memory))
    outer = in_a_row(outer=retried(how, in_a_row(block=block).compile()).compile())
    with pytest.raises(ConfigurationError, match=r"'order/block'.*error handler"):
        Runner(outer.compile(checkpointer=memory))


def test_an_abort_holds_in_the_retry(memory):
    shop = Shop()
    shop.before["pay"] = [TimeoutError()]
    inner = in_a_row(pay=paying(shop), book=failing(1)).compile()
    runner = Runner(retried("policy", inner).compile(checkpointer=memory))
    run = runner.resume(runner.start(ORDER).pending[0].id, "abort")
    assert (run.status, shop.done) == ("done", [])


def test_a_retry_that_gets_less_far_does_not_change_the_order_of_the_undo(memory):
    shop, goes_on = Shop(), iter(["pay", "undo"])
    inner = in_a_row(hold=shop.action("hold")).add_node("undo", make_undo())
    inner.add_sequence([("pay", paying(shop)), ("book", failing(1))])
    inner.add_conditional_edges("hold", lambda state: next(goes_on))
    Runner(retried("handler", inner.compile()).compile(checkpointer=memory)).start(ORDER)
    assert shop.done == ["hold", "pay", "unpay", "unhold"]


def test_a_failure_that_is_caught_and_retried_by_an_edge_pays_once(memory):
    shop = Shop()
    inner = in_a_row(pay=paying(shop), book=failing(1)).compile()

    def order(state):
        try:
            return inner.invoke(state)
        except ConnectionError:
            return Command(goto="order", update={"log": ["failed"]})

    Runner(side_by_side(Order, order=order).compile(checkpointer=memory)).start(ORDER)
    assert len(paid(shop)) == 1


def test_a_handler_that_goes_on_to_another_order_pays_for_that_one(memory, caplog):
    shop = Shop()
    builder = StateGraph(Order).add_edge(START, "order")
    builder.add_node(
        "order",
        in_a_row(pay=paying(shop), book=failing(1)).compile(),
        error_handler=lambda state: Command(goto="order", update={"order": "B"}),
    )
    Runner(builder.compile(checkpointer=memory)).start(ORDER)
    assert paid(shop) == [("A", None), ("B", None)]
    assert "pass key=" in caplog.text


def test_equal_calls_that_end_well_each_pay_also_after_a_recovery(memory):
    shop = Shop()
    inner = in_a_row(pay=paying(shop), book=failing(1)).compile()
    builder = side_by_side(Order, order=lambda s: {"log": [len(inner.invoke(s)) for _ in "abc"]})
    runner = Runner(builder.compile(checkpointer=memory))
    with pytest.raises(ConnectionError):
        runner.start(ORDER, thread_id="t")
    assert (runner.recover("t").status, len(paid(shop))) == ("done", 3)


def test_a_send_in_a_retry_does_not_take_the_payment_of_another(memory):
    shop, orders = Shop(), iter(["A", "BA"])
    inner = StateGraph(Order).add_node("pay", paying(shop)).add_node("book", failing(1))
    inner.add_conditional_edges(START, lambda s: [Send("pay", {"order": o}) for o in next(orders)])
    graph = retried("handler", inner.add_edge("pay", "book").compile()).compile(checkpointer=memory)
    Runner(graph).start(ORDER, config={"max_concurrency": 1})
    assert paid(shop) == [("A", None), ("B", None)]
