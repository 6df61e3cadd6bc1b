"""LangGraph remembers a handled error by its address, which a later exception may get too."""

import gc
import weakref

import pytest
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt

from agentkit import RecoveryState, Runner, make_error_handler
from tests.support.graphs import Log


class OutageError(Exception):
    pass


def failing(errors):
    def fetch(state):
        raise noted(OutageError())

    def noted(error):
        errors.append(weakref.ref(error))
        return error

    return fetch


def own_handler(state):
    return Command(goto="after")


def handled(handler, errors, after):
    builder = StateGraph(RecoveryState).add_edge(START, "fetch")
    builder.add_node("fetch", failing(errors), error_handler=handler)
    # LangGraph itself still holds the error during the next step.
    return builder.add_sequence([("after", lambda _: {}), ("later", lambda _: {}), ("last", after)])


def is_alive_later(handler, drive):
    errors, seen = [], []

    def look(state):
        gc.collect()
        seen.append(errors[0]() is not None)

    drive(handled(handler, errors, look))
    return seen == [True]


def test_under_the_runner_no_later_exception_can_get_a_handled_ones_address(make_runner, memory):
    assert is_alive_later(own_handler, lambda graph: make_runner(graph.compile(memory)).start({}))


def test_our_handler_sees_to_that_without_the_runner():
    handler = make_error_handler(on_retry="fetch", on_escalate="after", retry_on=lambda _: False)
    assert is_alive_later(handler, lambda graph: graph.compile().invoke({}))


def test_a_pause_and_an_error_after_many_handled_errors_are_not_swallowed(memory):
    errors = []

    def again(state):
        return Command(goto="fetch" if len(errors) % 5 else "last")

    def last(state):
        if state["log"] == ["fail"]:
            raise OutageError
        interrupt("Go on?")

    builder = StateGraph(Log).add_node("fetch", failing(errors), error_handler=again)
    runner = Runner(builder.add_node(last).add_edge(START, "fetch").compile(memory))
    for _ in range(40):
        assert runner.start({"log": ["ask"]}).status == "waiting"
        with pytest.raises(OutageError):
            runner.start({"log": ["fail"]})


def test_a_handler_may_itself_ask(make_runner, saver):
    def ask(state):
        return Command(update={"log": [interrupt("What now?")]}, goto=END)

    builder = StateGraph(Log).add_node("fetch", failing([]), error_handler=ask)
    runner = make_runner(builder.add_edge(START, "fetch").compile(saver))
    [request] = runner.start({}, thread_id="t").pending

    assert runner.get("t").pending == [request]
    assert runner.resume(request.id, "skip").values["log"] == ["skip"]


def test_a_node_whose_edge_raised_is_run_again(make_runner, saver):
    outages = [OutageError()]

    def route(state):
        if outages:
            raise outages.pop()
        return "second"

    builder = StateGraph(Log).add_edge(START, "first").add_conditional_edges("first", route)
    for name in ("first", "second"):
        builder.add_node(name, lambda _, name=name: {"log": [name]})
    runner = make_runner(builder.compile(saver))
    with pytest.raises(OutageError):
        runner.start({}, thread_id="t")

    assert runner.recover("t").values["log"] == ["first", "second"]
