from typing import Annotated

import pytest
from langgraph.graph import START, StateGraph
from langgraph.runtime import RunControl
from langgraph.types import Overwrite
from pydantic import BaseModel
from typing_extensions import TypedDict

from agentkit import (
    ApprovalPolicy,
    InputError,
    NotAllowedError,
    NotApprovedError,
    Runner,
    UnknownThreadError,
    history,
)
from tests.support.graphs import Bank, asking, chain, logged, refund_graph


class Essay(TypedDict, total=False):
    plan: str
    text: str
    log: Annotated[list[str], history(snapshot_every=4)]


def plan(state):
    return {"plan": "birds", "log": ["planned"]}


def write(state):
    return {"text": f"On {state['plan']}", "log": ["written"]}


def essays(saver):
    return chain(plan, write, state=Essay).compile(checkpointer=saver)


def test_a_fork_runs_on_changed_values_and_leaves_the_original(make_runner, saver):
    runner = make_runner(essays(saver))
    runner.start({"log": ["asked"]}, thread_id="a")
    before = [*saver.list({"configurable": {"thread_id": "a"}})]

    fork = runner.fork("a", before="write", values={"plan": "bees"}, new_thread_id="b", by="ana")

    assert (fork.thread_id, fork.status) == ("b", "done")
    assert fork.values == {
        "plan": "bees",
        "text": "On bees",
        "log": ["asked", "planned", "written"],
    }
    assert [*saver.list({"configurable": {"thread_id": "a"}})] == before
    assert runner.diff("a", "b") == {"plan": ("birds", "bees"), "text": ("On birds", "On bees")}
    [entry] = runner.audit("b")
    assert (entry.event, entry.by) == ("forked", "ana")
    assert entry.details == {"source": "a", "step": 2, "changed": ["plan"]}


def test_a_history_list_comes_along_whole_from_any_step_and_outlives_the_original(saver):
    runner = Runner(essays(saver))
    for turn in range(4):
        runner.start({"log": [f"turn {turn}"]}, thread_id="a")
    steps = runner.history("a")
    forks = [runner.fork("a", before=step.number, values={"log": ["forked"]}) for step in steps]
    saver.delete_thread("a")

    assert [step.nodes for step in steps] == [["plan"], ["write"]] * 4
    for step, fork in zip(steps, forks, strict=True):
        rest = ["planned", "written"][step.nodes == ["write"] :]
        assert runner.get(fork.thread_id).values["log"] == [*step.values["log"], "forked", *rest]
    assert len(steps[-1].values["log"]) == 11


def test_a_name_means_the_latest_run_of_the_node_and_history_lists_the_latest(make_runner, memory):
    runner = make_runner(essays(memory))
    for turn in "12":
        runner.start({"log": [turn]}, thread_id="a")
    assert runner.fork("a", before="plan").values == runner.get("a").values
    assert [step.number for step in runner.history("a", limit=3)] == [2, 5, 6]


def test_a_fork_of_a_fork_keeps_the_changes_that_it_does_not_replace(saver):
    runner = Runner(essays(saver))
    runner.start({}, thread_id="a")
    runner.fork("a", before="write", values={"plan": "bees", "log": ["b"]}, new_thread_id="b")
    again = runner.fork("b", before="write", values={"plan": "ants"})
    emptied = runner.fork("b", before="write", values={"log": Overwrite([])})
    assert (again.values["text"], again.values["log"]) == ("On ants", ["planned", "b", "written"])
    assert (emptied.values["text"], emptied.values["log"]) == ("On bees", ["written"])
    assert runner.get(emptied.thread_id).values == emptied.values


def test_a_fork_inherits_no_approval(saver):
    bank = Bank()
    runner = Runner(refund_graph(bank.refund).compile(checkpointer=saver))
    runner.resume(runner.start({"amount": 40}, thread_id="a").pending[0].id, "approve")

    with pytest.raises(NotApprovedError):
        runner.fork("a", before="pay")
    fork = runner.fork("a", before="approve", values={"amount": 15})

    assert (bank.paid, fork.pending[0].value["args"]) == ([40], {"amount": 15})
    runner.resume(fork.pending[0].id, "approve")
    assert (bank.paid, len(set(bank.keys))) == ([40, 15], 2)


