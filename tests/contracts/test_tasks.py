"""What a task is told of itself: namespaces, metadata, positions and events."""

import re
from typing import Annotated

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda
from langgraph.channels import EphemeralValue, UntrackedValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt

from agentkit._langgraph import events, is_reserved, namespaces, running, snapshots
from tests.contracts.graphs import (
    THREAD,
    Probe,
    State,
    ask,
    beside,
    chain,
    handled,
    head,
    idle,
    ran,
    subgraph_namespaces,
)


def shape(namespace):
    return re.sub(r"[0-9a-f-]{36}", "ID", namespace)


def twice(node):
    inner = chain(inner=node).compile()
    return lambda state: {"log": [inner.invoke({}), inner.invoke({})]}


def test_a_namespace_names_each_node_and_task_on_the_way():
    probe = Probe(lambda: (running.namespace(), running.node_name(), running.graph_path()))
    ran(chain(outer=chain(inner=probe.node).compile()))
    [(namespace, node, path)] = probe
    assert (shape(namespace), node, path) == ("outer:ID|inner:ID", "inner", "outer/")


def test_a_bare_number_counts_the_subgraphs_that_one_task_calls():
    probe = Probe(running.namespace)
    ran(chain(outer=twice(probe.node)))
    assert [*map(shape, probe)] == ["outer:ID|inner:ID", "outer:ID|1|inner:ID"]


@pytest.mark.parametrize("name", ["a|b", "a:b"])
def test_no_node_has_a_separator_in_its_name(name):
    with pytest.raises(ValueError, match="reserved"):
        StateGraph(State).add_node(name, idle)


def test_a_subgraph_saves_under_the_id_of_its_task():
    graph = ran(chain(outer=chain(inner=ask).compile()))
    [task] = graph.get_state(THREAD).tasks
    expected = namespaces.of_subgraph("", "outer", task.id, has_memory=False)
    assert subgraph_namespaces(graph) == [expected]


def test_a_subgraph_with_a_memory_leaves_out_the_ids_at_every_depth():
    graph = ran(chain(outer=chain(middle=chain(inner=idle).compile(True)).compile()))
    assert {*map(shape, subgraph_namespaces(graph))} == {"outer:ID", "outer|middle"}


def test_an_error_handler_runs_within_the_namespace_of_the_task_that_failed():
    probe = Probe(lambda: (running.namespace(), running.graph_namespace(in_handler=True)))
    ran(chain(outer=handled(probe.node).compile()))
    assert [*map(shape, probe[0])] == ["outer:ID|a:ID|__error_handler__a:ID", "outer:ID"]


def test_only_the_path_of_a_sent_task_has_a_number():
    probe = Probe(running.is_sent)
    ran(chain(a=probe.node).add_conditional_edges(START, lambda state: Send("a", {})))
    assert sorted(probe) == [False, True]


def test_a_handler_counts_as_sent_if_the_task_that_failed_was():
    probe = Probe(running.is_sent)
    ran(handled(probe.node).add_conditional_edges(START, lambda state: Send("a", {})))
    assert sorted(probe) == [False, True]


def test_a_task_knows_the_thread_step_and_checkpoint_that_a_snapshot_shows():
    probe = Probe(lambda: (running.thread_id(), running.step_number(), running.checkpoint_id()))
    state = ran(chain(a=idle, b=lambda s: probe.node(s) or ask(s))).get_state(THREAD)
    assert probe == [("t", 2, snapshots.checkpoint_id(state))]
    assert snapshots.step_of(state) == 2


def test_a_task_keeps_its_id_over_a_retry_and_a_resume_but_not_a_new_call():
    ids = []

    def node(state):
        ids.append(running.step_id())
        if len(ids) == 1:
            raise ConnectionError
        interrupt("Go?")

    retry = RetryPolicy(initial_interval=0, jitter=False)
    graph = ran(StateGraph(State).add_node("a", node, retry_policy=retry).add_edge(START, "a"))
    graph.invoke(Command(resume="yes"), THREAD)
    graph.invoke({}, THREAD)
    assert [each == ids[0] for each in ids] == [True, True, True, False]


