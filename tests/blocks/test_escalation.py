import asyncio

import jsonschema
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import ValidationError

from agentkit import ConfigurationError, RecoveryState, make_error_handler, make_escalation

THREAD = {"configurable": {"thread_id": "1"}}
ROUTES = {"on_retry": "retried", "on_skip": "skipped", "on_abort": "aborted"}


class State(RecoveryState):
    reached: str


def fail(state):
    raise PermissionError("denied for api_key=abcdef123456")


def wire(**options):
    builder = StateGraph(State).add_edge(START, "work")
    on_error = make_error_handler(on_retry="work", on_escalate="escalate")
    builder.add_node("work", fail, error_handler=on_error, destinations=on_error.destinations)
    builder.add_node("escalate", make_escalation(**options))
    for name in ROUTES.values():
        builder.add_node(name, lambda s, name=name: {"reached": name})
    return builder


def paused(**options):
    graph = wire(**options).compile(InMemorySaver())
    return graph, graph.invoke({}, THREAD)["__interrupt__"][0]


def test_the_request_says_what_failed_without_secrets():
    _, request = paused(**ROUTES)
    assert request.value["reason"] == "work failed."
    assert request.value["summary"] == "work: PermissionError: denied for api_key=***"
    assert request.value["options"] == ["retry", "skip", "abort"]


@pytest.mark.parametrize("word", ["retry", "skip", "abort"])
@pytest.mark.parametrize("note", [None, "Key rotated."])
def test_each_answer_has_its_route_and_fits_the_published_schema(word, note):
    graph, request = paused(**ROUTES)
    answer = {"type": word, "note": note} if note else word
    jsonschema.validate(answer, request.response_schema)
    state = graph.invoke(Command(resume=answer), THREAD)
    assert state["reached"] == ROUTES[f"on_{word}"]
    [record], [error] = state["escalations"], state["errors"]
    assert (record["outcome"], record["note"], record["errors"]) == (word, note, [error["id"]])
    assert error["resolution"] == word


@pytest.mark.parametrize("answer", ["skip", "yes", True, {"type": "retry", "why": "x"}, {"a": 1}])
def test_a_bad_answer_is_refused_and_the_request_stays_open(answer):
    graph, request = paused(on_retry="retried")
    assert not jsonschema.Draft202012Validator(request.response_schema).is_valid(answer)
    with pytest.raises(ValidationError):
        graph.invoke(Command(resume=answer), THREAD)
    assert graph.invoke(Command(resume="retry"), THREAD)["reached"] == "retried"


def test_the_request_survives_a_restart():
    with SqliteSaver.from_conn_string("runs.db") as saver:
        wire(**ROUTES).compile(saver).invoke({}, THREAD)
    with SqliteSaver.from_conn_string("runs.db") as saver:
        state = wire(**ROUTES).compile(saver).invoke(Command(resume="skip"), THREAD)
    assert state["reached"] == "skipped"


def test_it_pauses_inside_a_subgraph_under_ainvoke():
    builder = StateGraph(State).add_node("inner", wire(**ROUTES).compile())
    graph = builder.add_edge(START, "inner").compile(InMemorySaver())
    asyncio.run(graph.ainvoke({}, THREAD))
    state = asyncio.run(graph.ainvoke(Command(resume={"type": "abort"}), THREAD))
    assert (state["reached"], len(state["escalations"])) == ("aborted", 1)


def test_a_hand_off_ends_the_run_with_a_reason_and_a_summary():
    async def summarize(state):
        return f"Last message: {state['reached']}"

    node = make_escalation(pause=False, reason="Not understood.", summary=summarize)
    graph = StateGraph(State).add_node("escalate", node).add_edge(START, "escalate").compile()
    [record] = graph.invoke({"reached": "asdkfj"})["escalations"]
    assert record["outcome"] == "handed_off"
    assert (record["reason"], record["summary"]) == ("Not understood.", "Last message: asdkfj")


def test_routes_are_drawn_and_a_misspelt_one_fails_at_compile():
    edges = wire(on_retry="retried").compile().get_graph().edges
    assert {each.target for each in edges if each.source == "escalate"} == {"retried", END}
    with pytest.raises(ValueError, match="skiped"):
        wire(on_skip="skiped").compile()


def test_a_hand_off_takes_no_answer_routes():
    with pytest.raises(ConfigurationError, match="on_retry would never"):
        make_escalation(pause=False, on_retry="work")


def test_missing_state_keys_are_named():
    builder = StateGraph(MessagesState).add_node("escalate", make_escalation())
    with pytest.raises(ConfigurationError, match="RecoveryState"):
        builder.add_edge(START, "escalate").compile().invoke({"messages": []})