def test_a_business_key_covers_a_fork(memory):
    bank = Bank()
    runner = Runner(refund_graph(bank.refund, key=lambda args: "A-1").compile(checkpointer=memory))
    runner.resume(runner.start({"amount": 40}, thread_id="a").pending[0].id, "approve")
    fork = runner.resume(runner.fork("a", before="approve").pending[0].id, "approve")
    assert (bank.paid, fork.values["approvals"][-1]["outcome"]) == ([40], "duplicate")


def test_forking_does_not_let_the_requester_approve(memory):
    gate = {"policy": ApprovalPolicy(allow_self_approval=False)}
    runner = Runner(refund_graph(Bank().refund, gate).compile(checkpointer=memory))
    original = runner.start({"amount": 40}, thread_id="a", by="ana")
    with pytest.raises(NotAllowedError):
        runner.resume(runner.fork("a", before="approve").pending[0].id, "approve", by="ana")
    [request] = runner.fork("a", before="approve", by="bo").pending
    for asker in ("ana", "bo"):
        with pytest.raises(NotAllowedError):
            runner.resume(request.id, "approve", by=asker)
    assert (request.requested_by, runner.get("a").pending) == ("ana, bo", original.pending)


def test_a_subgraph_at_the_fork_asks_afresh(saver):
    inner = chain(asking("Go?")).compile()
    builder = StateGraph(chain().state_schema).add_node("inner", inner).add_edge(START, "inner")
    runner = Runner(builder.compile(checkpointer=saver))
    runner.resume(runner.start({"log": []}, thread_id="a").pending[0].id, "yes")
    fork = runner.fork("a", before="inner")
    assert logged(runner.resume(fork.pending[0].id, "no")) == [("Go?", "no")]


def counting(saver, before=lambda state: None):
    class Counter(Essay, total=False):
        count: int

    def count(state):
        return {"count": state.get("count", 0) + 1, "text": str(state.get("count", 0) + 1)}

    class Outer(TypedDict, total=False):
        text: str

    inner = chain(count, state=Counter).compile(checkpointer=True)
    builder = StateGraph(Outer).add_sequence([("before", before), ("inner", inner)])
    return Runner(builder.add_edge(START, "before").compile(checkpointer=saver))


def test_a_subgraph_with_a_memory_remembers_up_to_the_fork(saver):
    runner = counting(saver)
    for _ in range(3):
        runner.start({"text": ""}, thread_id="a")
    fork = runner.fork("a", before=runner.history("a")[3].number)
    assert fork.values == {"text": "2"}
    assert [step.nodes for step in runner.history(fork.thread_id)] == [["before"], ["inner"]] * 2


def test_a_run_that_stopped_just_before_such_a_subgraph_does_not_skip_it(saver):
    control = RunControl()
    counting(saver).start({"text": ""}, thread_id="a")
    runner = counting(saver, lambda state: control.request_drain())
    assert runner.start({"text": ""}, thread_id="a", control=control).status == "stalled"
    assert runner.recover("a").values == {"text": "2"}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"before": "wirte"}, "plan, write"),
        ({"before": 9}, "no step 9"),
        ({"values": {"pan": 1}}, "no key 'pan'"),
        ({"values": {"log": "text"}}, "takes a list"),
        ({"values": ["plan"]}, "must map keys"),
        ({"new_thread_id": "a"}, "exists"),
    ],
)
def test_a_bad_fork_is_refused_and_stores_no_checkpoint(memory, options, reason):
    runner = Runner(essays(memory))
    runner.start({}, thread_id="a")
    stored = [*memory.list(None)]
    with pytest.raises(InputError, match=reason):
        runner.fork("a", **{"before": "write", **options})
    assert [*memory.list(None)] == stored


def test_values_must_fit_a_pydantic_state(memory):
    class Order(BaseModel):
        amount: int

    def double(state):
        return {"amount": 2 * state.amount}

    runner = Runner(chain(double, state=Order).compile(checkpointer=memory))
    runner.start({"amount": 1}, thread_id="a")
    with pytest.raises(InputError, match="amount"):
        runner.fork("a", before="double", values={"amount": "many"})


def test_another_graphs_thread_cannot_be_forked(memory):
    Runner(essays(memory), name="theirs").start({}, thread_id="a")
    with pytest.raises(UnknownThreadError):
        Runner(essays(memory), name="ours").fork("a", before="write")
