"""A release whose graph differs meets the threads that an earlier one left."""

import pytest
from langgraph.graph import START, StateGraph
from langgraph.runtime import RunControl
from langgraph.types import interrupt

from agentkit import (
    ApprovalPolicy,
    ApprovalState,
    ConfigurationError,
    GraphChangedError,
    Runner,
    make_action,
    make_approval,
)
from tests.support.graphs import (
    Bank,
    Log,
    Refund,
    asking,
    chain,
    logged,
    propose_refund,
    refund_graph,
    side_by_side,
)


@pytest.fixture
def bank():
    return Bank()


def shop(bank, gate="approve", pay="pay", state=Refund, **options):
    builder = StateGraph(state).add_edge(START, gate)
    builder.add_node(gate, make_approval(propose_refund, on_approve=pay, **options))
    return builder.add_node(pay, make_action(bank.refund))


def around(inner, name="billing"):
    return StateGraph(Refund).add_node(name, inner).add_edge(START, name)


def ask(runner, thread_id="t"):
    return runner.start({"amount": 40}, thread_id=thread_id).pending[0]


def approved_and_unpaid(bank, saver):
    """The old release's Runner, with the thread stopped between its gate and its action."""
    stop = RunControl()
    old = Runner(shop(bank, update=lambda _: stop.request_drain()).compile(saver))
    assert old.resume(ask(old).id, "approve", control=stop).status == "stalled"
    return old


def test_reads_by_a_release_without_the_node_change_nothing(make_runner, saver, bank):
    old = make_runner(shop(bank).compile(saver))
    new = make_runner(shop(bank, gate="review").compile(saver))
    request, trail = ask(old), old.audit("t")

    assert (new.get("t").pending, new.inbox(), new.sweep()) == ([request], [request], [])
    new.rebuild_inbox()

    assert old.audit("t") == trail
    assert (old.resume(request.id, "approve").status, bank.paid) == ("done", [40])


def test_such_a_release_is_refused_by_name_and_spends_no_answer(make_runner, saver, bank):
    old, new = (make_runner(shop(bank, gate).compile(saver)) for gate in ("approve", "review"))
    request = ask(old)

    with pytest.raises(GraphChangedError, match=r"the node 'approve'.*renamed="):
        new.resume(request.id, "approve")
    with pytest.raises(GraphChangedError):
        new.start({"amount": 1}, thread_id="t")

    assert old.inbox() == [request]
    assert new.start({"amount": 1}, thread_id="t", supersede=True).status == "waiting"


def test_old_and_new_release_each_take_one_vote(make_runner, saver, bank):
    policy = ApprovalPolicy(approvers=2)
    old = make_runner(shop(bank, policy=policy).compile(saver))
    graph = shop(bank, "review", "pay_out", policy=policy).compile(saver)
    new = make_runner(graph, renamed={"approve": "review", "pay": "pay_out"})
    request = ask(old)

    old.resume(request.id, "approve", by="manager")

    assert (new.resume(request.id, "approve", by="director").status, bank.paid) == ("done", [40])
    later = new.resume(ask(new, "later").id, "reject", by="manager")
    assert later.values["approvals"][0]["gate"] == "review"


def test_an_accepted_approval_survives_a_renamed_action(saver, bank):
    approved_and_unpaid(bank, saver)
    graph = shop(bank, pay="pay_out").compile(saver)

    with pytest.raises(GraphChangedError, match="the node 'pay'"):
        Runner(graph).recover("t")

    assert Runner(graph, renamed={"pay": "pay_out"}).recover("t").status == "done"
    assert bank.paid == [40]


def test_a_node_may_be_renamed_twice(memory, bank):
    request = ask(Runner(shop(bank).compile(memory)))
    renamed = {"approve": "review", "review": "sign_off"}
    Runner(shop(bank, "sign_off").compile(memory), renamed=renamed).resume(request.id, "approve")
    assert bank.paid == [40]


