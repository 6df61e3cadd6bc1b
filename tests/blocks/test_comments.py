"""A person's comment is taken under any of its words, and stored under one."""

import json
import re
from typing import Literal

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.types import interrupt
from pydantic import BaseModel, ValidationError

from agentkit import InvalidAnswerError, Runner
from tests.agents.test_action_middleware import shop as shop_agent
from tests.blocks import test_escalation
from tests.blocks.test_approval import Reviewer, routed
from tests.blocks.test_undo import saga
from tests.support.agents import agent_of, refunds, say
from tests.support.graphs import Bank, calls, chain, side_by_side
from tests.support.shop import Order, Shop

BOTH = {"note": "this", "notes": "that"}
WORDS = [{"note": "why"}, {"notes": "why"}, {"note": "why", "notes": "why"}]
WORDS += [{"note": None, "notes": "why"}, {"note": "why", "notes": ""}]

with_each_word = pytest.mark.parametrize("comment", WORDS[:2])
with_and_without_a_runner = pytest.mark.parametrize("mode", ["runner", "invoke"])


def comment_fields(schema):
    return {*re.findall(r'"(notes?|feedback|message)": {', json.dumps(schema))}


def stored_answer(runner, thread_id):
    return [each.details["answer"] for each in runner.audit(thread_id) if "answer" in each.details]


@with_and_without_a_runner
@pytest.mark.parametrize("comment", WORDS)
def test_an_escalation(memory, mode, comment):
    reviewer = Reviewer(mode, test_escalation.wire(on_retry="retried"), memory)
    (request,) = reviewer.send({}).interrupts
    assert comment_fields(request.response_schema) == {"note"}
    with pytest.raises((InvalidAnswerError, ValidationError), match="under note and notes"):
        reviewer.answer({"type": "retry", **BOTH})
    [record] = reviewer.answer({"type": "retry", **comment}).values["escalations"]
    assert (record["outcome"], record["note"], "notes" in record) == ("retry", "why", False)


@with_and_without_a_runner
@with_each_word
@pytest.mark.parametrize("kind", ["approve", "edit", "revise", "reject"])
def test_an_approval(memory, mode, kind, comment):
    reviewer = Reviewer(mode, routed(on_revise="redo"), memory)
    (request,) = reviewer.send({"amount": 40}).interrupts
    assert "note" not in comment_fields(request.response_schema)
    answer = {"type": kind} | ({"args": {"amount": 5}} if kind == "edit" else {})
    with pytest.raises((InvalidAnswerError, ValidationError), match="under note and notes"):
        reviewer.answer(answer | BOTH)
    assert reviewer.answer(answer | comment).values["approvals"][0]["comment"] == "why"


def test_always(memory):
    runner = Runner(shop_agent(memory, Bank(), [refunds(1), "Done."], allow_always=True))
    run = runner.resume(runner.start(say()).pending[0].id, {"type": "always", "note": "why"})
    assert stored_answer(runner, run.thread_id) == [{"type": "always", "notes": "why"}]


@with_each_word
@pytest.mark.parametrize("word", ["done", "retry", "abort"])
@pytest.mark.parametrize("kind", ["outcome_unknown", "undo_failed"])
def test_a_doubt(memory, kind, word, comment):
    shop = Shop()
    if kind == "undo_failed":
        shop.before["unpay"] = [ValueError("too late")]
        builder = saga(pay=shop.action("pay"))
    else:
        shop.after["pay"] = [TimeoutError()]
        builder = side_by_side(Order, pay=shop.action("pay", undo=None))
    runner = Runner(builder.compile(checkpointer=memory))
    (pending,) = runner.start({"order": "A"}, thread_id="t").pending
    assert (pending.kind, comment_fields(pending.schema)) == (kind, {"notes"})
    with pytest.raises(InvalidAnswerError, match="under note and notes"):
        runner.resume(pending.id, {"type": word, **BOTH})
    runner.resume(pending.id, {"type": word, **comment})
    assert stored_answer(runner, "t") == [{"type": word, "notes": "why"}]


@with_each_word
def test_a_short_answer_to_langchains_middleware(memory, comment):
    mail = tool("mail", description="Do.")(lambda: "done")
    review = HumanInTheLoopMiddleware({"mail": True})
    runner = Runner(agent_of([calls(("mail", {})), "Done."], [mail], review, saver=memory))
    (pending,) = runner.start(say()).pending
    with pytest.raises(InvalidAnswerError, match="under note and notes"):
        runner.resume(pending.id, {"type": "reject", **BOTH})
    messages = runner.resume(pending.id, {"type": "reject", **comment}).values["messages"]
    assert ["why" in each.text for each in messages if each.type == "tool"] == [True]


def test_the_fields_of_a_users_own_schema_are_left_alone(memory):
    class Signed(BaseModel):
        type: Literal["approve"]
        note: str
        amount: int

    graph = chain(lambda state: {"log": [interrupt("?", response_schema=Signed).note]})
    runner = Runner(graph.compile(checkpointer=memory))
    with pytest.raises(InvalidAnswerError, match="amount"):
        runner.resume(runner.start({}).pending[0].id, {"type": "approve", "note": "", "amount": ""})


def test_a_users_own_schema_takes_the_short_forms(memory):
    class Refusal(BaseModel):
        type: Literal["reject"]
        message: str

    graph = chain(lambda state: {"log": [interrupt("?", response_schema=Refusal).message]})
    runner = Runner(graph.compile(checkpointer=memory))
    run = runner.resume(runner.start({}).pending[0].id, {"type": "reject", "notes": "why"})
    assert run.values["log"] == ["why"]
