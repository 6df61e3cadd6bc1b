import asyncio
import json
from datetime import date

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime

from agentkit import ApprovalPolicy, ConfigurationError, Runner, make_action_tool
from agentkit.testing import ScriptedModel
from tests.support.graphs import Bank, ViaAsync, calls, side_by_side, tool_results

ASK = {"messages": [("user", "Refund me.")]}


def refund_tool(bank, **options):
    def refund(amount: int, idempotency_key: str) -> dict:
        """Refund an amount."""
        return bank.refund(amount, idempotency_key)

    return make_action_tool(refund, **options)


def refunds(*amounts):
    return calls(*[("refund", {"amount": amount}) for amount in amounts])


def tool_node(saver, action):
    return side_by_side(MessagesState, tools=ToolNode([action])).compile(checkpointer=saver)


def test_the_model_sees_the_tools_own_name_and_arguments_only():
    function = convert_to_openai_tool(refund_tool(Bank()))["function"]
    assert (function["name"], function["description"]) == ("refund", "Refund an amount.")
    assert list(function["parameters"]["properties"]) == ["amount"]


def test_parallel_calls_in_one_tool_node_are_each_decided_and_run_once(saver, make_runner):
    bank = Bank()
    runner = make_runner(tool_node(saver, refund_tool(bank)))
    answers = {
        1: "approve",
        2: {"type": "reject", "message": "No."},
        3: {"type": "edit", "args": {"amount": 30}},
    }
    run = runner.start({"messages": [refunds(1, 2, 3)]})
    while run.pending:
        run = runner.resume(run.pending[0].id, answers.pop(run.pending[0].value["args"]["amount"]))
    first, second, third = tool_results(run)
    assert (sorted(bank.paid), run.status) == ([1, 30], "done")
    assert "receipt" in json.loads(first)
    assert second == "The call was not approved and did not run. No."
    assert json.loads(third)["args"] == {"amount": 30}


def test_in_an_agent_with_a_quorum_a_timeout_goes_to_a_person(saver, make_runner):
    bank = Bank(TimeoutError())
    action = refund_tool(bank, policy=ApprovalPolicy(approvers=2))
    model = ScriptedModel([refunds(40), "Refunded."])
    runner = make_runner(create_agent(model, [action], checkpointer=saver))
    (pending,) = runner.start(ASK).pending
    runner.resume(pending.id, "approve", by="manager")
    (unknown,) = runner.resume(pending.id, "approve", by="director").pending
    run = runner.resume(unknown.id, {"type": "done", "result": "seen at the bank"})
    assert (bank.paid, tool_results(run), run.status) == ([40], ["seen at the bank"], "done")


def test_behind_langchains_middleware_a_business_key_stops_a_second_call(memory):
    bank = Bank()
    action = refund_tool(bank, when=lambda args: False, key=lambda args: args["amount"])
    graph = create_agent(
        ScriptedModel([refunds(40, "40"), "Refunded."]),
        [action],
        middleware=[HumanInTheLoopMiddleware({"refund": True})],
        checkpointer=memory,
    )
    runner = Runner(graph)
    run = runner.resume(runner.start(ASK).pending[0].id, "approve")
    assert bank.paid == [40]
    assert sum("not repeated" in result for result in tool_results(run)) == 1


def test_a_call_that_is_running_when_its_sibling_pauses_is_recorded(memory, make_runner):
    paid = []

    @tool
    async def refund(amount: int, runtime: ToolRuntime) -> str:
        """Refund an amount."""
        await asyncio.sleep(0.1)
        paid.append(amount)
        return runtime.tool_call_id

    action = make_action_tool(refund, when=lambda args: args["amount"] > 10)
    runner = make_runner(tool_node(memory, action))
    run = runner.resume(runner.start({"messages": [refunds(1, 100)]}).pending[0].id, "approve")
    assert (paid, tool_results(run)) == ([1, 100], ["c0", "c1"])


@pytest.mark.parametrize("args", [{"amount": "lots"}, {"amount": 1, "idempotency_key": "mine"}])
def test_nobody_is_asked_about_a_malformed_call(memory, args):
    bank = Bank()
    run = Runner(tool_node(memory, refund_tool(bank))).start(
        {"messages": [calls(("refund", args))]}
    )
    assert (run.status, run.values["messages"][-1].status, bank.paid) == ("done", "error", [])


def test_refuses_to_run_without_the_runner():
    with pytest.raises(ConfigurationError, match="needs the Runner"):
        tool_node(None, refund_tool(Bank())).invoke({"messages": [refunds(40)]})


def test_a_result_reaches_the_model_as_json(memory):
    action = make_action_tool(
        tool("refund", description="Refund.")(lambda amount: {"on": date(2026, 1, 2)}),
        when=lambda args: False,
    )
    assert tool_results(Runner(tool_node(memory, action)).start({"messages": [refunds(1)]})) == [
        '{"on": "2026-01-02"}'
    ]


def test_it_works_in_a_node_with_a_timeout(memory):
    bank = Bank()
    builder = StateGraph(MessagesState).add_edge(START, "tools")
    builder.add_node("tools", ToolNode([refund_tool(bank)]), timeout=60)
    runner = ViaAsync(Runner(builder.compile(checkpointer=memory)))
    runner.resume(runner.start({"messages": [refunds(40)]}).pending[0].id, "approve")
    assert bank.paid == [40]
