"""What a compiled graph is made of, and what it does with work that another graph saved."""

import operator
from typing import Annotated

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command
from pydantic import BaseModel
from typing_extensions import TypedDict

from agentkit._langgraph import structure
from agentkit._langgraph.adapting import adapted
from agentkit._langgraph.fitting import Release
from agentkit._langgraph.resumed import ResumedSubgraphs
from tests.contracts.graphs import (
    THREAD,
    State,
    ask,
    beside,
    chain,
    fail,
    head,
    idle,
    logging_to,
    ran,
    says,
    subgraph_namespaces,
)

YES = Command(resume="yes")


def test_a_subgraph_is_bound_to_its_node_and_found_at_any_depth():
    inner = chain(a=idle).compile(True)
    middle = chain(a=lambda state: inner.invoke(state)).compile()
    top = chain(a=middle, b=idle).compile(InMemorySaver())
    assert structure.all_graphs(top) == [top, middle, inner]
    assert (structure.subgraph_nodes(top), structure.subgraph_nodes(middle)) == ({"a": middle}, {})
    assert [*map(structure.has_memory, (top, middle, inner))] == [False, False, True]


def test_the_builder_keeps_the_plain_edges():
    inner = chain(a=idle).compile()
    graph = chain(a=inner, b=idle).add_conditional_edges("b", lambda state: END).compile()
    assert [*structure.fixed_edges(graph)] == [("a", inner, "b")]


def test_the_streamed_channels_are_the_keys_of_the_state():
    assert structure.state_keys(chain(a=idle).compile()) == ["text", "log"]


def test_the_builder_keeps_the_class_of_the_state():
    class Model(BaseModel):
        text: str

    assert structure.state_model(chain(Model, a=idle).compile()) is Model
    assert structure.state_model(chain(a=idle).compile()) is None


def test_the_builder_keeps_the_schemas_of_the_input_and_of_each_node():
    class Input(TypedDict):
        text: str

    class Whole(State):
        other: str

    def known(given, **options):
        builder = StateGraph(Whole, input_schema=Input).add_node("a", idle, **options)
        return structure.keys_known_before_a_run(builder.add_edge(START, "a").compile(), given)

    assert known({"text": "", "other": "", "log": []}) == ({"text", "other"}, {"text"})
    assert known({"text": ""}, input_schema=Input) == ({"text"}, {"text"})


def test_a_copy_of_a_channel_runs_its_reducer_and_leaves_the_graph_alone():
    class Ratio(TypedDict):
        number: Annotated[float, lambda old, new: new / (old - 5)]

    graph = chain(Ratio, a=idle).compile()
    structure.try_update(graph, {}, "number", 10)
    with pytest.raises(ZeroDivisionError):
        structure.try_update(graph, {"number": 5}, "number", 10)
    assert graph.channels["number"].get() == 0


def lacks(old, builder):
    release = Release(builder.compile(old.checkpointer), old.checkpointer, {})
    begun = {name: head(old, name).id for name in subgraph_namespaces(old)}
    return release.fit("t", head(old), begun).lacks


def test_a_task_whose_node_is_gone_is_skipped_and_the_thread_reads_as_finished():
    old, new = ran(chain(a=ask)), chain(b=ask)
    assert new.compile(old.checkpointer).get_state(THREAD).next == ()
    assert lacks(old, new) == ["the node 'a'"]


def test_the_id_of_a_task_depends_on_the_joins_into_its_node_but_not_on_plain_edges():
    old = ran(chain(a=idle, b=ask))
    assert lacks(old, chain(a=idle, c=idle, b=ask)) == []
    joined = chain(a=idle, b=ask).add_node("c", idle).add_edge(["a", "c"], "b")
    assert lacks(old, joined) == ["the edges that led to ['b']"]


def test_a_subgraph_reads_its_state_from_a_checkpointer_lent_in_the_config():
    old = ran(chain(outer=chain(inner=ask).compile()))
    assert lacks(old, chain(outer=chain(inner=ask).compile())) == []
    assert lacks(old, chain(outer=chain(other=ask).compile())) == ["the node 'outer/inner'"]


