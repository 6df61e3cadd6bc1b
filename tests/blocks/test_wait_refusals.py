"""Payloads that a wait cannot take."""

import operator
from dataclasses import dataclass, field
from typing import Annotated

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Send
from pydantic import BaseModel, model_validator

from agentkit import InputError, Runner, make_wait
from tests.support.graphs import Clock, Log, side_by_side
from tests.support.shop import Killed


class Model(BaseModel):
    packed: int = 0


class Checked(BaseModel):
    packed: object = 0

    @model_validator(mode="after")
    def is_a_number(self):
        assert isinstance(self.packed, int), "no number"
        return self


@dataclass
class Data:
    packed: int = 0

    def __post_init__(self):
        self.packed = int(self.packed)


@dataclass
class Summed:
    packed: Annotated[int, operator.add] = 0


class Loose(Log, total=False):
    packed: int


class Kilos(BaseModel):
    kilos: int


class Note(BaseModel):
    note: str


def shipping(state, **options):
    builder = side_by_side(state, wait=make_wait("packed", on_event="ship", **options))
    return builder.add_node("ship", lambda state: None)


def logging(payload):
    return {"log": [payload]}


def refusals(runner):
    return [entry.event for entry in runner.audit("t")].count("event_refused")


@pytest.mark.parametrize(
    ("state", "options", "words"),
    [
        (Model, {}, "packed: Input should be a valid integer"),
        (Checked, {}, "no number"),
        (Data, {}, "invalid literal"),
        (Summed, {}, "unsupported operand"),
        (Loose, {"update": lambda payload: {"packed": payload + 0}}, "TypeError"),
    ],
)
def test_what_the_state_or_update_cannot_take_is_refused(
    memory, make_runner, state, options, words
):
    runner = make_runner(shipping(state, **options).compile(checkpointer=memory))
    waits = runner.start({"packed": 0}, thread_id="t").waits
    with pytest.raises(InputError, match=words) as refused:
        runner.signal("t", "packed", "x", idempotency_key="k")
    assert not hasattr(refused.value, "__notes__")  # With one, the server would answer 500.
    assert (runner.get("t").status, runner.recover("t").waits) == ("waiting", waits)
    run = runner.signal("t", "packed", 2, idempotency_key="k")
    assert (run.status, run.values["packed"]) == ("done", 2)


@pytest.mark.parametrize("is_early", [True, False])
def test_a_sender_who_could_not_be_told_can_still_correct_the_event(saver, caplog, is_early):
    runner = Runner(shipping(Model).compile(checkpointer=saver))
    if is_early:
        runner.signal("t", "packed", "x", idempotency_key="k")
    runner.start({}, thread_id="t")
    if not is_early:
        runner.signal("t", "packed", "x", idempotency_key="k", defer=True)
        runner.sweep()
    assert (runner.get("t").status, refusals(runner), runner.sweep()) == ("waiting", 1, [])
    assert "refused the event 'packed'" in caplog.text
    assert runner.signal("t", "packed", 2, idempotency_key="k").values == {"packed": 2}


def test_a_wait_that_has_refused_an_event_still_times_out(memory):
    clock = Clock()
    runner = Runner(shipping(Model, timeout=60).compile(checkpointer=memory), clock=clock)
    runner.signal("t", "packed", "x")
    runner.start({"packed": 1}, thread_id="t")
    clock.now += 60
    assert [(run.status, run.values) for run in runner.sweep()] == [("done", {"packed": 1})]


@pytest.mark.parametrize("error", [ConnectionError, Killed])
def test_an_update_that_fails_for_a_while_keeps_its_event(memory, error):
    errors = [error(), error()]

    def update(payload):
        if len(errors) > (payload == "x"):
            raise errors.pop()
        return {"packed": payload}

    runner = Runner(shipping(Model, update=update).compile(checkpointer=memory))
    runner.signal("t", "packed", "x"), runner.signal("t", "packed", 2)
    with pytest.raises(error):
        runner.start({}, thread_id="t")
    with pytest.raises(error):
        runner.recover("t")
    assert (runner.recover("t").values, refusals(runner)) == ({"packed": 2}, 1)


def test_a_refusal_in_a_subgraph_reaches_no_error_handler(memory, make_runner):
    handled = []
    inner = StateGraph(Model).add_edge(START, "wait")
    inner.add_node("wait", make_wait("packed"), error_handler=lambda state: handled.append(1))
    runner = make_runner(side_by_side(Model, inner=inner.compile()).compile(checkpointer=memory))
    runner.start({}, thread_id="t")
    for _ in range(2):
        with pytest.raises(InputError):
            runner.signal("t", "packed", "x")
    assert (runner.signal("t", "packed", 2).values, handled) == ({"packed": 2}, [])


def test_a_sent_wait_is_held_to_the_state_though_that_is_incomplete(memory):
    class Order(Model):
        address: str

    builder = StateGraph(Order, input_schema=Loose).add_node("wait", make_wait("packed"))
    builder.add_node("fan", lambda state: None, input_schema=Loose).add_edge(START, "fan")

    def fan(state: Loose):
        return [Send("wait", {})]

    runner = Runner(builder.add_conditional_edges("fan", fan).compile(checkpointer=memory))
    runner.start({"packed": 0}, thread_id="t")
    with pytest.raises(InputError):
        runner.signal("t", "packed", "x")
    assert runner.signal("t", "packed", 2).status == "done"


def test_trying_a_payload_changes_no_state(memory):
    @dataclass
    class InPlace:
        packed: Annotated[list, operator.iadd] = field(default_factory=list)

    runner = Runner(shipping(InPlace).compile(checkpointer=memory))
    runner.start({"packed": [1]}, thread_id="t")
    assert runner.signal("t", "packed", [2]).values == {"packed": [1, 2]}


@pytest.mark.parametrize("in_a_row", [True, False])
def test_an_early_event_that_one_wait_refuses_is_kept_for_another(saver, in_a_row):
    builder = side_by_side(a=make_wait("scan", schema=Kilos, update=logging))
    builder.add_node("b", make_wait("scan", schema=Note, update=logging))
    runner = Runner(builder.add_edge("a" if in_a_row else START, "b").compile(checkpointer=saver))
    for _ in range(2):
        runner.signal("t", "scan", {"note": "fragile"}, idempotency_key="k")
    runner.signal("t", "scan", {"kilos": 2})
    assert runner.start({}, thread_id="t").values["log"] == [{"kilos": 2}, {"note": "fragile"}]
    runner.signal("t", "scan", {"note": "again"}, idempotency_key="k")
    runner.signal("t", "scan", {"kilos": 3})
    assert [wait.node for wait in runner.start({}, thread_id="t").waits] == ["b"]


def test_a_loop_refuses_an_event_only_once(memory):
    wait = make_wait("scan", update=lambda payload: {"log": [payload + 0]}, on_event="wait")
    runner = Runner(side_by_side(wait=wait).compile(checkpointer=memory))
    for payload in ("x", 1, 2):
        runner.signal("t", "scan", payload)
    assert (runner.start({}, thread_id="t").values["log"], refusals(runner)) == ([1, 2], 1)