@pytest.mark.parametrize("limit", [{}, {"recursion_limit": 9}], ids=["default", "given"])
def test_each_call_gets_the_whole_recursion_limit(limit):
    probe = Probe(lambda: (running.first_step_of_call(), running.step_number()))
    builder = chain(a=probe.node, b=lambda s: probe.node(s) or ask(s))
    graph = builder.compile(InMemorySaver())
    for given in ({}, Command(resume="yes"), {}):
        graph.invoke(given, THREAD | limit)
    # New input takes two steps to reach a node, and a resume none.
    assert probe == [(-1, 1), (-1, 2), (2, 2), (3, 5), (3, 6)]


def test_a_subgraph_counts_its_own_steps_against_the_limit_of_its_parent():
    probe = Probe(lambda: (running.first_step_of_call(), running.step_number()))
    graph = chain(a=idle, b=chain(inner=probe.node).compile()).compile()
    graph.invoke({}, {"recursion_limit": 9})
    assert probe == [(-1, 1)]


def test_a_task_can_see_which_keys_have_no_reducer():
    class Keys(State):
        brief: Annotated[str, EphemeralValue]
        unsaved: Annotated[str, UntrackedValue]

    keys = ["text", "brief", "unsaved", "log", "unknown"]
    probe = Probe(lambda: [*filter(running.takes_one_value_a_step, keys)])
    ran(chain(Keys, a=probe.node))
    assert probe == [["text", "brief", "unsaved"]]


def test_a_task_is_told_the_checkpoint_of_each_graph_around_it():
    probe = Probe(running.position)
    graph = ran(chain(outer=chain(inner=lambda s: probe.node(s) or ask(s)).compile()))
    [namespace] = subgraph_namespaces(graph)
    inner = head(graph, namespace)
    steps = [["", head(graph).id], [namespace, inner.id]]
    assert probe == [("outer/inner", *inner.tasks, steps)]


@pytest.mark.parametrize("saver", [InMemorySaver, lambda: None], ids=["saved", "unsaved"])
def test_a_later_step_starts_from_a_higher_checkpoint(saver):
    probe = Probe(running.position)
    chain(a=probe.node, b=probe.node).compile(saver()).invoke({}, THREAD)
    a, b = probe
    assert (b.follows(a), a.follows(b), a.is_beside(b)) == (True, False, False)


def test_the_tasks_of_one_step_share_its_checkpoint():
    probe = Probe(running.position)
    ran(beside(a=probe.node, b=probe.node))
    a, b = probe
    assert (a.shares_step_with(b), a.is_beside(b), b.follows(a)) == (True, True, False)


def test_the_subgraphs_of_two_tasks_are_beside_each_other_but_not_those_of_one():
    left, right = Probe(running.position), Probe(running.position)
    ran(beside(a=twice(left.node), b=twice(right.node)))
    assert left[0].is_beside(right[1])
    assert not left[0].is_beside(left[1])
    assert not left[0].shares_graph_with(left[1])


def starts_in(builder):
    class Starts(BaseCallbackHandler):
        raise_error = True

        def on_chain_start(self, *args, **event):
            seen.append(event)

    seen = []
    builder.compile().invoke({}, {"callbacks": [Starts()]})
    return seen


def test_only_the_start_of_a_task_is_tagged_with_a_step():
    within = RunnableLambda(idle)
    seen = starts_in(chain(a=idle, b=chain(inner=lambda s: within.invoke(s)).compile()))
    tasks = [task for task in map(events.task_start, seen) if task and not task.is_hidden]
    assert [(each.node, shape(each.graph_namespace), each.top_step) for each in tasks] == [
        ("a", "", 1),
        ("b", "", 2),
        ("b/inner", "b:ID", None),
    ]


def test_an_event_within_a_task_carries_its_namespace():
    probe = Probe(running.namespace)
    seen = starts_in(chain(a=lambda state: RunnableLambda(probe.node).invoke(state)))
    assert [*map(events.task_around, seen)] == [None, *probe, *probe]


def test_the_task_that_routes_the_input_is_hidden():
    seen = starts_in(chain(a=idle).add_conditional_edges(START, lambda state: "a"))
    tasks = filter(None, map(events.task_start, seen))
    assert [(task.node, task.is_hidden) for task in tasks] == [(START, True), ("a", False)]


def test_langgraphs_own_keys_in_the_stream_of_updates_are_reserved_names():
    builder = handled(lambda state: Command(goto="b")).add_node("b", ask)
    keys = [key for each in builder.compile(InMemorySaver()).stream({}, THREAD) for key in each]
    assert keys == ["__error_handler__a", "__interrupt__"]
    assert all(map(is_reserved, keys))