@pytest.mark.parametrize("nested", [False, True])
def test_a_node_under_its_old_name_and_trigger_takes_up_the_old_task(nested):
    def release(name):
        builder = chain(**{name: ask}, last=says("last"))
        return chain(outer=builder.compile()) if nested else builder

    old = ran(release("old"))
    [pause] = head(old).interrupts
    new = release("new").compile(old.checkpointer)
    state = adapted(new, {"old": "new"}).invoke(Command(resume={pause: "yes"}), THREAD)
    assert state["log"] == ["yes", "last"]
    assert not any("old" in each.nodes for each in structure.all_graphs(new))


def test_error_handlers_are_looked_up_by_the_name_of_the_node():
    old = ran(chain(old=fail), interrupt_before=["old"])
    builder = StateGraph(State).add_node("new", fail, error_handler=says("handled"))
    new = builder.add_edge(START, "new").compile(old.checkpointer)
    assert adapted(new, {"old": "new"}).invoke(None, THREAD)["log"] == ["handled"]


def test_breakpoints_are_looked_up_by_the_name_of_the_node():
    old = ran(chain(old=ask, last=says("last")))
    new = chain(new=ask, last=says("last")).compile(old.checkpointer, interrupt_after=["new"])
    assert adapted(new, {"old": "new"}).invoke(YES, THREAD)["log"] == ["yes"]


@pytest.mark.parametrize("defer", [False, True])
def test_a_node_arrives_at_a_join_by_a_writer_of_its_own(defer):
    def release(name):
        builder = beside(a=idle).add_node(name, ask).add_node("c", says("c"), defer=defer)
        return builder.add_edge("a", name).add_edge(["a", name], "c")

    old = ran(release("old"))
    new = adapted(release("new").compile(old.checkpointer), {"old": "new"}, old_joins=True)
    assert new.invoke(YES, THREAD)["log"] == ["yes", "c"]


def test_a_saved_value_lives_on_only_in_a_graph_with_a_channel_for_it(memory):
    def text_after(kept):
        old = ran(chain(a=lambda state: {"text": "kept"}, b=ask), memory)
        new = chain(logging_to(operator.add), a=idle, b=ask).compile(old.checkpointer)
        adapted(new, {}, kept).invoke(YES, THREAD)
        return old.get_state(THREAD).values.get("text")

    assert (text_after([]), text_after([((), "text")])) == (None, "kept")


@pytest.mark.parametrize(("kept", "ahead"), [([], ("b",)), ([((), "text")], ())])
def test_a_breakpoint_takes_a_saved_key_without_a_channel_for_news(kept, ahead):
    old = ran(chain(a=lambda state: {"text": "kept"}, b=idle), interrupt_before=["b"])
    builder = chain(logging_to(operator.add), a=idle, b=idle)
    new = adapted(builder.compile(old.checkpointer, interrupt_before=["b"]), {}, kept)
    new.invoke(None, THREAD)
    assert new.get_state(THREAD).next == ahead


@pytest.mark.parametrize(("name", "skipped"), [("inner", []), ("other", ["outer/inner"])])
def test_a_called_subgraph_runs_its_saved_task_again_or_skips_it_in_silence(name, skipped):
    def release(name):
        inner = chain(**{name: ask}).compile()
        return chain(outer=lambda state: inner.invoke({}))

    old, subgraphs = ran(release("inner")), ResumedSubgraphs()
    [namespace], [outer_task] = subgraph_namespaces(old), head(old).tasks
    subgraphs.loaded(head(old, namespace))
    new = release(name).compile(old.checkpointer)
    for path, task in new.stream(YES, THREAD, stream_mode="tasks", subgraphs=True):
        subgraphs.ran("|".join(path), task["id"])
    assert new.get_state(THREAD).next == ()
    assert subgraphs.skipped_within("", outer_task) == skipped
