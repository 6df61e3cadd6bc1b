"""What LangGraph saves of a step, and how it reads it back."""

import json
from dataclasses import asdict
from typing import Annotated

import pytest
from langgraph.checkpoint.base import id as ids
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Overwrite, Send
from typing_extensions import TypedDict

from agentkit._langgraph import memories, ordering, snapshots, updates
from agentkit._langgraph.fitting import Release
from tests.contracts.graphs import (
    THREAD,
    State,
    ask,
    beside,
    chain,
    fail,
    handled,
    head,
    idle,
    ran,
    says,
)


def failed(builder):
    graph = builder.compile(InMemorySaver())
    with pytest.raises(ValueError, match="Broken"):
        graph.invoke({}, THREAD)
    return graph


def writes_of(graph, node):
    saved = head(graph)
    [task] = (task for task in graph.get_state(saved.config).tasks if task.name == node)
    return saved.tasks[task.id]


def test_checkpoint_ids_are_version_6_uuids_that_sort_by_age():
    history = ran(chain(a=idle, b=idle)).get_state_history(THREAD)
    oldest_first = sorted(history, key=snapshots.checkpoint_id)
    assert [each.metadata["step"] for each in oldest_first] == [-1, 0, 1, 2]
    assert {ids.UUID(snapshots.checkpoint_id(each)).version for each in oldest_first} == {6}


def test_no_new_id_falls_below_the_last_time_used(monkeypatch):
    monkeypatch.setattr(ids, "_last_v6_timestamp", None)  # and puts the present back afterwards
    future = "2f000000-0000-6000-8000-000000000000"
    ordering.sort_after(future)
    assert head(ran(chain(a=idle))).id > future


def test_a_task_that_returns_nothing_still_saves_a_marker():
    assert writes_of(ran(beside(a=idle, b=ask)), "a").is_finished


def test_a_task_that_pauses_saves_only_its_interrupts():
    task = writes_of(ran(chain(a=ask)), "a")
    assert (task.only_pauses, task.is_finished) == (True, False)
    assert [each.value for each in task.interrupts] == ["Go?"]


def test_an_answer_alone_does_not_finish_a_task():
    graph = ran(chain(a=lambda state: ask(state) and ask(state)))
    graph.invoke(Command(resume="yes"), THREAD)
    task = writes_of(graph, "a")
    assert (task.only_pauses, task.is_finished, len(task.interrupts)) == (False, False, 1)


def test_an_answered_interrupt_stays_among_the_writes_but_waits_no_more():
    graph = ran(beside(a=ask, b=ask))
    [interrupt] = writes_of(graph, "a").interrupts
    graph.invoke(Command(resume={interrupt.id: "yes"}), THREAD)
    assert "__interrupt__" in dict(writes_of(graph, "a").writes)
    assert [*head(graph).interrupts.values()] == writes_of(graph, "b").interrupts


def test_a_task_that_fails_saves_its_error():
    task = writes_of(failed(chain(a=fail)), "a")
    assert "Broken" in str(task.error)
    assert (task.is_finished, task.is_handled) == (False, False)


def test_a_node_whose_edge_raises_saves_its_output_beside_the_error():
    task = writes_of(failed(chain(a=says("a")).add_conditional_edges("a", fail)), "a")
    assert (task.is_finished, task.without_partial_output().is_finished) == (True, False)


def test_a_task_that_a_handler_stands_in_for_is_marked():
    task = writes_of(ran(handled(ask)), "a")
    assert (task.is_handled, task.is_finished) == (True, False)


def test_the_pause_of_a_handler_is_saved_but_missing_from_the_snapshot():
    graph = ran(handled(ask))
    assert [each.value for each in head(graph).interrupts.values()] == ["Go?"]
    assert graph.get_state(THREAD).interrupts == ()


@pytest.mark.parametrize(
    ("value", "overwrites"),
    [
        (Overwrite(["new"]), True),
        ({"__overwrite__": ["new"]}, True),
        (json.loads(json.dumps(asdict(Overwrite(["new"])))), True),
        (["new"], False),
    ],
)
def test_an_overwrite_has_three_forms(value, overwrites):
    graph = beside(a=lambda state: {"log": value}, b=ask).compile(InMemorySaver())
    graph.invoke({"log": ["old"]}, THREAD)
    assert writes_of(graph, "a").overwrites("log") is overwrites
    assert graph.get_state(THREAD).values["log"] == (["new"] if overwrites else ["old", "new"])


def test_the_update_of_a_command_is_saved_under_no_task():
    graph = ran(chain(a=ask))
    graph.invoke(Command(update={"text": "new"}), THREAD)
    assert head(graph).own_writes == [("text", "new")]


def test_a_checkpoint_names_its_parent_its_channels_and_the_nodes_that_ran():
    graph = ran(chain(a=says("a"), b=ask))
    saved, parent = head(graph), graph.get_state(THREAD).parent_config
    assert saved.parent_id == parent["configurable"]["checkpoint_id"]
    assert saved.channels == {START, "log", "branch:to:a", "branch:to:b"}
    assert (saved.nodes_run, saved.is_update) == (["a"], False)


def test_an_edge_a_goto_and_each_send_schedule_a_task():
    goto = Command(goto=["c", Send("d", {}), Send("d", {})])
    graph = ran(chain(a=lambda state: goto, b=ask).add_node("c", ask).add_node("d", ask))
    assert sorted(head(graph).scheduled) == ["b", "c", "d", "d"]
    tasks = graph.get_state(THREAD).tasks
    assert [task.name for task in tasks if snapshots.is_sent(task)] == ["d", "d"]


