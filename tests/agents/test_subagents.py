import pytest
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from agentkit import (
    ActionMiddleware,
    Budget,
    BudgetMiddleware,
    InvalidAnswerError,
    RecoveryState,
    ResilienceMiddleware,
    Runner,
    make_error_handler,
)
from agentkit.testing import ScriptedModel, tool_call
from tests.support.agents import (
    agent_of,
    approve_all,
    events,
    failing_once_after_the_tool,
    refund_tool,
    refunds,
    results,
    say,
    strict,
)
from tests.support.graphs import Bank, side_by_side


def deep_agent(steps, saver, **options):
    from deepagents import create_deep_agent

    return create_deep_agent(ScriptedModel(steps), checkpointer=saver, **options)


def delegate(to="general-purpose"):
    return tool_call("task", description="Refund it.", subagent_type=to)


def all_three(calls=20):
    budget = BudgetMiddleware(Budget(calls=calls))
    return [ActionMiddleware({"refund": {}}), budget, ResilienceMiddleware(timeout=30)]


def test_a_deep_agents_own_subagent_cannot_go_round_the_approval(saver, make_runner):
    bank, steps = Bank(), [delegate(), refunds(40), "Refunded.", strict]
    runner = make_runner(
        deep_agent(steps, saver, tools=[refund_tool(bank)], middleware=all_three())
    )
    run = runner.start(say())
    assert ([each.name for each in run.pending], bank.paid) == (["refund"], [])
    run = approve_all(runner, run)
    assert (run.status, bank.paid, Budget.spent(run.values).usage.calls) == ("done", [40], 4)


@pytest.mark.parametrize("has_its_own", [False, True])
def test_a_tool_that_only_a_subagent_has_is_asked_about_once(memory, has_its_own):
    bank, steps = Bank(), [delegate("clerk"), refunds(40), "Refunded.", strict]
    clerk = {"name": "clerk", "description": "Pays.", "tools": [refund_tool(bank)]}
    clerk["middleware"] = all_three() if has_its_own else []
    runner = Runner(deep_agent(steps, memory, subagents=[clerk], middleware=all_three()))
    run = runner.resume(runner.start(say()).pending[0].id, "approve")
    assert (run.status, bank.paid, Budget.spent(run.values).usage.calls) == ("done", [40], 4)


def test_a_budget_that_stops_a_subagent_tells_of_its_payment(memory, make_runner):
    bank, steps = Bank(), [delegate(), refunds(40)]
    runner = make_runner(
        deep_agent(steps, memory, tools=[refund_tool(bank)], middleware=all_three(2))
    )
    run = approve_all(runner, runner.start(say()))
    assert (bank.paid, 'refund {"amount": 40}' in results(run)[0].text) == ([40], True)


def test_a_cancel_tells_of_a_subagents_payment(memory):
    bank, steps = Bank(), [delegate(), refunds(40), refunds(50), strict]
    runner = Runner(deep_agent(steps, memory, tools=[refund_tool(bank)], middleware=all_three()))
    runner.resume(runner.start(say(), thread_id="t").pending[0].id, "approve")
    runner.cancel("t")
    messages = runner.start(say("Well?"), thread_id="t").values["messages"]
    assert [each.type for each in messages] == ["human", "ai", "tool", "ai", "human", "ai"]
    assert (bank.paid, 'refund {"amount": 40}' in messages[3].text) == ([40], True)


def test_a_deep_agents_own_request_checks_an_edit_against_the_tool(memory):
    paid = []
    refund = tool(
        "refund",
        description="Refund.",
        args_schema={"type": "object", "properties": {"amount": {"type": "integer"}}},
    )(lambda amount: paid.append(amount))
    steps = [delegate(), refunds(40), "Refunded.", strict]
    runner = Runner(deep_agent(steps, memory, tools=[refund], interrupt_on={"refund": True}))
    (pending,) = runner.start(say()).pending
    assert (pending.name, pending.choices) == ("refund", ["approve", "edit", "reject", "respond"])
    with pytest.raises(InvalidAnswerError, match="integer"):
        runner.resume(pending.id, {"type": "edit", "args": {"amount": "a lot"}})
    runner.resume(pending.id, {"type": "edit", "args": {"amount": 4}})
    assert paid == [4]


