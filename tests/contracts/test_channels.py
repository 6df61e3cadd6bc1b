"""How LangGraph drives a channel, and rebuilds a `DeltaChannel`."""

from typing import Annotated

import pytest
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from typing_extensions import TypedDict

from agentkit._langgraph.channels import HandlerRoute, History, RouteCheck, records_merged_by
from agentkit._langgraph.replay_cache import ReplayCache
from tests.contracts.graphs import (
    THREAD,
    ask,
    chain,
    extended,
    fail,
    handled,
    idle,
    logging_to,
    ran,
    says,
)


def joined(old, new):
    return [*old, *new]


def holds_the_list(graph):
    return "log" in graph.checkpointer.get(THREAD)["channel_values"]


@pytest.mark.parametrize(("length", "snapshots"), [(10, [1, 3]), (2_000, [3])])
def test_the_snapshot_frequency_is_read_from_the_live_channel_at_each_step(length, snapshots):
    nodes = {"a": lambda state: {"log": [0] * length}} | {name: says(name) for name in "bcd"}
    graph = ran(chain(logging_to(History(extended, snapshot_frequency=2)), **nodes))
    saved = graph.checkpointer.list(THREAD)
    steps = [each.metadata["step"] for each in saved if "log" in each.checkpoint["channel_values"]]
    assert sorted(step - 1 for step in steps) == snapshots


def test_a_delta_channel_that_gives_a_plain_value_is_saved_whole_and_read_without_ancestors():
    graph = ran(chain(logging_to(records_merged_by(joined)), a=says("a"), b=says("b")))
    saved, elsewhere = graph.checkpointer.get_tuple(THREAD), InMemorySaver()
    config = {"configurable": {"thread_id": "t", "checkpoint_ns": ""}}
    elsewhere.put(config, saved.checkpoint, saved.metadata, saved.checkpoint["channel_versions"])
    assert graph.builder.compile(elsewhere).get_state(THREAD).values == {"log": ["a", "b"]}


def test_a_delta_channel_that_stops_giving_its_value_is_replayed_from_the_last_one(saver):
    nodes = {"a": lambda state: {"log": [*range(64)]}, "b": says(64), "c": says(65)}
    graph = ran(chain(logging_to(records_merged_by(joined)), **nodes), saver)
    assert not holds_the_list(graph)
    assert graph.get_state(THREAD).values == {"log": [*range(66)]}


def test_two_schemas_may_declare_a_key_if_the_first_channel_says_that_they_are_equal():
    records = records_merged_by(joined)
    builder = StateGraph(logging_to(records))
    builder.add_node("a", idle, input_schema=logging_to(joined))
    assert type(builder.channels["log"]) is type(records)
    with pytest.raises(ValueError, match="already exists"):
        builder.add_node("b", idle, input_schema=logging_to(lambda old, new: new))


class Routed(TypedDict, total=False):
    route: Annotated[dict, RouteCheck]


def going_to(target):
    route = HandlerRoute(next=target)
    route.if_lost = LookupError("Lost.")
    handler = lambda state: Command(goto=target, update={"route": route})  # noqa: E731
    builder = StateGraph(Routed).add_node("a", fail, error_handler=handler)
    return builder.add_edge(START, "a")


def test_a_jump_to_an_unknown_node_is_dropped():
    assert ran(handled(lambda state: Command(goto="nowhere"))).get_state(THREAD).next == ()


def test_each_channel_is_told_when_no_node_is_left_to_run():
    with pytest.raises(LookupError, match="Lost"):
        ran(going_to("nowhere"))


def test_a_channel_that_a_step_did_not_write_gets_an_empty_update():
    seen = []
    ran(going_to("b").add_node("b", seen.append).add_node("c", seen.append).add_edge("b", "c"))
    assert seen == [{"route": {"next": "b"}}, {}]


def test_an_untracked_value_is_saved_neither_in_a_checkpoint_nor_as_a_write():
    saved = [*ran(going_to("b").add_node("b", ask)).checkpointer.list(THREAD)]
    assert not any("route" in each.checkpoint["channel_values"] for each in saved)
    assert "route" not in {write[1] for each in saved for write in each.pending_writes}


def test_a_later_error_at_the_address_of_a_handled_one_is_swallowed():
    error, raised = ValueError(), []

    def raises(state):
        raised.append(error)
        raise error

    ran(handled(lambda state: Command(goto="b"), raises).add_node("b", raises))
    assert len(raised) == 2


def test_one_object_is_the_channel_for_a_whole_call_so_it_can_keep_errors_alive():
    updated = []

    class Watched(RouteCheck):
        def update(self, values):
            updated.append(self)
            return super().update(values)

    ran(chain(logging_to(Watched), a=says("a"), b=says("b")))
    assert len(updated) > 1
    assert all(each is updated[0] for each in updated)


def test_a_history_is_the_last_snapshot_and_the_writes_of_the_ancestors_since(saver):
    state = logging_to(DeltaChannel(extended, snapshot_frequency=3))
    graph = ran(chain(state, **{name: says(name) for name in "abcde"}), saver)
    found = saver.get_delta_channel_history(config=graph.get_state(THREAD).config, channels=["log"])
    assert found["log"]["seed"].value == ["a", "b", "c"]
    assert [write[1:] for write in found["log"]["writes"]] == [("log", ["d"]), ("log", ["e"])]


def test_pending_writes_come_in_the_order_in_which_a_history_replays_them(stock, monkeypatch):
    def history_at(config):
        found = stock.get_delta_channel_history(config=config, channels=["log"])
        return found | {"log": found["log"] | {"writes": [*map(tuple, found["log"]["writes"])]}}

    state = logging_to(DeltaChannel(extended, snapshot_frequency=1_000))
    builder = StateGraph(state)
    for name in "abcdefghijklmnopqr":
        builder.add_node(name, says(name)).add_edge(START, name)
    graph, cache = ran(builder, stock), ReplayCache()
    cache.histories(stock, graph.get_state(THREAD).config, ["log"])
    graph.invoke({}, THREAD)
    config = graph.get_state(THREAD).config
    expected = history_at(config)
    monkeypatch.setattr(stock, "get_delta_channel_history", None)  # so only the cache can answer
    assert cache.histories(stock, config, ["log"]) == expected
    assert len(expected["log"]["writes"]) == 36
