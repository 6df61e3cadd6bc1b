"""What a task reads from its loop: the step's tasks, the latest input, and the state's channels."""

import asyncio
import operator
from typing import Annotated

import pytest
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send
from pydantic import BaseModel, ValidationError

from agentkit import ConfigurationError
from agentkit._common.drivers import BLOCKING, run_blocking
from agentkit._langgraph import loop, running
from agentkit._langgraph.resetting import Reset, input_writes
from agentkit._langgraph.trying import try_changes
from agentkit._langgraph.unsetting import allow_unsetting, unset
from agentkit.blocks.state import RECORDS, merge_by_id
from tests.contracts.graphs import (
    THREAD,
    Probe,
    State,
    ask,
    beside,
    chain,
    idle,
    logging_to,
    ran,
    says,
)


def test_a_loop_keeps_its_nodes_and_the_tasks_of_the_step():
    probe = Probe(lambda: (loop.nodes_beside(), loop.runnable_name("b"), loop.runnable_name("c")))
    ran(beside(a=probe.node, b=RunnableLambda(idle, name="mine")))
    assert probe == [({"b"}, "mine", None)]


def test_a_node_has_a_writer_for_each_edge():
    probe = Probe(loop.has_edges)
    builder = StateGraph(State).add_edge(START, "a").add_edge("a", "b").add_edge("c", END)
    for name in "abc":
        builder.add_node(name, probe.node)
    builder.add_conditional_edges("b", lambda state: "c").compile().invoke({})
    assert probe == [True, True, False]


@pytest.mark.parametrize("has_memory", [True, None])
def test_a_subgraph_s_loop_knows_its_input_and_the_task_that_called_it(has_memory):
    probe, callers = Probe(lambda: (*loop.calls_around(), loop.paths_beside())), []
    inner = chain(look=probe.node).compile(checkpointer=has_memory)

    def call(state):
        callers.append(running.task_id())
        inner.invoke({"text": "in"})

    builder = beside(other=idle).add_node(call)
    ran(builder.add_conditional_edges(START, lambda state: Send("call", {})))
    namespace = "call" if has_memory else f"call:{callers[0]}"
    assert probe == [((callers[0], True, namespace, {"text": "in"}), ("other/",))]


def test_a_task_leads_back_to_its_node_and_only_an_entrypoint_has_a_previous_result():
    probe = Probe(lambda: (loop.own_call(), running.namespace(), loop.is_an_entrypoint()))
    inner = task(probe.node, name="inner")
    outer = task(lambda state: inner(state).result(), name="outer")

    def call(state):
        return probe.node(state) or outer(state).result()

    ran(chain(a=call))
    entrypoint()(call).invoke({})
    (node, _, _), (in_task, namespace, _), _, _ = probe
    assert (node[1], in_task) == ("", (node[0], namespace))
    assert [found for *_, found in probe] == [False, False, True, True]


def test_a_loop_tells_a_list_of_records_from_another():
    probe = Probe(lambda: loop.merges_by("log", RECORDS))
    for state in (logging_to(RECORDS), logging_to(merge_by_id), State):
        ran(chain(state, a=probe.node))
    assert probe == [True, True, False]


def test_a_node_with_a_timeout_finds_its_loop_too():
    async def look(state):
        return {"log": [*loop.current_loop().nodes]}

    graph = StateGraph(State).add_node(look, timeout=30).add_edge(START, "look").compile()
    assert "look" in asyncio.run(graph.ainvoke({}))["log"]


def test_a_config_that_leads_to_no_loop_is_named(monkeypatch):
    def look(state):
        monkeypatch.delitem(get_config()["configurable"], "__pregel_call")
        loop.current_loop()

    with pytest.raises(ConfigurationError, match="loop that runs it"):
        ran(chain(a=look))


def test_the_mark_changes_with_input_and_not_with_a_resume():
    probe = Probe(loop.input_mark)
    graph = ran(chain(a=probe.node, b=ask, c=probe.node))
    graph.invoke(Command(resume="yes"), THREAD)
    graph.invoke({}, THREAD)
    assert probe[0] == probe[1] != probe[2]


def test_versions_tell_what_was_written_since_the_input_even_if_it_is_equal(stock):
    probe = Probe(lambda: loop.keys_older_than_input() & {"text", "log"})
    graph = chain(a=probe.node, b=says("b")).compile(stock)
    for given in ({"text": "same"}, {"text": "same"}, {"log": []}):
        graph.invoke(given, THREAD)
    assert probe == [set(), {"log"}, {"text"}]


def test_the_input_is_found_in_the_loop_or_else_in_its_checkpoint():
    probe = Probe(lambda: run_blocking(input_writes(BLOCKING)))
    graph = chain(a=probe.node).compile(InMemorySaver())
    graph.invoke({"log": ["x"], "unknown": 1}, THREAD)
    for past in [*graph.get_state_history(THREAD)][1:]:
        graph.invoke(None, past.config)
    assert probe == [[("log", ["x"])]] * 3


def test_a_loop_names_the_keys_of_the_state():
    probe = Probe(lambda: Reset([], ()).keys)
    ran(chain(a=probe.node))
    assert probe == [["text", "log"]]


def test_a_key_that_was_unset_is_absent_from_the_checkpoint(stock):
    allow_unsetting()
    graph = ran(chain(a=lambda s: {"text": "old"}, b=lambda s: {"text": unset()}), stock)
    assert "text" not in stock.get(THREAD)["channel_values"]
    assert "text" not in graph.get_state(THREAD).values


def test_a_node_can_try_changes_on_the_reducers_and_the_class_of_the_state():
    class Model(BaseModel):
        count: int = 0
        log: Annotated[list, operator.add] = []

    def look(state):
        try_changes({"count": 1, "log": ["tried"], "unknown": 1}, readers=["look", END, None])
        with pytest.raises(TypeError):
            try_changes({"log": 1}, readers=[])
        with pytest.raises(ValidationError):
            try_changes({"count": "x"}, readers=["look"])

    graph = StateGraph(Model).add_node(look).add_edge(START, "look").compile()
    assert graph.invoke({"count": 5, "log": ["given"]}) == {"count": 5, "log": ["given"]}
