import operator
from datetime import timedelta
from typing import Annotated

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, AnyMessage
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

from agentkit import (
    ActionMiddleware,
    Chat,
    InputError,
    NotPendingError,
    Runner,
    UnknownThreadError,
    prune,
)
from tests.support.agents import agent_of, refund_tool, refunds, strict
from tests.support.graphs import Bank, at_once

OVER_100 = {"refund": {"when": lambda args: args["amount"] > 100}}


def chat_of(saver, steps, middleware=None, **options):
    bank = Bank()
    middleware = middleware or ActionMiddleware(OVER_100)
    agent = agent_of(steps, [refund_tool(bank)], middleware, saver=saver)
    return Chat(Runner(agent, **options), busy="Later."), bank


def seeing(prompts, answer):
    def step(prompt):
        strict(prompt)
        prompts.append([message.text for message in prompt])
        return answer

    return step


def test_each_thread_is_told_what_was_said_on_the_other(saver):
    prompts = []
    steps = [refunds(400), *(seeing(prompts, each) for each in ("At 9.", "No.", "Paid.", "Bye."))]
    chat, bank = chat_of(saver, steps)
    (request,) = chat.send("t", "Refund me.").run.pending
    turns = [chat.send("t", text) for text in ("When do you open?", "On Sunday?")]
    assert [(each.reply, each.run.pending) for each in turns] == [
        ("At 9.", [request]),
        ("No.", [request]),
    ]
    assert (prompts[0][0], "refund waits for a person" in prompts[0][1]) == ("Refund me.", True)
    assert prompts[1].count("Refund me.") == prompts[1].count("When do you open?") == 1
    chat.runner.resume(request.id, "approve")
    assert chat.send("t", "Thanks.").aside is None
    aside = ["When do you open?", "At 9.", "On Sunday?", "No."]
    assert prompts[3][-5:] == [*aside, "Thanks."]
    assert [each.text for each in chat.history("t")] == [
        *["Refund me.", *aside, "Paid.", "Thanks.", "Bye."]
    ]
    assert len(bank.paid) == 1


@pytest.mark.parametrize(
    ("amount", "middleware"),
    [(400, None), (40, None), (400, HumanInTheLoopMiddleware({"refund": True}))],
)
def test_nothing_is_asked_or_paid_on_the_aside(saver, amount, middleware):
    told = []
    steps = [refunds(400), refunds(amount), strict]
    chat, bank = chat_of(saver, steps, middleware, on_request=told.append)
    (request,) = chat.send("t", "Refund me.").run.pending
    assert [chat.send("t", text).reply for text in ("Do it now!", "Fine?")] == ["Later.", "Fine."]
    assert (chat.runner.inbox(), told, bank.paid) == ([request], [request], [])
    assert [each.text for each in chat.history("t")][1:3] == ["Do it now!", "Later."]


def test_a_repeated_key_gives_the_first_reply_wherever_that_was_made(memory):
    chat, _ = chat_of(memory, ["Hi.", refunds(400), "One.", "Two.", "Paid."])
    sent = [("Hello", "Hi."), ("Refund me.", ""), ("1?", "One."), ("2?", "Two.")]
    assert [chat.send("t", text, idempotency_key=text).reply for text, _ in sent] == [
        reply for _, reply in sent
    ]
    chat.runner.resume(chat.runner.inbox()[0].id, "approve")
    again = [chat.send("t", text, idempotency_key=text).reply for text in ("Hello", "1?", "2?")]
    assert (again, len(chat.history("t"))) == (["Hi.", "One.", "Two."], 8)


def test_a_withdrawal_races_an_approval_and_one_of_them_counts(saver):
    chat, bank = chat_of(saver, [refunds(400), strict])
    (request,) = chat.send("t", "Refund me.").run.pending

    def won(call):
        try:
            return bool(call())
        except NotPendingError:
            return False

    withdrawn, approved = at_once(
        lambda: won(lambda: chat.send("t", "Never mind.", withdraw=request.id)),
        lambda: won(lambda: chat.runner.resume(request.id, "approve")),
    )
    assert (withdrawn, len(bank.paid)) == (not approved, int(approved))


