"""With another LangGraph, agentkit either still works or says what it relied on."""

import os
import subprocess
import sys
from importlib.metadata import version

import pytest
from langgraph._internal import _config, _constants
from langgraph.checkpoint.base import CheckpointMetadata
from langgraph.checkpoint.base import id as ids
from langgraph.config import get_config
from langgraph.pregel import _checkpoint

from agentkit import ConfigurationError, Runner
from agentkit._langgraph import events, loop, ordering, running
from agentkit._langgraph.adapting import adapted
from tests.contracts.graphs import chain, idle, ran


def fails_on(assumption):
    return pytest.raises(
        ConfigurationError, match=f"relies on this: .*{assumption}.* {version('langgraph')}"
    )


@pytest.mark.parametrize(
    ("part", "key", "look", "assumption"),
    [
        ("metadata", "langgraph_node", running.node_name, "langgraph_node"),
        ("metadata", "langgraph_checkpoint_ns", running.namespace, "langgraph_checkpoint_ns"),
        ("metadata", "langgraph_path", running.is_sent, "langgraph_path"),
        ("metadata", "langgraph_step", running.step_number, "langgraph_step"),
        ("configurable", "checkpoint_map", running.position, "graphs around it"),
        ("configurable", "__pregel_scratchpad", running.first_step_of_call, "whole recursion"),
        ("configurable", "__pregel_read", lambda: running.takes_one_value_a_step("a"), "partial"),
        ("configurable", "__pregel_call", loop.saves_checkpoints, "loop that runs it"),
    ],
)
def test_a_key_that_is_gone_from_the_config_of_a_task(monkeypatch, part, key, look, assumption):
    def node(state):
        with monkeypatch.context() as patch:
            patch.delitem(get_config()[part], key)
            look()

    with fails_on(assumption):
        ran(chain(a=node))


@pytest.mark.parametrize("error", [-100, 100])
def test_a_recursion_limit_that_is_not_the_one_in_force(monkeypatch, error):
    def node(state):
        monkeypatch.setattr(running, "recursion_limit", lambda config: limit + error)
        running.first_step_of_call()

    limit = running.recursion_limit({})
    with fails_on("whole recursion limit"):
        ran(chain(a=node))


def test_a_default_recursion_limit_that_is_gone(monkeypatch):
    monkeypatch.delattr(_config, "DEFAULT_RECURSION_LIMIT")
    with fails_on("default recursion limit"):
        running.recursion_limit({})


def test_an_event_of_a_task_without_its_metadata():
    with fails_on("events carry"):
        events.task_start({"tags": ["graph:step:1"], "metadata": {}})


def test_checkpoint_ids_that_go_back(monkeypatch, memory):
    monkeypatch.setattr(_checkpoint, "uuid6", lambda **_: "00000000-0000-6000-8000-000000000000")
    with fails_on("never go back"):
        Runner(chain(a=idle).compile(memory)).start({})


def test_a_mark_of_the_last_checkpoint_id_that_is_gone(monkeypatch):
    seen = str(ids.uuid6())
    monkeypatch.delattr(ids, "_last_v6_timestamp")
    with fails_on("never go back"):
        ordering.sort_after(seen)


def test_another_name_for_the_write_of_a_handled_error(monkeypatch, memory):
    monkeypatch.setattr(_constants, "ERROR_SOURCE_NODE", "__handled__")
    with fails_on("error is handled"):
        Runner(chain(a=idle).compile(memory)).start({})


def test_a_flag_for_resuming_that_is_gone(monkeypatch, memory):
    remembers = chain(a=idle).compile(checkpointer=True)
    runner = Runner(chain(inner=remembers).compile(memory))
    runner.start({}, thread_id="t")
    monkeypatch.delattr(_constants, "CONFIG_KEY_RESUMING")
    with fails_on("tells a subgraph to resume"):
        runner.start({}, thread_id="t")


def test_a_key_that_is_gone_from_the_metadata_of_a_checkpoint(monkeypatch, memory):
    monkeypatch.delitem(CheckpointMetadata.__annotations__, "parents")
    with fails_on("metadata has"):
        Runner(chain(a=idle).compile(memory)).start({})


def test_another_name_for_the_channel_that_starts_a_node(monkeypatch, memory):
    graph = chain(a=idle).compile(memory)
    monkeypatch.setattr(graph.nodes["a"], "triggers", ["start:a"])
    with fails_on("channels that start a node"):
        Runner(graph).start({})


def test_a_part_that_is_gone_from_a_compiled_graph(monkeypatch):
    graph = chain(new=idle).compile()
    monkeypatch.delattr(graph.nodes["new"], "triggers")
    with fails_on("their triggers"):
        adapted(graph, {"old": "new"})


SUPERVISED = """
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from agentkit import SupervisorState, make_supervisor

class State(SupervisorState):
    count: int

def work(state):
    interrupt(state["remaining_steps"])
    return {"count": state.get("count", 0) + 1}

builder = StateGraph(State).add_node("work", work)
builder.add_node("supervisor", make_supervisor(rules={"work": lambda s: True}, max_steps=3))
builder.add_edge(START, "supervisor").add_edge("work", "supervisor")
graph, thread = builder.compile(InMemorySaver()), {"configurable": {"thread_id": "t"}}
print(graph.invoke({}, thread)["__interrupt__"][0].value)
for _ in range(3):
    state = graph.invoke(Command(resume=True), thread)
print(*(each["outcome"] for each in state["decisions"]))
"""


def test_a_supervisor_keeps_its_cap_under_another_default_recursion_limit():
    environment = os.environ | {"LANGGRAPH_DEFAULT_RECURSION_LIMIT": "50"}
    output = subprocess.check_output([sys.executable, "-c", SUPERVISED], env=environment, text=True)
    remaining_steps, *outcomes = output.split()
    assert 40 < int(remaining_steps) <= 50, "LangGraph no longer reads this variable."
    assert outcomes == ["delegated", "delegated", "delegated", "step_cap"]
