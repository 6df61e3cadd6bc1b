from datetime import timedelta

import pytest

from agentkit import (
    ApprovalPolicy,
    InputError,
    Monitor,
    NotPendingError,
    Runner,
    UnknownThreadError,
    make_action_tool,
    prune,
)
from tests.support.agents import agent_of, approve_all, refund_tool, refunds, say
from tests.support.graphs import Bank, Clock, asking, chain, refund_graph

TENANTS = ("north", "south", None)


def by_amount(args):
    return args["amount"]


@pytest.mark.parametrize("kind", ["node", "tool"])
def test_a_business_key_counts_once_for_each_tenant(saver, kind):
    bank = Bank()
    if kind == "node":
        graph, input = refund_graph(bank.refund, key=by_amount).compile(saver), {"amount": 5}
    else:
        tool = make_action_tool(refund_tool(bank), key=by_amount)
        graph, input = agent_of([lambda _: refunds(5), "Done."] * 6, [tool], saver=saver), say()
    runner = Runner(graph)
    for tenant in TENANTS * 2:
        approve_all(runner, runner.start(input, tenant=tenant))
    assert len(bank.keys) == len({*bank.keys}) == 3


def test_an_idempotency_key_counts_once_for_each_tenant(memory):
    runner = Runner(chain(asking("Go?")).compile(memory))
    for tenant in TENANTS * 2:
        runner.start({}, tenant=tenant, idempotency_key="k")
    assert [each.tenant for each in runner.inbox()] == [*TENANTS]


@pytest.mark.parametrize("owner", ["north", None])
def test_another_tenants_thread_and_request_are_unknown(make_runner, saver, owner):
    runner = make_runner(chain(asking("Go?")).compile(saver))
    (request,) = runner.start({}, thread_id="t", tenant=owner).pending
    runner.start({}, thread_id="own", tenant="south")
    for call in (
        runner.get,
        runner.audit,
        runner.trace,
        runner.history,
        runner.cancel,
        runner.recover,
    ):
        with pytest.raises(UnknownThreadError):
            call("t", tenant="south")
    for call in (
        lambda: runner.start({}, thread_id="t", tenant="south", supersede=True),
        lambda: runner.start({}, companion_of="t", tenant="south"),
        lambda: runner.fork("t", before="ask", tenant="south"),
        lambda: runner.diff("own", "t", tenant="south"),
    ):
        with pytest.raises(UnknownThreadError):
            call()
    for call in (runner.request, lambda *ids, **rest: runner.resume(*ids, "yes", **rest)):
        with pytest.raises(NotPendingError, match="There is no request"):
            call(request.id, tenant="south")
    assert [each.thread_id for each in runner.inbox(tenant="south")] == ["own"]
    assert runner.inbox(tenant="south", thread_id="t") == []
    assert runner.request(request.id, tenant=owner) == request


def test_a_tenant_is_for_life_and_passes_to_forks_and_companions(memory):
    runner = Runner(chain(asking("Go?")).compile(memory))
    runner.start({}, thread_id="t", tenant=7)
    runs = [
        runner.start({}, thread_id="t", supersede=True),
        runner.fork("t", before="ask"),
        runner.start({}, companion_of="t"),
    ]
    assert [run.tenant for run in runs] == ["7"] * 3
    with pytest.raises(InputError, match="tenant"):
        runner.inbox(tenant="")


def test_no_tenant_can_claim_a_thread_that_ran_without_a_runner(memory):
    graph = chain(asking("Go?")).compile(memory)
    graph.invoke({}, {"configurable": {"thread_id": "t"}})
    with pytest.raises(UnknownThreadError):
        Runner(graph).start({}, thread_id="t", tenant="south", supersede=True)
    assert Runner(graph).get("t").tenant is None


def test_sweeps_lists_and_figures_keep_to_a_tenant(saver):
    graph = refund_graph(print, {"policy": ApprovalPolicy(expires_in=5)}).compile(saver)
    runner = Runner(graph, name="g", clock=(clock := Clock()))
    for number, tenant in enumerate(("north", "south", "south")):
        runner.start({"amount": 1}, thread_id=f"t{number}", tenant=tenant)
    figures = Monitor(saver, tenant="south", clock=clock).health().graphs["g"]
    assert (figures.runs, figures.waiting) == (2, 2)
    clock.now += 6
    assert runner.stalled(tenant="north") == ["t0"]
    assert [run.thread_id for run in runner.sweep(tenant="north")] == ["t0"]
    assert {*runner.stalled()} == {"t1", "t2"}


def test_pruning_keeps_to_a_tenant_and_a_freed_id_shows_nothing_of_its_past(saver):
    runner = Runner(refund_graph(Bank().refund).compile(saver))
    for tenant in ("north", "south"):
        approve_all(runner, runner.start({"amount": 5}, thread_id=tenant, tenant=tenant))
    at_once = {"older_than": timedelta()}
    with pytest.raises(UnknownThreadError):
        prune(saver, thread_id="south", tenant="north", **at_once)
    assert prune(saver, tenant="north", keep_steps=1, **at_once).threads == 1
    assert len(runner.history("south")) > 1
    with pytest.raises(UnknownThreadError):
        runner.audit("north", tenant="south")
    runner.start({"amount": 6}, thread_id="north", tenant="south")
    assert [each.event for each in runner.audit("north", tenant="south")] == [
        "started",
        "requested",
    ]
    prune(saver, tenant="south", drop_audit=True, drop_effects=True, **at_once)
    assert "effect_done" in [each.event for each in runner.audit("north")]
