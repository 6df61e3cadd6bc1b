import asyncio
import time
from functools import partial
from threading import Event, Thread
from typing import Annotated

import pytest
from langchain_core.messages import AnyMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import add_messages
from langgraph.runtime import RunControl
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from agentkit import ConfigurationError, InputError, Runner, ThreadBusyError, UnknownThreadError
from tests.support.graphs import Bank, asking, at_once, chain, logged, refund_graph, side_by_side
from tests.support.servers import wait_until


def reply(state):
    time.sleep(0.005)
    return {"log": ["reply"]}


class Held:
    """A node that runs until it is let go."""

    __name__ = "held"

    def __init__(self):
        self.entered, self.finish, self.runs = Event(), Event(), 0

    def __call__(self, state):
        self.runs += 1
        self.entered.set()
        assert self.finish.wait(30)
        return {"log": ["held"]}


def failing(*errors):
    left = list(errors)

    def flaky(state):
        if left:
            raise left.pop(0)
        return {"log": ["flaky"]}

    return flaky


@pytest.mark.parametrize("url", ["memory", "sqlite", "postgres", "pgbouncer"], indirect=True)
def test_messages_at_once_all_run_one_after_the_other(saver, make_runner):
    runner = make_runner(chain(reply).compile(checkpointer=saver))
    runs = at_once(*(partial(runner.start, {"log": [n]}, thread_id="t") for n in range(6)))
    log = logged(runner.get("t"))
    assert (sorted(log[::2]), log[1::2]) == ([0, 1, 2, 3, 4, 5], ["reply"] * 6)
    assert [logged(run)[-2] for run in runs] == [0, 1, 2, 3, 4, 5]


@pytest.mark.anyio
async def test_waiting_for_a_lease_holds_no_worker(saver):
    runner = Runner(chain(reply).compile(checkpointer=saver))
    await asyncio.gather(*(runner.astart({"log": [n]}, thread_id="t") for n in range(25)))
    assert len(logged(await runner.aget("t"))) == 50


def test_the_heartbeat_keeps_a_slow_run_and_others_are_refused(saver):
    held = Held()
    runner = Runner(chain(held).compile(checkpointer=saver), lease_seconds=1)
    first = Thread(target=runner.start, args=({"log": []},), kwargs={"thread_id": "t"})
    first.start()
    held.entered.wait(30)
    for wait in (1.5, 0):
        with pytest.raises(ThreadBusyError):
            runner.start({"log": ["second"]}, thread_id="t", wait=wait)
    assert (runner.get("t").status, runner.stalled()) == ("running", [])
    held.finish.set()
    first.join()
    assert logged(runner.get("t")) == ["held"]


def test_a_repeated_idempotency_key_applies_its_input_once(saver, make_runner):
    runner = make_runner(chain(reply).compile(checkpointer=saver))
    runs = at_once(*[partial(runner.start, {"log": ["hi"]}, idempotency_key="k")] * 4)
    (thread_id,) = {run.thread_id for run in runs}
    runner.start({"log": ["more"]}, thread_id=thread_id, idempotency_key="other")
    again = runner.start({"log": ["hi"]}, thread_id=thread_id, idempotency_key="k")
    assert logged(again) == ["hi", "reply", "more", "reply"]


def test_a_repeated_key_gives_the_waiting_run_or_finishes_the_failed_one(memory):
    runner = Runner(chain(failing(KeyError()), asking("go?")).compile(checkpointer=memory))
    start = partial(runner.start, {"log": ["hi"]}, idempotency_key="k")
    with pytest.raises(KeyError):
        start()
    run = start()
    assert (run.status, logged(run), start()) == ("waiting", ["hi", "flaky"], run)


def test_a_failure_propagates_and_recovery_does_not_redo_finished_branches(saver):
    good, errors = Held(), [RuntimeError("bad key api_key=hunter2")]
    good.finish.set()

    def bad(state):
        good.entered.wait(30)
        return failing(*[errors.pop()] if errors else [])(state)

    runner = Runner(side_by_side(good=good, bad=bad).compile(checkpointer=saver))
    with pytest.raises(RuntimeError):
        runner.start({"log": []}, thread_id="t")
    failed = runner.get("t")
    assert (failed.status, failed.error) == ("failed", "RuntimeError: bad key api_key=***")
    run = runner.recover("t")
    assert (run.status, run.error, sorted(logged(run))) == ("done", None, ["flaky", "held"])
    assert (good.runs, runner.recover("t")) == (1, run)


def test_new_input_follows_a_failure(memory):
    runner = Runner(chain(failing(KeyError())).compile(checkpointer=memory))
    with pytest.raises(KeyError):
        runner.start({"log": [1]}, thread_id="t")
    assert logged(runner.start({"log": [2]}, thread_id="t")) == [1, 2, "flaky"]


def test_new_input_does_not_drop_an_approval_whose_action_failed(memory):
    bank = Bank(KeyError(), KeyError())
    runner = Runner(refund_graph(bank.refund, idempotent=True).compile(checkpointer=memory))
    with pytest.raises(KeyError):
        runner.resume(runner.start({"amount": 10}, thread_id="t").pending[0].id, "approve")
    with pytest.raises(KeyError, match="new input was not applied"):
        runner.start({"amount": 900}, thread_id="t")
    run = runner.start({"amount": 900}, thread_id="t")
    assert (run.status, bank.paid, len(set(bank.keys))) == ("waiting", [10, 10, 10], 1)


def test_input_that_cannot_be_saved_leaves_the_request_open(memory):
    runner = Runner(chain(asking("go?")).compile(checkpointer=memory))
    waiting = runner.start({"log": []}, thread_id="t")
    with pytest.raises(TypeError):
        runner.start({"log": [object()]}, thread_id="t", supersede=True)
    assert runner.get("t") == waiting


