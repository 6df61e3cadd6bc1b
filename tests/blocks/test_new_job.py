import operator
from dataclasses import dataclass
from typing import Annotated

import pytest
from langgraph.channels import Topic
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import BaseModel, field_validator
from typing_extensions import TypedDict

from agentkit import (
    ApprovalState,
    Budget,
    BudgetState,
    ConfigurationError,
    InputError,
    NotApprovedError,
    Runner,
    history,
    make_action,
    make_approval,
    make_new_job,
)
from agentkit.testing import ScriptedModel

THREAD = {"configurable": {"thread_id": "t"}}


class State(ApprovalState, BudgetState, MessagesState):
    claim: str
    euros: int
    dollars: int
    log: Annotated[list[str], history()]
    total: Annotated[int, operator.add]
    tags: Annotated[list[str] | None, operator.add]


def price(state):
    dollars = state.get("dollars", 2 * state["euros"])
    return {"dollars": dollars, "log": ["priced"], "total": 1, "tags": ["new"]}


def jobs(work=price, state=State, **options):
    builder = StateGraph(state).add_node("begin", make_new_job(**options)).add_node("work", work)
    return builder.add_edge(START, "begin").add_edge("begin", "work")


def test_a_reused_thread_ends_as_a_new_one_would(saver, make_runner):
    runner = make_runner(jobs().compile(saver))
    runner.start({"claim": "taxi", "euros": 40, "dollars": 99, "log": ["first"]}, thread_id="t")
    second = {"euros": 40, "log": ["second"]}
    runner.start(second, thread_id="t")
    assert runner.get("t").values == runner.start(second).values
    assert "claim" not in runner.get("t").values


def test_invoke_returns_no_old_value_even_if_no_later_node_writes():
    class Claim(TypedDict):
        euros: int
        tip: int

    graph = jobs(lambda s: None, Claim).compile(InMemorySaver())
    graph.invoke({"euros": 40, "tip": 5}, THREAD)
    assert graph.invoke({"euros": 40}, THREAD) == {"euros": 40}


def test_named_keys_are_kept_and_a_conversation_otherwise_starts_over():
    def texts(**options):
        graph = jobs(**options).compile(InMemorySaver())
        graph.invoke({"claim": "taxi", "euros": 1, "messages": ["One"]}, THREAD)
        state = graph.invoke({"euros": 1, "messages": ["Two"]}, THREAD)
        return state.get("claim"), [each.text for each in state["messages"]]

    assert texts() == (None, ["Two"])
    assert texts(keep=["claim", "messages"]) == ("taxi", ["One", "Two"])


def test_update_reads_the_fresh_state_and_adds_to_it():
    def begin(state):
        return {"dollars": state.get("dollars", 0) + 1, "log": [f"began at {state['total']}"]}

    graph = jobs(update=begin).compile(InMemorySaver())
    for _ in range(2):
        state = graph.invoke({"euros": 1, "log": ["given"]}, THREAD)
    assert (state["dollars"], state["log"]) == (1, ["given", "began at 0", "priced"])


def test_a_recovery_and_a_fork_still_know_the_input(memory, make_runner):
    outcomes = [None, None, ConnectionError("down"), None]

    def begin(state):
        if error := outcomes.pop():
            raise error

    runner = make_runner(jobs(update=begin).compile(memory))
    runner.start({"claim": "taxi", "euros": 40}, thread_id="t")
    with pytest.raises(ConnectionError):
        runner.start({"euros": 5, "log": ["second"]}, thread_id="t")
    values = runner.recover("t").values
    assert (values.get("claim"), values["dollars"]) == (None, 10)
    assert values["log"] == ["second", "priced"]
    step = max(each.number for each in runner.history("t") if each.nodes == ["begin"])
    assert runner.fork("t", before=step).values == values


def test_a_thread_may_begin_with_update_state():
    graph = jobs().compile(InMemorySaver())
    graph.update_state(THREAD, {"euros": 5, "log": ["given"]}, as_node=START)
    state = graph.invoke(None, THREAD)
    assert (state["dollars"], state["log"]) == (10, ["given", "priced"])


def test_a_crash_between_the_nodes_writes_and_its_checkpoint_leaks_nothing():
    class Failing(InMemorySaver):
        fails_at = None

        def put(self, config, checkpoint, metadata, new_versions):
            if metadata["step"] == self.fails_at:
                self.fails_at = None
                raise OSError("killed")
            return super().put(config, checkpoint, metadata, new_versions)

    began, saver = [], Failing()
    graph = jobs(update=began.append).compile(saver)
    graph.invoke({"euros": 40}, THREAD)
    saver.fails_at = 5
    with pytest.raises(OSError, match="killed"):
        graph.invoke({"euros": 5}, THREAD, durability="sync")
    assert (graph.invoke(None, THREAD)["dollars"], len(began)) == (10, 2)


