"""The oracle accepts a case, and names the broken rule once a protection is taken away."""

import time

import pytest
from langgraph.checkpoint.base import id as checkpoint_ids
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from agentkit import Budget, Runner, make_approval, open_checkpointer
from agentkit.store._checkpointer import store_of
from tests.generated import graphs
from tests.generated.clocks import Clocks
from tests.generated.driver import play
from tests.generated.operations import Answer, Call, Case, Kill, Message
from tests.generated.oracle import Rule, ViolationError
from tests.generated.plans import Fetch, Note, Refund, Spend
from tests.generated.processes import KilledError, Process


def ordinary_payment(pay, *, on_done, **options):
    def node(state):
        pay(**state["approvals"][-1]["args"], idempotency_key=None)
        return Command(goto=on_done)

    return node


def forgotten_payment(pay, **options):
    return graphs.do_nothing


def gate_that_never_asks(propose, **options):
    return make_approval(propose, **options | {"when": lambda state: False})


def silent_handler(**options):
    return graphs.do_nothing


def no_guard(budget, node, *, then, on_exhausted):
    return lambda state: Command(update=node(state), goto=then)


def always_supersede(runner, input, start=Runner.start, **options):
    return start(runner, input, **options | {"supersede": True})


REFUND = Case((Refund(),))
KILLED_REFUND = Case((Refund(),), (Call(Message()), Call(Answer(), fault=Kill("after paying"))))
TWO_MESSAGES = Case((Refund(),), (Call(Message()), Call(Message())))
SABOTAGES = [
    (KILLED_REFUND, (graphs, "make_action", ordinary_payment), Rule.PAID_TWICE),
    (REFUND, (graphs, "make_action", forgotten_payment), Rule.NOT_PAID),
    (REFUND, (graphs, "make_approval", gate_that_never_asks), Rule.PAID_UNAPPROVED),
    (Case((Fetch(),)), (graphs, "make_error_handler", silent_handler), Rule.NEVER_ASKED),
    (Case((Spend(calls=2),), call_limit=1), (Budget, "guard", no_guard), Rule.OVERSPENT),
    (TWO_MESSAGES, (Runner, "start", always_supersede), Rule.REQUEST_LOST),
    (Case((Note(failures=1),)), (Runner, "recover", lambda *_, **__: None), Rule.UNFINISHABLE),
]


@pytest.mark.parametrize(
    ("case", "sabotage", "rule"), SABOTAGES, ids=[s[2].name for s in SABOTAGES]
)
def test_the_oracle_catches_a_missing_protection(sqlite_url, monkeypatch, case, sabotage, rule):
    play(case, sqlite_url)

    monkeypatch.setattr(*sabotage)
    with pytest.raises(ViolationError) as caught:
        play(case, sqlite_url)
    assert caught.value.rule == rule


def test_a_killed_process_leaves_its_lease_and_records_no_failure(url):
    with open_checkpointer(url) as doomed, open_checkpointer(url) as survivor:
        process = Process(store_of(doomed).database)
        builder = StateGraph(graphs.State).add_edge(START, "die")
        builder.add_node("die", lambda state: process.kill())
        with pytest.raises(KilledError):
            Runner(builder.compile(checkpointer=doomed)).start({"message": "Hi"}, thread_id="t")
        assert Runner(builder.compile(checkpointer=survivor)).get("t").status == "running"


def test_a_slow_machine_makes_older_checkpoint_ids_and_the_clock_is_put_back():
    clocks, true_time = Clocks((3600, -3600)), time.time
    with clocks.installed():
        ahead = checkpoint_ids.uuid6()
        clocks.switch_to(1)
        behind = checkpoint_ids.uuid6()
    assert behind.time < checkpoint_ids.uuid6().time < ahead.time
    assert time.time is true_time