def test_a_drained_run_is_stalled_and_the_next_message_finishes_it_first(saver):
    control = RunControl()

    def first(state):
        control.request_drain()

    runner = Runner(chain(first, reply).compile(checkpointer=saver))
    assert runner.start({"log": [1]}, thread_id="t", control=control).status == "stalled"
    assert runner.stalled() == ["t"]
    assert logged(runner.start({"log": [2]}, thread_id="t")) == [1, "reply", 2, "reply"]


@pytest.mark.anyio
async def test_a_cancelled_call_keeps_the_thread_until_its_node_ends(saver):
    held = Held()
    runner = Runner(chain(held, reply).compile(checkpointer=saver))
    call = asyncio.create_task(runner.astart({"log": []}, thread_id="t"))
    await asyncio.to_thread(held.entered.wait, 30)
    call.cancel()
    with pytest.raises(ThreadBusyError):
        await runner.arecover("t", wait=0.1)
    held.finish.set()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert (await runner.aget("t")).status == "stalled"
    assert (logged(await runner.arecover("t", wait=0)), held.runs) == (["held", "reply"], 1)


def test_streams_give_langgraphs_events_and_then_the_run(saver):
    runner = Runner(chain(reply, asking("go?")).compile(checkpointer=saver))
    update, *_, last = runner.stream({"log": []})
    assert update == {"type": "updates", "ns": (), "data": {"reply": {"log": ["reply"]}}}
    assert (last["type"], last["data"].status) == ("run", "waiting")

    async def resume():
        events = runner.astream_resume(last["data"].pending[0].id, "yes", stream_mode=["tasks"])
        return [event["type"] async for event in events]

    assert asyncio.run(resume()) == ["tasks", "tasks", "run"]


def test_a_stream_that_is_closed_early_releases_the_thread(saver):
    runner = Runner(chain(reply, failing(), asking("go?")).compile(checkpointer=saver))
    events = runner.stream({"log": []}, thread_id="t")
    next(events)
    events.close()
    assert wait_until(runner.stalled) == ["t"]
    assert logged(runner.recover("t", wait=0)) == ["reply", "flaky"]


def test_config_and_context_reach_the_nodes_and_are_not_stored(saver):
    def look(state, config, runtime):
        return {"log": [len(config["configurable"]["api_key"]), len(runtime.context["token"])]}

    runner = Runner(chain(look).compile(checkpointer=saver))
    config = {
        "configurable": {"api_key": "hunter2", "thread_id": "t"},
        "metadata": {"k": "hunter2"},
    }
    run = runner.start({"log": []}, config=config, context={"token": "hunter22"})
    assert (run.thread_id, logged(run)) == ("t", [7, 8])
    assert "hunter2" not in repr(list(saver.list(None)))


def test_a_runner_touches_only_its_own_threads(memory):
    graph = chain(asking("go?")).compile(checkpointer=memory, name="mine")
    Runner(graph).start({"log": []}, thread_id="t")
    other = Runner(graph, name="other")
    for call in (other.get, other.recover, other.audit, lambda t: other.start({}, thread_id=t)):
        with pytest.raises(UnknownThreadError, match="belongs to the graph 'mine'"):
            call("t")


def test_an_unknown_thread_is_not_run_from_empty_state(memory, make_runner):
    runner = make_runner(chain(reply).compile(checkpointer=memory))
    for call in (runner.get, runner.recover, runner.audit):
        with pytest.raises(UnknownThreadError, match="no thread 'nope'"):
            call("nope")


@pytest.mark.parametrize("checkpointer", [None, InMemorySaver()])
def test_another_checkpointer_is_refused_with_the_fix(checkpointer):
    with pytest.raises(ConfigurationError, match="open_checkpointer"):
        Runner(chain(reply).compile(checkpointer=checkpointer))


@pytest.mark.parametrize(
    ("input", "options"),
    [
        (None, {}),
        (Command(resume="yes"), {}),
        ({}, {"thread_id": ""}),
        ({}, {"thread_id": "a\0b"}),
        ({}, {"idempotency_key": "k" * 256}),
        ({}, {"config": {"configurable": {"checkpoint_id": "old"}}}),
    ],
)
def test_a_bad_start_is_refused(memory, input, options):
    with pytest.raises(InputError):
        Runner(chain(reply).compile(checkpointer=memory)).start(input, **options)


def test_drives_the_functional_api(saver):
    @task
    def confirm(what):
        return interrupt(what)

    @entrypoint(checkpointer=saver)
    def workflow(what):
        return {"confirmed": confirm(what).result()}

    runner = Runner(workflow)
    (pending,) = runner.start("go?").pending
    assert runner.resume(pending.id, "yes").values == {"confirmed": "yes"}


def test_a_write_that_a_reducer_refuses_does_not_wedge_the_thread(saver):
    runner = Runner(chain(reply).compile(checkpointer=saver))
    with pytest.raises(TypeError):
        runner.start({"log": "not a list"}, thread_id="t")
    assert runner.get("t").status == "failed"
    assert logged(runner.start({"log": ["hi"]}, thread_id="t")) == ["hi", "reply"]


def test_input_that_a_pydantic_state_cannot_hold_is_not_saved(memory):
    class Order(BaseModel):
        amount: int
        messages: Annotated[list[AnyMessage], add_messages] = []

    runner = Runner(side_by_side(Order, noop=lambda _: {}).compile(checkpointer=memory))
    for bad in ({"amount": "many"}, {"messages": ["hi"]}):
        with pytest.raises(InputError, match="amount"):
            runner.start(bad, thread_id="t")
    runner.start({"amount": 4}, thread_id="t")
    assert runner.start({"messages": ["hi"]}, thread_id="t").values["amount"] == 4
