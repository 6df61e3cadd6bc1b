import asyncio
import operator
from datetime import timedelta
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import RetryPolicy
from typing_extensions import TypedDict

from agentkit import (
    ActionMiddleware,
    Chat,
    ConfigurationError,
    InvalidAnswerError,
    NotAllowedError,
    NotPendingError,
    Runner,
    ThreadWaitingError,
    make_takeover,
    open_checkpointer,
    prune,
    request_takeover,
)
from tests.support.agents import agent_of, refund_tool, refunds, strict
from tests.support.graphs import Bank, at_once


class PlainChat(TypedDict):
    messages: Annotated[list, operator.add]


def text_of(message):
    return message["content"] if isinstance(message, dict) else message.text


def echo_graph(saver, state=MessagesState, **options):
    def echo(state):
        return {
            "messages": [{"role": "assistant", "content": text_of(state["messages"][-1])[::-1]}]
        }

    graph = StateGraph(state)
    graph.add_node("echo", echo)
    graph.add_node("person", make_takeover(say="One moment.", **options))
    graph.add_conditional_edges(
        START, lambda state: "person" if text_of(state["messages"][-1]) == "help" else "echo"
    )
    return graph.compile(saver)


def said(chat, thread="t"):
    return [(each.person or each.role, each.text) for each in chat.history(thread)]


def reply(text):
    return {"type": "reply", "text": text}


@pytest.mark.parametrize("state", [MessagesState, PlainChat])
def test_a_person_claims_replies_and_hands_back_across_a_restart(url, state):
    told = []
    with open_checkpointer(url) as saver:
        chat = Chat(Runner(echo_graph(saver, state), on_request=told.append))
        asked = chat.send("t", "help", by="kim")
        assert (asked.reply, asked.run.pending) == ("One moment.", [])
        assert [chat.send("t", text).reply for text in ("hello?", "help")] == ["", ""]
    with open_checkpointer(url) as saver:
        runner = Runner(echo_graph(saver, state))
        chat = Chat(runner)
        (request,) = runner.inbox()
        assert [(each.id, each.kind) for each in told] == [(request.id, "takeover")]
        assert runner.resume(request.id, "claim", by="Ana").takeover.value["claimed_by"] == "Ana"
        runner.resume(request.id, reply("Hi \x00 Kim"), by="Ana")
        chat.send("t", "thanks")
        assert runner.resume(request.id, "hand_back", by="Ana").takeover is None
        after = chat.send("t", "abc")
        assert (after.reply, runner.inbox()) == ("cba", [])
        assert said(chat) == [
            *[("user", "help"), ("assistant", "One moment."), ("user", "hello?"), ("user", "help")],
            *[("Ana", "Hi \x00 Kim"), ("user", "thanks"), ("user", "abc"), ("assistant", "cba")],
        ]
        chat.send("t", "def")
        known = [*map(text_of, runner.get("t").values["messages"])]
        assert known[2:7] == ["hello?", "help", "Ana, a colleague: Hi \x00 Kim", "thanks", "abc"]
        assert len(known) == 10
        events = [(e.event, e.by) for e in runner.audit("t") if e.pending_id == request.id]
        assert events == [("requested", "kim"), ("claimed", "Ana"), ("answered", "Ana")]


def test_one_of_many_reviewers_gets_the_conversation(saver):
    runner = Runner(echo_graph(saver))
    request = Chat(runner).send("t", "help").run.takeover

    def write(name):
        try:
            return runner.resume(request.id, reply(f"I am {name}"), by=name) and name
        except NotAllowedError:
            return None

    (winner,) = filter(None, at_once(*(lambda name=name: write(name) for name in "ABCD")))
    assert said(Chat(runner))[2:] == [(winner, f"I am {winner}")]
    for answer in ("hand_back", "release", "claim", {"type": "claim", "from": "nobody"}):
        with pytest.raises(NotAllowedError, match=f"{winner} has this conversation"):
            runner.resume(request.id, answer, by="Zoe")
    runner.resume(request.id, {"type": "claim", "from": winner}, by="Zoe")
    assert runner.resume(request.id, "release", by="Zoe").takeover.value["claimed_by"] is None
    runner.resume(request.id, "hand_back", by="Max")
    with pytest.raises(NotPendingError, match="already answered with hand_back by Max"):
        runner.resume(request.id, reply("late"), by="Zoe")


def test_an_answer_needs_a_name_a_role_and_text(memory):
    runner = Runner(echo_graph(memory, roles=["support"]))
    request = Chat(runner).send("t", "help").run.takeover
    assert request.choices == ["claim", "reply", "release", "hand_back"]
    for who, said in (({"roles": ["support"]}, "Pass by="), ({"by": "Ana"}, "role support")):
        with pytest.raises(NotAllowedError, match=said):
            runner.resume(request.id, "claim", **who)
    for answer in ("approve", reply(" "), reply("a" * 10_001), "reply"):
        with pytest.raises(InvalidAnswerError):
            runner.resume(request.id, answer, by="Ana", roles=["support"])
    assert runner.request(request.id).value["claimed_by"] is None


def test_the_graph_may_go_on_until_somebody_claims(memory):
    chat = Chat(runner := Runner(echo_graph(memory, silent=False)))
    request = chat.send("t", "help").run.takeover
    assert [chat.send("t", text).reply for text in ("abc", "help")] == ["cba", "One moment."]
    assert [each.id for each in runner.inbox()] == [request.id]
    runner.resume(request.id, "claim", by="Ana")
    assert chat.send("t", "abc").reply == ""


