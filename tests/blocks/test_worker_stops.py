"""A worker that fails or is stopped still shows what it has done and spent."""

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END

from agentkit import (
    ActionMiddleware,
    Budget,
    BudgetMiddleware,
    InvalidAnswerError,
    Runner,
    make_error_handler,
    make_escalation,
    make_worker,
)
from agentkit.testing import ScriptedModel, reply, tool_call
from tests.blocks.teams import ASK, FINISH, THREAD, prompts, send, supervised, team

PAY = tool_call("refund", amount=30)


def refund(amount: int) -> str:
    """Pay the money back."""
    return "Receipt R-77."


def payer(model, *middleware, asks=False):
    actions = ActionMiddleware({"refund": {"when": lambda args: asks}})
    return make_worker(create_agent(model, [refund], middleware=[actions, *middleware]))


def test_a_payment_before_a_failure_is_shown_for_the_rest_of_the_job(memory, make_runner):
    boss = ScriptedModel([send("a"), send("a"), FINISH, FINISH])
    model = ScriptedModel([PAY, ConnectionError("down"), ValueError("bad")])
    handler = make_error_handler(on_retry="supervisor", on_escalate="escalate", max_wait=0)
    builder = supervised(boss, "a").add_node("a", payer(model), error_handler=handler)
    builder.add_node("escalate", make_escalation(on_retry="supervisor"))
    runner = make_runner(builder.compile(memory))
    run = runner.start(ASK, thread_id="t")
    assert ["R-77" in each["carried_out"] for each in run.values["errors"]] == [True, False]
    assert all("R-77" in run.pending[0].value[key] for key in ("summary", "carried_out"))
    assert "R-77" in prompts(model)[2]
    runner.resume(run.pending[0].id, "retry")
    runner.start(ASK, thread_id="t")
    assert ["R-77" in each for each in prompts(boss)] == [False, True, True, False]


def test_under_the_runner_a_refused_answer_is_no_failure(memory):
    handler = make_error_handler(on_retry="supervisor", on_escalate=END)
    builder = supervised(ScriptedModel([send("a")]), "a")
    builder.add_node("a", payer(ScriptedModel([PAY, "Paid."]), asks=True), error_handler=handler)
    runner = Runner(builder.compile(memory))
    [request] = runner.start(ASK).pending
    with pytest.raises(InvalidAnswerError):
        runner.resume(request.id, {"type": "maybe"})
    values = runner.resume(request.id, "approve").values
    assert (values["errors"], values["messages"][-1].text) == ([], "Paid.")


@pytest.mark.parametrize(
    ("calls", "answer", "is_noted", "is_cut"),
    [
        (1, "Paid.", True, False),
        (2, "", True, False),
        (2, reply("I have", finish_reason="length"), True, True),
        (2, "Paid.", False, False),
    ],
)
def test_an_answer_that_stops_short_names_the_payment(memory, calls, answer, is_noted, is_cut):
    boss = ScriptedModel([send("a"), FINISH])
    node = payer(ScriptedModel([PAY, answer]), BudgetMiddleware(Budget(calls=calls)))
    [found] = Runner(team(boss, {"a": node}).compile(memory)).start(ASK).values["worker_findings"]
    assert ("R-77" in found["text"], "R-77" in prompts(boss)[1]) == (is_noted, is_noted)
    assert found["is_cut"] == is_cut


@pytest.mark.parametrize("remembers", [None, True])
@pytest.mark.parametrize("is_guarded", [False, True])
@pytest.mark.parametrize("has_runner", [False, True])
def test_an_agents_budget_counts_each_call_once(memory, has_runner, is_guarded, remembers):
    model, budget = ScriptedModel([*"abcde"]), BudgetMiddleware(Budget(calls=3))
    node = make_worker(create_agent(model, middleware=[budget], checkpointer=remembers))
    workers = {"a": Budget(calls=9).guard(node) if is_guarded else node}
    builder = team(None, workers, rules={"a": lambda s: True}, max_steps=4)
    if has_runner:
        state = Runner(builder.compile(memory)).start(ASK).values
    else:
        state = builder.compile(InMemorySaver()).invoke(ASK, THREAD)
    spent = Budget.spent(state)
    assert (len(model.prompts), spent.usage.calls, spent.stopped) == (3, 3, "")