def test_calls_that_share_a_subgraphs_tool_node_get_their_own_answers(memory, make_runner):
    bank = Bank()
    subgraph = side_by_side(MessagesState, tools=ToolNode([refund_tool(bank)])).compile()
    ask = tool("ask", description="Ask.")(
        lambda: subgraph.invoke({"messages": [refunds(1, 2)]}) and ""
    )
    agent = agent_of(
        [tool_call("ask"), strict], [ask], ActionMiddleware({"refund": {}}), saver=memory
    )
    runner = make_runner(agent)
    run = runner.start(say())
    while run.pending:
        (pending,) = run.pending
        run = runner.resume(
            pending.id, "approve" if pending.value["args"]["amount"] == 2 else "reject"
        )
    assert (run.status, bank.paid) == ("done", [2])


def test_an_agent_that_runs_later_is_left_alone(memory):
    bank = Bank()
    guarded = agent_of([refunds(1)], [refund_tool(bank)], *all_three(), saver=memory)
    assert Runner(guarded).start(say()).status == "waiting"
    plain = tool("refund", description="Refund.")(lambda amount: bank.refund(amount, ""))
    agent_of([refunds(2), "Done."], [plain]).invoke(say())
    assert bank.paid == [2]


@pytest.mark.parametrize("asks", [False, True])
def test_an_agent_that_fails_after_paying_and_starts_over_pays_once(saver, make_runner, asks):
    class State(MessagesState, RecoveryState):
        pass

    bank, action = Bank(), ActionMiddleware({"refund": {"when": lambda args: asks}})
    steps = [*[refunds(40), ConnectionError] * 2, refunds(40), refunds(40), strict]
    handler = make_error_handler(on_retry="agent", on_escalate=END, max_wait=0)
    builder = StateGraph(State).add_edge(START, "agent")
    builder.add_node("agent", agent_of(steps, [refund_tool(bank)], action), error_handler=handler)
    runner = make_runner(builder.compile(checkpointer=saver))
    run = approve_all(runner, runner.start(say()))
    assert ["not repeated" in each.text for each in results(run)] == [True, False]
    assert (bank.paid, events(runner, run).count("requested")) == ([40, 40], 2 * asks)


def test_a_tool_that_is_retried_does_not_repeat_its_subagents_payment(memory, make_runner):
    bank, errors = Bank(), [TimeoutError()]
    subagent = agent_of([refunds(40), "Done."] * 2, [refund_tool(bank)])

    @tool
    def ask():
        """Ask."""
        answer = subagent.invoke(say())["messages"][-2].text
        if errors:
            raise errors.pop()
        return answer

    both = (
        ToolRetryMiddleware(initial_delay=0),
        ActionMiddleware({"refund": {"when": lambda args: False}}),
    )
    run = make_runner(agent_of([tool_call("ask"), strict], [ask], *both, saver=memory)).start(say())
    assert (bank.paid, "not repeated" in results(run)[0].text) == ([40], True)


def test_a_subagent_with_a_memory_goes_on_after_a_cancel(saver):
    subagent = agent_of([refunds(40), strict], [refund_tool(Bank())], saver=True)
    ask = tool("ask", description="Ask.")(lambda: subagent.invoke(say())["messages"][-1].text)
    steps = [tool_call("ask"), tool_call("ask"), strict]
    runner = Runner(agent_of(steps, [ask], ActionMiddleware({"refund": {}}), saver=saver))
    runner.start(say(), thread_id="t")
    runner.cancel("t")
    assert results(runner.start(say(), thread_id="t"))[-1].text == "Fine."


def test_a_deep_agents_file_survives_a_replay(memory):
    fail_once = failing_once_after_the_tool()
    steps = [tool_call("write_file", file_path="/a.txt", content="hi"), strict]
    runner = Runner(
        deep_agent(steps, memory, middleware=[fail_once, ActionMiddleware({"write_file": {}})])
    )
    with pytest.raises(OSError, match="disk"):
        approve_all(runner, runner.start(say(), thread_id="t"))
    assert [*runner.recover("t").values["files"]] == ["/a.txt"]