def test_a_customer_leaves_the_queue_only_until_it_is_claimed(memory):
    chat = Chat(runner := Runner(echo_graph(memory)))
    first = chat.send("t", "help").run.takeover
    assert (chat.send("t", "abc", withdraw=first.id).reply, runner.inbox()) == ("cba", [])
    second = chat.send("t", "help").run.takeover
    runner.resume(second.id, "claim", by="Ana")
    with pytest.raises(NotPendingError, match="Ana already has"):
        chat.send("t", "abc", withdraw=second.id)


def test_plain_start_keeps_text_for_the_person_once_and_refuses_other_input(memory):
    runner = Runner(echo_graph(memory))
    request = runner.start({"messages": [("user", "help")]}, thread_id="t").takeover
    again = {"thread_id": "t", "idempotency_key": "k"}
    assert len(runner.start({"messages": [("user", "hi")]}, **again).values["messages"]) == 2
    with pytest.raises(ThreadWaitingError, match="A person has the conversation"):
        runner.start({"messages": []}, thread_id="t")
    runner.resume(request.id, "hand_back", by="Ana")
    runner.start({"messages": [("user", "hi")]}, **again)
    assert said(Chat(runner))[2:] == [("user", "hi")]


def test_a_node_that_runs_again_calls_nobody_twice(memory):
    results = []

    def flaky(state):
        results.append(request_takeover("Stuck, with the key sk-" + "a" * 40))
        if len(results) == 1:
            raise ConnectionError
        return {}

    graph = StateGraph(MessagesState).add_edge(START, "flaky")
    graph.add_node("flaky", flaky, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    request = Runner(graph.compile(memory)).start({"messages": []}).takeover
    assert [(each.id, each.is_new) for each in results] == [(request.id, True)] * 2
    assert "aaaa" not in request.value["reason"]


def test_an_agent_calls_a_person_while_its_approval_waits(saver):
    @tool
    def call_a_person(reason: str) -> str:
        """Hand the chat to a colleague."""
        request_takeover(reason)
        return "A colleague is coming."

    call = {"name": "call_a_person", "args": {"reason": "Angry."}, "id": "p"}
    steps = [refunds(40), AIMessage("", tool_calls=[call]), "Wait.", "Paid.", strict]
    bank, told = Bank(), []
    tools, middleware = [refund_tool(bank), call_a_person], ActionMiddleware({"refund": {}})
    runner = Runner(agent_of(steps, tools, middleware, saver=saver), on_request=told.append)
    chat = Chat(runner)
    (approval,) = chat.send("t", "Refund me.", tenant="acme").run.pending
    takeover = asyncio.run(chat.asend("t", "A human!")).run.takeover
    assert (takeover.thread_id, takeover.tenant) == ("t", "acme")
    assert [each.id for each in told] == [approval.id, takeover.id]
    runner.resume(takeover.id, reply("Approving it."), by="Ana")
    assert (runner.resume(approval.id, "approve", by="Ana")).takeover.id == takeover.id
    assert (chat.send("t", "Thanks.")).reply == ""
    runner.resume(takeover.id, "hand_back", by="Ana")
    chat.send("t", "Bye.")
    texts = [
        "Refund me.",
        "A human!",
        "Wait.",
        "Approving it.",
        "Paid.",
        "Thanks.",
        "Bye.",
        "Fine.",
    ]
    assert [each.text for each in asyncio.run(chat.ahistory("t"))] == texts


def test_a_conversation_that_waits_for_a_person_is_not_pruned(saver):
    chat = Chat(runner := Runner(echo_graph(saver)))
    request = chat.send("t", "help").run.takeover
    chat.send("t", "private")
    assert prune(saver, older_than=timedelta(0)).threads == 0
    runner.resume(request.id, "hand_back", by="Ana")
    assert prune(saver, older_than=timedelta(0)).threads == 1
    chat.send("t", "abc")
    assert said(chat) == [("user", "abc"), ("assistant", "cba")]


def test_it_needs_the_runner():
    with pytest.raises(ConfigurationError, match="needs the Runner"):
        echo_graph(None).invoke({"messages": [("user", "help")]})


def waiting_agent(saver, *steps):
    @tool
    def call_a_person() -> str:
        """Hand the chat to a colleague."""
        request_takeover("Angry.", silent=False)
        return "A colleague is coming."

    call = AIMessage("", tool_calls=[{"name": "call_a_person", "args": {}, "id": "p"}])
    bank = Bank()
    tools, middleware = [refund_tool(bank), call_a_person], ActionMiddleware({"refund": {}})
    chat = Chat(Runner(agent_of([call, refunds(40), *steps], tools, middleware, saver=saver)))
    return chat, chat.send("t", "Refund me.").run


def test_an_approval_can_be_withdrawn_while_a_person_has_the_chat(memory):
    chat, run = waiting_agent(memory)
    chat.runner.resume(run.takeover.id, "claim", by="Ana")
    assert chat.send("t", "No refund after all.", withdraw=run.pending[0].id).reply == ""
    assert [each.id for each in chat.runner.inbox()] == [run.takeover.id]


def test_a_slow_aside_does_not_speak_after_a_claim(memory):
    def overtaken(prompt):
        chat.runner.resume(run.takeover.id, reply("Ana here."), by="Ana")
        return "Too late."

    chat, run = waiting_agent(memory, overtaken)
    assert chat.send("t", "Hello?").reply == ""
    assert said(chat)[1:] == [("user", "Hello?"), ("Ana", "Ana here.")]