def test_the_writes_of_a_finished_task_show_where_it_leads():
    builder = beside(a=lambda state: Command(goto=["c", Send("d", {})]), b=ask)
    graph = ran(builder.add_node("c", idle).add_node("d", idle))
    assert head(graph).nodes_ahead() == {"a", "b", "c", "d"}


def test_a_deferred_node_is_ahead_but_not_scheduled():
    saved = head(ran(chain(a=idle, b=ask).add_node("c", idle, defer=True).add_edge("a", "c")))
    assert (saved.scheduled, saved.nodes_ahead()) == (["b"], {"b", "c"})


@pytest.mark.parametrize("defer", [False, True])
def test_the_channel_of_a_join_shows_whether_a_node_has_arrived(defer):
    builder = chain(first=ask, a=idle, b=ask, last=ask).add_node("c", idle, defer=defer)
    graph = ran(builder.add_edge(["a", "b"], "c"))
    assert head(graph).joins_begun() == set()
    graph.invoke(Command(resume="yes"), THREAD)
    assert head(graph).joins_begun() == {"join:a+b:c"}


def test_a_thread_that_never_ran_has_a_snapshot_without_a_time():
    state = chain(a=idle).compile(InMemorySaver()).get_state(THREAD)
    assert (snapshots.checkpoint_id(state), snapshots.step_of(state)) == (None, 0)


def test_a_write_that_a_reducer_refused_fails_only_the_live_read():
    class Picky(TypedDict):
        text: Annotated[str, lambda old, new: fail(new)]

    graph = failed(chain(Picky, a=lambda state: {"text": "new"}))
    with pytest.raises(ValueError, match="Broken"):
        graph.get_state(THREAD)
    assert snapshots.snapshot_of(graph, graph.checkpointer, "t").next == ("a",)


def test_a_replay_starts_from_a_copy_that_is_marked_as_a_fork():
    graph = ran(chain(a=idle, b=idle))
    graph.invoke(None, graph.get_state(THREAD).parent_config)
    assert "fork" in [each.metadata["source"] for each in graph.get_state_history(THREAD)]
    assert [each.next for each in snapshots.past_steps(graph, head(graph), 0)] == [("b",), ("a",)]


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("stop", "expected"),
    [
        ({"interrupt_before": ["b"]}, (["b"], [])),
        ({"interrupt_after": ["a"]}, ([], ["a"])),
        ({"interrupt_before": "*"}, (["a"], [])),
    ],
)
def test_a_static_breakpoint_saves_no_trace_but_can_be_worked_out(stop, expected, nested):
    builder = chain(a=idle, b=idle)
    graph = ran(chain(outer=builder.compile(**stop))) if nested else ran(builder, **stop)
    assert head(graph).interrupts == {}
    assert snapshots.has_breakpoints(graph)
    [found] = snapshots.breakpoints(graph, graph.get_state(THREAD))
    assert (found.before, found.after) == expected


class SaverOfMemories(InMemorySaver):
    def get_tuple(self, config):
        if found := super().get_tuple(config):
            memories.resume_only_own_call(config, found)
        return found


@pytest.mark.parametrize(("saver_type", "expected"), [(InMemorySaver, 1), (SaverOfMemories, 2)])
def test_a_resume_skips_a_subgraph_with_a_memory_unless_its_saver_steps_in(saver_type, expected):
    calls = []
    graph = chain(outer=chain(inner=calls.append).compile(True)).compile(saver_type())
    graph.invoke({}, THREAD)
    graph.invoke({}, THREAD, interrupt_before=["outer"])
    graph.invoke(None, THREAD)
    assert len(calls) == expected


def updated(graph, as_node):
    graph.update_state(THREAD, {"text": "new"}, as_node=as_node)
    return updates.behind(Release(graph, graph.checkpointer, {}).fit("t", head(graph), {}))


def test_update_state_leaves_a_pause_behind_and_follows_the_edges_of_one_node():
    graph = ran(chain(a=idle, b=ask))
    before = head(graph)
    assert updated(graph, "a") == ({before.id}, {*before.interrupts}, [], {"b"})
    assert (head(graph).is_update, head(graph).interrupts) == (True, {})


@pytest.mark.parametrize("goto", ["b", Send("b", {})], ids=["goto", "send"])
def test_update_state_drops_the_task_that_a_jump_had_started(goto):
    builder = StateGraph(State).add_node("a", lambda state: Command(goto=goto)).add_node("b", ask)
    update = updated(ran(builder.add_edge(START, "a")), "a")
    assert (update.dropped, update.scheduled) == (["b"], set())


def test_update_state_saves_its_values_as_the_output_of_the_task_that_it_stands_in_for():
    update = updated(ran(chain(a=ask, b=idle)), "a")
    assert (update.dropped, update.scheduled) == ([], {"b"})


def test_a_finished_subgraph_still_shows_the_step_at_which_it_paused():
    graph = ran(beside(inner=chain(first=says("before"), ask=ask).compile()))
    paused = graph.get_state(THREAD)
    graph.invoke(Command(resume="yes"), THREAD)
    states = snapshots.along(graph, "t", snapshots.checkpoint_id(paused), paused.interrupts[0].id)
    found = [(node, state.values["log"]) for node, state in states]
    assert found == [(None, []), ("inner", ["before"])]