@pytest.mark.parametrize(("outer", "gate"), [("billing", "review"), ("money", "approve")])
def test_a_subgraph_and_its_nodes_may_be_renamed(saver, bank, outer, gate):
    request = ask(Runner(around(shop(bank).compile()).compile(saver)))
    graph = around(shop(bank, gate).compile(), outer).compile(saver)
    renamed = {old: new for old, new in (("billing", outer), ("approve", gate)) if old != new}

    assert (Runner(graph).check(), Runner(graph, renamed=renamed).check()) == (["t"], [])
    Runner(graph, renamed=renamed).resume(request.id, "approve")
    assert bank.paid == [40]


def test_a_half_reached_join_goes_on_under_new_names(memory):
    def release(quick):
        builder = StateGraph(Log).add_node(quick, lambda _: {}).add_node("wait", lambda _: {})
        builder.add_node("ask", asking("Ready?")).add_node("join", lambda _: {"log": ["joined"]})
        builder.add_edge(START, quick).add_edge(START, "wait").add_edge("wait", "ask")
        return builder.add_edge([quick, "ask"], "join").compile(memory)

    [request] = Runner(release("quick")).start({}).pending
    with pytest.raises(GraphChangedError, match="the edge from"):
        Runner(release("fast")).resume(request.id, "yes")

    run = Runner(release("fast"), renamed={"quick": "fast"}).resume(request.id, "yes")
    assert logged(run) == [("Ready?", "yes"), "joined"]


@pytest.mark.parametrize("defer", [False, True])
def test_a_renamed_node_that_edges_of_both_releases_lead_to_runs_once(memory, make_runner, defer):
    def release(name):
        builder = side_by_side(quick=lambda state: {}, first=lambda state: {})
        builder.add_node("ask", lambda state: interrupt("?") and None).add_edge("first", "ask")
        builder.add_node("beside", lambda state: {}).add_edge("first", "beside")
        builder.add_node(name, lambda state: {"log": ["paid"]}, defer=defer).add_edge("ask", name)
        return builder.add_edge("quick" if defer else "beside", name).compile(checkpointer=memory)

    (pending,) = Runner(release("pay")).start({"log": []}).pending
    run = make_runner(release("charge"), renamed={"pay": "charge"}).resume(pending.id, "yes")
    assert (run.status, run.values["log"]) == ("done", ["paid"])


def test_a_breakpoint_before_a_renamed_node_is_passed_once(memory):
    def release(name):
        builder = StateGraph(Log).add_node(name, lambda _: {"log": [name]}).add_edge(START, name)
        return builder.compile(memory, interrupt_before=[name])

    [request] = Runner(release("send")).start({}).pending
    run = Runner(release("post"), renamed={"send": "post"}).resume(request.id, "continue")
    assert (run.status, logged(run)) == ("done", ["post"])


def test_a_dropped_key_holds_nothing_up_and_is_there_after_a_rollback(saver, bank):
    class Leaner(ApprovalState):
        amount: int

    old = Runner(shop(bank).compile(saver, interrupt_before=["pay"]))
    new = Runner(shop(bank, state=Leaner).compile(saver, interrupt_before=["pay"]))
    run = old.start({"amount": 40, "order": "A"}, thread_id="t")

    for answer in ("approve", "continue"):
        run = new.resume(run.pending[0].id, answer)

    assert (run.status, bank.paid, "order" in run.values) == ("done", [40], False)
    assert old.get("t").values["order"] == "A"


def test_another_graph_with_the_default_name_leaves_the_thread_alone(saver, bank):
    ours, other = approved_and_unpaid(bank, saver), Runner(chain(asking("Why?")).compile(saver))

    with pytest.raises(GraphChangedError, match="a name of its own"):
        other.recover("t")

    assert (ours.recover("t").status, bank.paid) == ("done", [40])


def test_a_subgraph_that_a_function_calls_is_stopped_before_it_skips_work(saver, bank):
    def release(gate):
        inner = shop(bank, gate).compile()
        return Runner(around(lambda state: inner.invoke(state)).compile(saver))

    request = ask(release("approve"))
    with pytest.raises(GraphChangedError, match="billing/approve"):
        release("review").resume(request.id, "approve")

    assert (release("approve").recover("t").status, bank.paid) == ("done", [40])