def test_a_withdrawal_reaches_only_its_own_threads_request(memory):
    chat, _ = chat_of(memory, [refunds(400), refunds(500), strict])
    first, second = (chat.send(thread, "Refund me.").run.pending[0] for thread in "ab")
    with pytest.raises(NotPendingError, match="not one of thread 'a'"):
        chat.send("a", "Never mind.", withdraw=second.id)
    assert chat.send("a", "Never mind.", withdraw=first.id).reply == "Fine."
    assert chat.runner.inbox() == [second]


def test_the_aside_has_the_tenant_and_the_options_of_its_conversation(memory):
    seen = []
    chat, _ = chat_of(memory, [refunds(400), "Yes."], options=lambda t: seen.append(t) or {})
    chat.send("t", "Refund me.", tenant="acme")
    assert chat.send("t", "Still there?").aside.tenant == "acme"
    assert {(each.id, each.tenant) for each in seen} == {("t", "acme")}
    for call in (lambda: chat.send("t", "Hi", tenant="x"), lambda: chat.history("t", tenant="x")):
        with pytest.raises(UnknownThreadError):
            call()


@pytest.mark.parametrize(("thread", "text"), [("t", " "), ("t", None), ("t#aside", "Hi")])
def test_a_bad_message_is_refused(memory, thread, text):
    with pytest.raises(InputError):
        chat_of(memory, [])[0].send(thread, text)


def test_a_message_outlasts_a_failure_on_the_aside(saver):
    chat, _ = chat_of(saver, [refunds(400), OSError("down"), "Two.", "One.", "Paid."])
    (request,) = chat.send("t", "Refund me.").run.pending
    with pytest.raises(OSError, match="down"):
        chat.send("t", "1?", idempotency_key="k")
    assert chat.history("t")[-1].text == "1?"
    assert chat.send("t", "2?").reply == "Two."
    assert chat.send("t", "1?", idempotency_key="k").reply == "One."
    chat.runner.resume(request.id, "approve")
    assert prune(saver, older_than=timedelta(0)).threads == 2


def test_messages_at_once_on_the_aside_each_get_their_reply(saver):
    def by_text(prompt):
        return refunds(400) if "pay" in prompt[-1].text else f"re {prompt[-1].text}"

    chat, bank = chat_of(saver, [by_text] * 7)
    chat.send("t", "pay")
    texts = ["a", "pay 1", "b", "pay 2", "c", "pay 3"]
    turns = at_once(*(lambda text=text: chat.send("t", text) for text in texts))
    assert [each.reply for each in turns] == ["re a", "Later.", "re b", "Later.", "re c", "Later."]
    assert (len(chat.history("t")), bank.paid) == (13, [])


def test_a_withdrawal_never_takes_another_request_with_it(memory):
    chat, bank = chat_of(memory, [refunds(400, 500), strict])
    first, second = chat.send("t", "Refund me.").run.pending
    with pytest.raises(InputError, match=f"would also void {first.id}"):
        chat.send("t", "Not the second.", withdraw=second.id)
    chat.runner.resume(first.id, "approve")
    chat.runner.resume(second.id, "reject")
    assert bank.paid == [first.value["args"]["amount"]]


def test_a_state_that_wants_message_objects_gets_them(memory):
    class Typed(BaseModel):
        messages: Annotated[list[AnyMessage], operator.add]

    graph = StateGraph(Typed).add_edge(START, "echo")
    graph.add_node("echo", lambda state: {"messages": [AIMessage(state.messages[-1].content)]})
    assert Chat(Runner(graph.compile(memory))).send("t", "Hi").reply == "Hi"


def test_another_tenants_thread_never_serves_as_the_aside(memory):
    chat, _ = chat_of(memory, ["Mine.", refunds(400)])
    chat.runner.start({"messages": [("user", "Hi")]}, thread_id="t#aside", tenant="other")
    chat.send("t", "Refund me.")
    with pytest.raises(InputError, match="no aside"):
        chat.send("t", "My secret")