@pytest.mark.parametrize("keep", [[], ["approvals"]])
def test_an_unused_approval_does_not_carry_over(keep):
    builder = jobs(lambda s: Command(goto=s["claim"]), keep=keep)
    gate = make_approval(lambda s: {"name": "pay"}, on_approve=END, when=lambda s: False)
    builder.add_node("gate", gate)
    builder.add_node("pay", make_action(lambda: None, name="pay", idempotent=True))
    graph = builder.compile(InMemorySaver())
    assert graph.invoke({"claim": "gate"}, THREAD)["approvals"][0]["status"] == "approved"
    with pytest.raises(NotApprovedError):
        graph.invoke({"claim": "pay"}, THREAD)


class Bare(TypedDict):
    claim: str


@pytest.mark.parametrize(
    ("state", "keep", "calls"), [(State, [], 2), (Bare, [], 2), (State, ["spending"], 1)]
)
def test_the_budget_counts_from_zero_even_where_the_state_shows_nothing(memory, state, keep, calls):
    model = ScriptedModel([ConnectionError("down"), "Fine."])
    inner = StateGraph(State).add_edge(START, "ask")
    inner.add_node("ask", Budget(calls=1).guard(lambda s: model.invoke("Hi") and {}))
    runner = Runner(jobs(inner.compile(), state, keep=keep).compile(memory))
    with pytest.raises(ConnectionError):
        runner.start({"claim": "a"}, thread_id="t")
    runner.start({"claim": "b"}, thread_id="t")
    assert len(model.prompts) == calls


def test_a_pydantic_state_gets_its_defaults_back():
    class Model(BaseModel):
        euros: int
        tries: int = 0

    seen = []
    builder = jobs(lambda s: {"tries": s.tries + 1}, Model, update=lambda s: seen.append(s.tries))
    graph = builder.compile(InMemorySaver())
    assert [graph.invoke({"euros": 1}, THREAD)["tries"] for _ in range(2)] == [1, 1]
    assert seen == [0, 0]


class Required(BaseModel):
    claim: list[str]
    euros: int

    @field_validator("claim", mode="before")
    @classmethod
    def split(cls, text):
        return text.split()


@dataclass
class RequiredData:
    claim: str
    euros: int


@pytest.mark.parametrize("state", [Required, RequiredData])
def test_an_input_without_a_required_field_is_refused_and_the_thread_goes_on(memory, state):
    runner = Runner(jobs(lambda s: {}, state).compile(memory))
    runner.start({"claim": "taxi", "euros": 1}, thread_id="t")
    with pytest.raises(InputError, match="euros"):
        runner.start({"claim": "bus"}, thread_id="t")
    assert runner.get("t").status == "failed"
    assert runner.start({"claim": "bus", "euros": 2}, thread_id="t").values["euros"] == 2


def test_the_values_of_a_fork_count_as_input(memory):
    runner = Runner(jobs().compile(memory))
    runner.start({"claim": "taxi", "euros": 1}, thread_id="t")
    runner.start({"euros": 2, "log": ["given"]}, thread_id="t")
    values = runner.fork("t", before="begin", values={"claim": "bus", "log": ["fork"]}).values
    assert (values["claim"], values["log"]) == ("bus", ["given", "fork", "priced"])


def test_a_transcript_starts_over():
    class Chat(TypedDict):
        messages: Annotated[list, TranscriptChannel]

    graph = jobs(lambda s: {}, Chat).compile(InMemorySaver())
    for text in ("One", "Two"):
        graph.invoke({"messages": [("user", text)]}, THREAD)
    assert [each.text for each in graph.get_state(THREAD).values["messages"]] == ["Two"]


def test_mistakes_are_named():
    class Topical(TypedDict):
        news: Annotated[list, Topic(str, accumulate=True)]

    with pytest.raises(ConfigurationError, match="list of keys"):
        make_new_job(keep="messages")
    for builder, message in [
        (jobs(keep=["mesages"]), "'mesages', which is no key"),
        (jobs(update=lambda s: "text"), "must return a dict"),
        (jobs().add_edge("work", "begin"), "first node after START"),
        (jobs(state=Topical), "cannot empty 'news'"),
    ]:
        with pytest.raises(ConfigurationError, match=message):
            builder.compile().invoke({"euros": 1})