def test_check_lists_only_the_threads_that_would_be_stranded(make_runner, saver, bank):
    old = approved_and_unpaid(bank, saver)
    ask(old, "waiting")
    old.resume(ask(old, "finished").id, "reject")

    def stranded(*names, **options):
        return make_runner(shop(bank, *names).compile(saver), **options).check()

    assert stranded() == stranded("review", renamed={"approve": "review"}) == []
    assert (stranded("review"), stranded("approve", "pay_out")) == (["waiting"], ["t"])
    assert "the node 'approve'" in stranded("review")[0].reason


def test_threads_of_another_release_do_not_crowd_out_a_sweep(memory, bank):
    old, new = (Runner(shop(bank, gate).compile(memory)) for gate in ("approve", "review"))
    for number in range(101):
        old.resume(ask(old, str(number)).id, "approve", defer=True)
    new.start({"amount": 1}, thread_id="new", defer=True)

    assert [run.thread_id for run in new.sweep()] == ["new"]
    assert len(new.check()) == 101


@pytest.mark.parametrize("renamed", [{"approve": "reveiw"}, {"pay": "approve"}, ["approve"]])
def test_a_rename_that_fits_no_node_is_refused(memory, bank, renamed):
    with pytest.raises(ConfigurationError, match="renamed"):
        Runner(shop(bank).compile(memory), renamed=renamed)


def test_a_pause_in_a_renamed_node_takes_its_answer(memory):
    def release(name):
        builder = StateGraph(Log).add_node(name, lambda _: {"log": [interrupt(1), interrupt(2)]})
        return builder.add_edge(START, name).compile(memory)

    old, new = Runner(release("ask")), Runner(release("poll"), renamed={"ask": "poll"})
    run = old.resume(old.start({}).pending[0].id, "one")
    assert logged(new.resume(run.pending[0].id, "two")) == ["one", "two"]


@pytest.mark.parametrize(("before", "after"), [(None, True), (True, None), (None, False)])
def test_a_subgraph_with_another_checkpointer_is_named(memory, bank, before, after):
    old, new = (Runner(around(shop(bank).compile(c)).compile(memory)) for c in (before, after))
    request = ask(old)

    assert "the `checkpointer` that 'billing'" in new.check()[0].reason
    with pytest.raises(GraphChangedError):
        new.resume(request.id, "approve")

    assert (old.resume(request.id, "approve").status, bank.paid) == ("done", [40])


@pytest.mark.parametrize("join", [False, True], ids=["edge", "join"])
@pytest.mark.parametrize("was_deferred", [False, True])
def test_a_node_may_gain_or_lose_its_defer(memory, bank, join, was_deferred):
    def release(defer):
        builder = StateGraph(Refund).add_node("a", lambda _: {}).add_node("b", lambda _: {})
        builder.add_node("approve", make_approval(propose_refund, on_approve="pay"), defer=defer)
        builder.add_node("pay", make_action(bank.refund)).add_edge(START, "a").add_edge(START, "b")
        return Runner(builder.add_edge(["a", "b"] if join else "a", "approve").compile(memory))

    request, new = ask(release(was_deferred)), release(not was_deferred)
    assert new.check() == []
    assert (new.resume(request.id, "approve").status, bank.paid) == ("done", [40])


def test_a_call_that_is_repeated_keeps_its_key_though_the_release_has_another(saver):
    bank = Bank(TimeoutError())
    old, new = (
        Runner(refund_graph(bank.refund, idempotent=True, key=key).compile(saver))
        for key in (None, lambda args: "ORD-1")
    )
    with pytest.raises(TimeoutError):
        old.resume(ask(old).id, "approve")

    assert new.recover("t").status == "done"
    assert bank.keys == [bank.keys[0]] * 2


def test_a_doubt_stays_with_the_person_though_the_action_is_now_idempotent(saver):
    bank = Bank(TimeoutError())
    old, new = (
        Runner(refund_graph(bank.refund, idempotent=idempotent).compile(saver))
        for idempotent in (False, True)
    )
    [doubt] = old.resume(ask(old).id, "approve").pending
    assert (new.resume(doubt.id, "done").status, bank.paid) == ("done", [40])
