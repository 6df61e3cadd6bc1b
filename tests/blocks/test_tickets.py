"""The ledger says which approvals are still to be carried out, whatever the graph's shape."""

from contextlib import nullcontext, suppress

import pytest
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send
from typing_extensions import TypedDict

from agentkit import (
    ApprovalPolicy,
    ApprovalState,
    ConfigurationError,
    NotAllowedError,
    NotApprovedError,
    Runner,
    make_action,
    make_approval,
)
from tests.support.graphs import Bank, propose_refund, refund_graph


class Order(ApprovalState, total=False):
    order: str
    receipt: str


def gate(who, to):
    def propose(state):
        return {"name": "refund", "args": {"order": state["order"]}, "description": who}

    return make_approval(propose, on_approve=to)


def paying(paid, **options):
    def refund(order):
        paid.append(order)
        return f"receipt for {order}"

    return make_action(refund, **options)


def idle(state):
    return {}


def two_sign_offs(paid):
    builder = StateGraph(Order).add_node("manager", gate("manager", "between"))
    builder.add_node("between", idle).add_node("finance", gate("finance", "log"))
    return builder.add_node("log", idle).add_edge("log", "pay").add_node("pay", paying(paid))


def answer_all(runner, input, rejecting=()):
    run = runner.start(input, thread_id="t")
    while run.pending:
        request = run.pending[0]
        matter = (request.value["description"], request.value["args"]["order"])
        run = runner.resume(request.id, "reject" if matter in rejecting else "approve")
    assert run.status == "done"
    return run


def test_two_sign_offs_pay_once_though_a_subgraph_writes_the_first_back(make_runner, saver):
    builder = two_sign_offs(paid := []).add_edge(START, "manager").add_edge("between", "finance")
    notify = StateGraph(Order).add_node(idle).add_edge(START, "idle").compile()
    builder.add_node("notify", notify).add_edge("between", "notify")
    runner = make_runner(builder.compile(saver))

    answer_all(runner, {"order": "A"})

    assert paid == ["A"]
    assert [entry.event for entry in runner.audit("t")].count("voided") == 1


def test_a_sign_off_that_a_send_hides_is_void_after_a_rejection(make_runner, saver):
    builder = two_sign_offs(paid := [])
    builder.add_conditional_edges(START, lambda _: [Send("manager", {"order": o}) for o in "AB"])
    builder.add_conditional_edges(
        "between", lambda state: [Send("finance", each["args"]) for each in state["approvals"]]
    )
    answer_all(make_runner(builder.compile(saver)), {}, rejecting=[("finance", "B")])
    assert paid == ["A"]


def test_subgraphs_whose_gates_share_a_name_keep_their_approvals(make_runner, saver):
    def asking_for(order):
        inner = StateGraph(Order).add_edge(START, "approve")
        proposal = {"name": "refund", "args": {"order": order}}
        return inner.add_node("approve", make_approval(lambda _: proposal, on_approve=END))

    steps = [(order, asking_for(order).compile()) for order in "AB"]
    builder = StateGraph(Order).add_sequence([*steps, ("pay", paying(paid := []))])

    run = answer_all(make_runner(builder.add_edge(START, "A").compile(saver)), {})

    assert paid == ["A", "B"]
    assert [each["subgraph"] for each in run.values["approvals"]] == ["A/", "B/"]


def billing(paid, checkpointer=None):
    inner = StateGraph(Order).add_node("approve", gate("anyone", "pay"))
    return inner.add_node("pay", paying(paid)).add_edge(START, "approve").compile(checkpointer)


def test_two_calls_of_a_subgraph_in_one_node_are_two_matters(make_runner, saver):
    inner = billing(paid := [])

    def bill_twice(state):
        for _ in range(2):
            inner.invoke({"order": "A"})

    builder = StateGraph(Order).add_node(bill_twice).add_edge(START, "bill_twice")
    answer_all(make_runner(builder.compile(saver)), {})
    assert paid == ["A", "A"]


def test_a_later_call_of_a_subgraph_does_not_take_the_ticket_of_an_earlier_one(saver):
    inner = StateGraph(Order).add_node("approve", gate("anyone", "check"))
    inner.add_node("check", idle).add_node("pay", paying(paid := [])).add_edge(START, "approve")
    inner.add_conditional_edges("check", lambda state: END if state["order"] == "A" else "pay")
    compiled = inner.compile()

    def bill(state):
        for order in "AB":
            compiled.invoke({"order": order})

    answer_all(Runner(StateGraph(Order).add_node(bill).add_edge(START, "bill").compile(saver)), {})
    assert paid == ["B"]


def test_an_action_that_a_send_reaches_takes_only_the_ticket_that_it_is_sent(saver):
    builder = StateGraph(Order).add_node("approve", gate("anyone", "sort")).add_node("sort", idle)
    builder.add_conditional_edges(START, lambda _: [Send("approve", {"order": o}) for o in "AB"])
    builder.add_conditional_edges(
        "sort", lambda state: [Send("pay", {"approvals": state["approvals"][1:]})]
    )
    answer_all(Runner(builder.add_node("pay", paying(paid := [])).compile(saver)), {})
    assert paid == ["B"]


def test_a_policy_cannot_put_back_the_amount_that_a_person_has_edited(saver):
    bank = Bank()
    builder = refund_graph(bank.refund, {"on_approve": "audit"})
    builder.add_node("audit", make_approval(propose_refund, on_approve="pay", when=lambda _: False))
    runner = Runner(builder.compile(saver))
    [request] = runner.start({"amount": 900}).pending

    run = runner.resume(request.id, {"type": "edit", "args": {"amount": 10}})

    assert (run.pending[0].value["args"], bank.paid) == ({"amount": 900}, [])


