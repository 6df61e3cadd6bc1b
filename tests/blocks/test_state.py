from typing import Annotated

from langgraph.graph import START, StateGraph
from typing_extensions import TypedDict

from agentkit import merge_by_id
from tests.support.graphs import Log, chain, side_by_side


def test_records_pass_through_a_subgraph_once_and_replace_by_id():
    class State(TypedDict):
        records: Annotated[list[dict], merge_by_id]

    def add(state):
        return {"records": [{"id": 1, "seen": True}, {"id": 3}]}

    graph = side_by_side(State, inner=chain(add, state=State).compile()).compile()
    records = graph.invoke({"records": [{"id": 1}, {"id": 2}]})["records"]
    assert records == [{"id": 1, "seen": True}, {"id": 2}, {"id": 3}]


def test_plain_values_do_not_double_when_the_subgraphs_input_leaves_them_out():
    class Input(TypedDict, total=False):
        topic: str

    inner = StateGraph(Log, input_schema=Input).add_node("add", lambda state: {"log": ["new"]})
    graph = side_by_side(inner=inner.add_edge(START, "add").compile()).compile()
    assert graph.invoke({"log": ["old"]}) == {"log": ["old", "new"]}
