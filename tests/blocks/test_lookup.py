"""Keys that a service forgets, and asking it what happened."""

from datetime import timedelta

import pytest
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode

from agentkit import ConfigurationError, Runner, make_action, make_action_tool
from tests.support.graphs import Clock, calls, side_by_side, tool_results
from tests.support.shop import Killed, Order, Shop, outcomes

ORDER = {"order": "A"}
DAY = timedelta(days=1)


def runner_for(saver, shop, make=Runner, clock=None, **options):
    builder = side_by_side(Order, pay=shop.action("pay", undo=None, **options))
    return make(builder.compile(checkpointer=saver), clock=clock or Clock())


def test_a_key_lives_from_its_first_use_and_then_doubt_goes_to_a_person(saver):
    shop, clock = Shop(honours_keys=True), Clock()
    shop.after["pay"] = [TimeoutError()] * 3
    runner = runner_for(saver, shop, clock=clock, idempotent=True, key_lifetime=DAY)
    with pytest.raises(TimeoutError):
        runner.start(ORDER, thread_id="t")
    clock.now += 20 * 3600
    with pytest.raises(TimeoutError):
        runner.recover("t")
    clock.now += 5 * 3600
    (pending,) = runner.recover("t").pending
    assert (pending.kind, len(shop.calls)) == ("outcome_unknown", 2)
    with pytest.raises(TimeoutError):
        runner.resume(pending.id, "retry")
    assert runner.recover("t").status == "done"  # The retry gave the service the key anew.


def test_a_forgotten_key_is_looked_up(memory):
    shop, clock = Shop(), Clock()
    shop.after["pay"] = [Killed()]
    options = {"idempotent": True, "key_lifetime": DAY, "lookup": shop.lookup}
    runner = runner_for(memory, shop, clock=clock, **options)
    with pytest.raises(Killed):
        runner.start(ORDER, thread_id="t")
    clock.now += DAY.total_seconds()
    assert (runner.recover("t").status, shop.done) == ("done", ["pay"])


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_lookup_settles_a_timeout(saver, make_runner, when):
    shop = Shop()
    getattr(shop, when)["pay"] = [TimeoutError()]
    runner = runner_for(saver, shop, make_runner, lookup=shop.lookup, lookup_delay=0)
    run = runner.start(ORDER, thread_id="t")
    assert (shop.done, run.values["approvals"][0]["result"]) == (["pay"], {"receipt": 1})
    found = [entry.details["found"] for entry in runner.audit("t") if entry.event == "looked_up"]
    assert found == [when == "after"]


def test_a_no_counts_only_after_the_delay(memory):
    shop, answers = Shop(), [None, "late"]
    shop.after["pay"] = [TimeoutError()]
    run = runner_for(memory, shop, lookup=lambda: answers.pop(0), lookup_delay=0.01).start(ORDER)
    assert (shop.done, run.values["approvals"][0]["result"]) == (["pay"], "late")


def test_the_delay_after_a_call_that_was_cut_off_does_not_count_from_its_beginning(memory):
    shop, answers, clock = Shop(), [None, "late"], Clock()
    shop.after["pay"] = [Killed()]
    runner = runner_for(memory, shop, clock=clock, lookup=lambda: answers.pop(0), lookup_delay=0.01)
    with pytest.raises(Killed):
        runner.start(ORDER, thread_id="t")
    clock.now += 60
    assert (runner.recover("t").values["approvals"][0]["result"], shop.done) == ("late", ["pay"])


def test_a_service_that_keeps_timing_out_ends_with_a_person(memory):
    shop = Shop()
    shop.before["pay"] = [TimeoutError()] * 10
    run = runner_for(memory, shop, lookup=shop.lookup, lookup_delay=0).start(ORDER)
    assert (run.pending[0].kind, len(shop.calls)) == ("outcome_unknown", 3)


def test_a_lookup_that_fails_leaves_it_to_a_person_whose_answer_then_counts(memory):
    shop, errors = Shop(), [ConnectionError("down")]
    shop.after["pay"] = [TimeoutError()]

    def lookup(order):
        if errors:
            raise errors.pop()

    runner = runner_for(memory, shop, lookup=lookup, lookup_delay=0)
    (pending,) = runner.start(ORDER).pending
    assert (outcomes(runner.resume(pending.id, "done")), shop.done) == ([("pay", "done")], ["pay"])


def test_an_action_tool_has_a_lookup_too(memory):
    def pay(order: str):
        """Pay."""
        raise TimeoutError

    tool = make_action_tool(pay, when=lambda args: False, lookup=lambda order: f"paid {order}")
    graph = side_by_side(MessagesState, tools=ToolNode([tool])).compile(checkpointer=memory)
    assert tool_results(Runner(graph).start({"messages": [calls(("pay", ORDER))]})) == ["paid A"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"key_lifetime": DAY}, "needs idempotent"),
        ({"key_lifetime": 0, "idempotent": True}, "above 0"),
        ({"lookup": "find"}, "must be a function"),
        ({"lookup_delay": -1}, "0 or more"),
        ({"undo_lookup": print}, "needs undo"),
        ({"args": ORDER}, "must be a function"),
    ],
)
def test_bad_settings(options, words):
    with pytest.raises(ConfigurationError, match=words):
        make_action(print, **options)