def around(subgraph):
    return StateGraph(Order).add_node("inner", subgraph).add_edge(START, "inner")


@pytest.mark.parametrize("unsaved", [billing([], False), around(billing([])).compile(False)])
def test_a_gate_within_a_subgraph_that_saves_nothing_is_refused(make_runner, memory, unsaved):
    runner = make_runner(around(unsaved).compile(memory))
    with pytest.raises(ConfigurationError, match="checkpointer=False"):
        runner.start({"order": "A"})
    assert runner.inbox() == []


def test_any_other_subgraph_that_saves_nothing_runs(make_runner, memory):
    inner = StateGraph(Order).add_node("print", lambda _: {"receipt": "printed"})
    builder = around(inner.add_edge(START, "print").compile(False))
    run = make_runner(builder.compile(memory)).start({})
    assert run.values["receipt"] == "printed"


def test_two_tickets_may_update_one_plain_key(make_runner, saver):
    builder = StateGraph(Order).add_node("approve", gate("anyone", "pay"))
    builder.add_conditional_edges(START, lambda _: [Send("approve", {"order": o}) for o in "AB"])
    builder.add_node("pay", paying(paid := [], update=lambda done: {"receipt": done["result"]}))

    run = answer_all(make_runner(builder.compile(saver)), {})

    assert (paid, run.values["receipt"]) == (["A", "B"], "receipt for B")


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def circular():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    "result",
    [{"wei": 20 * 10**18}, -(2**70), "\ud800", b"\xff", float("nan"), nested(400), circular()],
    ids=["65 bits", "negative", "surrogate", "bytes", "nan", "deep", "circular"],
)
def test_a_paid_thread_finishes_whatever_the_result(saver, result):
    calls = []
    runner = Runner(refund_graph(lambda amount: calls.append(amount) or result).compile(saver))

    run = runner.resume(runner.start({"amount": 5}, thread_id="t").pending[0].id, "approve")

    assert (run.status, run.values["approvals"][0]["outcome"], calls) == ("done", "done", [5])
    assert runner.start({"amount": 6}, thread_id="t").status == "waiting"


def test_a_number_beyond_64_bits_keeps_its_digits(memory):
    runner = Runner(refund_graph(lambda amount: {"wei": 20 * 10**18}).compile(memory))
    run = runner.resume(runner.start({"amount": 5}).pending[0].id, "approve")
    assert run.values["approvals"][0]["result"] == {"wei": "20000000000000000000"}


def test_a_retry_needs_one_of_the_gates_roles(saver):
    bank, policy = Bank(TimeoutError()), ApprovalPolicy(roles=["finance"])
    runner = Runner(refund_graph(bank.refund, {"policy": policy}).compile(saver))
    request = runner.start({"amount": 5}, by="clerk").pending[0]
    [doubt] = runner.resume(request.id, "approve", by="cfo", roles=["finance"]).pending

    with pytest.raises(NotAllowedError, match="needs the role finance"):
        runner.resume(doubt.id, "retry", by="clerk")

    assert bank.paid == [5]
    assert runner.resume(doubt.id, "retry", by="cfo", roles=["finance"]).status == "done"
    assert bank.paid == [5, 5]


def test_a_business_key_in_doubt_is_not_reused_for_another_amount(saver):
    bank = Bank(TimeoutError())
    builder = refund_graph(bank.refund, idempotent=True, key=lambda args: "ORD-1")
    runner = Runner(builder.compile(saver))
    with suppress(TimeoutError):
        runner.resume(runner.start({"amount": 100}, thread_id="first").pending[0].id, "approve")

    second = runner.resume(runner.start({"amount": 30}).pending[0].id, "approve")

    assert (second.pending[0].kind, bank.paid) == ("outcome_unknown", [100])
    [done] = runner.recover("first").values["approvals"]
    assert (done["outcome"], done["args"]) == ("done", {"amount": 100})


def test_a_gate_after_a_finished_subgraph_is_answered_at_any_depth(make_runner, saver):
    finished = StateGraph(Order).add_node(idle).add_edge(START, "idle").compile()
    middle = around(finished).add_node("billing", billing(paid := [])).add_edge("inner", "billing")
    runner = make_runner(around(middle.compile()).compile(saver))
    [request] = runner.start({"order": "A"}).pending
    assert (runner.resume(request.id, "approve").status, paid) == ("done", ["A"])


@pytest.mark.parametrize("sees", [Order, TypedDict("Nothing", {})], ids=["shared", "private"])
@pytest.mark.parametrize(("answer", "expected"), [("approve", ["B"]), ("reject", [])])
def test_a_gate_that_leads_into_a_subgraph_is_overruled_by_the_gate_there(
    saver, sees, answer, expected
):
    def proposing(order, on_approve):
        proposal = {"name": "refund", "args": {"order": order}}
        return make_approval(lambda _: proposal, on_approve=on_approve)

    finance = StateGraph(Order, input_schema=sees).add_node("approve", proposing("B", END))
    builder = StateGraph(Order).add_node("clerk", proposing("A", "finance"))
    builder.add_node("finance", finance.add_edge(START, "approve").compile())
    builder.add_node("pay", paying(paid := [])).add_edge(START, "clerk").add_edge("finance", "pay")
    runner = Runner(builder.compile(saver))
    [second] = runner.resume(runner.start({}).pending[0].id, "approve").pending

    with nullcontext() if expected else pytest.raises(NotApprovedError):
        runner.resume(second.id, answer)

    assert paid == expected
