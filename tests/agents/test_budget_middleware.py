import pytest
from langchain.agents.middleware import (
    ModelRetryMiddleware,
    after_model,
    before_model,
    wrap_model_call,
)
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Overwrite
from pydantic import BaseModel

from agentkit import (
    ActionMiddleware,
    Budget,
    BudgetExceededError,
    BudgetMiddleware,
    BudgetState,
    CompactAgentState,
    ConfigurationError,
    Runner,
    make_action,
    make_approval,
)
from agentkit.testing import ScriptedModel, tool_call
from tests.support.agents import agent_of, approve_all, refund_tool, refunds, results, say, strict
from tests.support.graphs import Bank, Refund, propose_refund

look = tool("look", description="Look.")(lambda: "seen")


def looping(**options):
    return ScriptedModel([tool_call("look")] * 20, **options)


def test_a_loop_ends_in_a_message_and_goes_on_when_the_limit_is_raised(saver, make_runner):
    model = looping(tokens=(100, 20))

    def runner(tokens):
        return make_runner(
            agent_of(model, [look], BudgetMiddleware(Budget(tokens=tokens)), saver=saver)
        )

    for _ in range(2):
        run = runner(300).start(say(), thread_id="t")
        assert (run.status, len(model.prompts)) == ("done", 3)
        assert "300 tokens is used up" in run.values["messages"][-1].text
    spent = Budget.spent(runner(500).start(say(), thread_id="t").values)
    assert (spent.usage.calls, spent.usage.total_tokens, "500" in spent.stopped) == (5, 600, True)


def test_without_the_runner_the_count_is_the_states():
    model, config = looping(), {"configurable": {"thread_id": "t"}}
    agent = agent_of(model, [look], BudgetMiddleware(Budget(calls=2)), saver=InMemorySaver())
    values = [agent.invoke(say(), config) for _ in range(2)][-1]
    assert (len(model.prompts), Budget.spent(values).usage.calls) == (2, 2)


def test_a_model_with_no_price_gets_one_call_under_a_limit_on_cost(memory):
    model = looping()
    runner = Runner(agent_of(model, [look], BudgetMiddleware(Budget(cost=1)), saver=memory))
    run = [runner.start(say(), thread_id="t") for _ in range(2)][-1]
    assert (len(model.prompts), "calls or seconds" in run.values["messages"][-1].text) == (1, True)


@pytest.mark.parametrize("order", [1, -1])
def test_the_last_calls_approval_is_carried_out(memory, make_runner, order):
    bank, both = Bank(), [BudgetMiddleware(Budget(calls=1)), ActionMiddleware({"refund": {}})]
    runner = make_runner(agent_of([refunds(40)], [refund_tool(bank)], *both[::order], saver=memory))
    run = approve_all(runner, runner.start(say()))
    assert (bank.paid, [each.status for each in results(run)]) == ([40], ["success"])


@pytest.mark.parametrize("order", [1, -1])
def test_retries_of_other_middleware_count(memory, make_runner, order):
    model, retry = (
        ScriptedModel([TimeoutError] * 9),
        ModelRetryMiddleware(max_retries=8, initial_delay=0),
    )
    both = [BudgetMiddleware(Budget(calls=3)), retry][::order]
    run = make_runner(agent_of(model, [], *both, saver=memory)).start(say())
    assert (len(model.prompts), "used up" in run.values["messages"][-1].text) == (3, True)


def test_the_model_calls_of_other_middlewares_nodes_count(memory, make_runner):
    model, summariser = looping(), ScriptedModel(["Short."] * 9)
    summarise = before_model(lambda state, runtime: summariser.invoke("Sum up.") and None)
    agent = agent_of(model, [look], summarise, BudgetMiddleware(Budget(calls=4)), saver=memory)
    run = make_runner(agent).start(say())
    assert (len(model.prompts), len(summariser.prompts)) == (2, 3)
    assert Budget.spent(run.values).usage.calls == 5


def test_it_takes_a_budget():
    with pytest.raises(ConfigurationError, match=r"Budget\(cost"):
        BudgetMiddleware(0.5)


class Chat(MessagesState, BudgetState):
    pass


@pytest.mark.parametrize("asks", [True, False])
@pytest.mark.parametrize("is_node", [True, False])
def test_a_guard_that_stops_an_agent_shows_its_payment(memory, make_runner, asks, is_node):
    bank, action = Bank(), ActionMiddleware({"refund": {"when": lambda args: asks}})
    agent = agent_of([refunds(40)], [refund_tool(bank)], action)
    node = agent if is_node else lambda state: agent.invoke({"messages": state["messages"]})
    builder = StateGraph(Chat).add_edge(START, "agent")
    builder.add_node("agent", Budget(calls=1).guard(node, then=END))
    runner = make_runner(builder.compile(checkpointer=memory))
    messages = approve_all(runner, runner.start(say())).values["messages"]
    assert (bank.paid, strict(messages), "receipt" in messages[-1].text) == ([40], "Fine.", True)


@pytest.mark.parametrize(("asks", "paid"), [(True, [40]), (False, [])])
def test_a_guard_starts_an_action_that_a_person_has_approved(memory, asks, paid):
    class State(Refund, BudgetState):
        pass

    bank, budget, model = Bank(), Budget(calls=1), ScriptedModel(["Yes."])
    gate = make_approval(
        lambda state: model.invoke("Refund?") and propose_refund(state),
        on_approve="pay",
        when=lambda state: asks,
    )
    builder = StateGraph(State).add_node("approve", budget.guard(gate)).add_edge(START, "approve")
    builder.add_node("pay", budget.guard(make_action(bank.refund)))
    runner = Runner(builder.compile(checkpointer=memory))
    assert (approve_all(runner, runner.start({"amount": 40})).status, bank.paid) == ("done", paid)


def test_middleware_further_out_calls_no_model_in_a_spent_conversation(memory):
    model, selector = ScriptedModel(["Hi."] * 9), ScriptedModel(["All."] * 9)
    select = wrap_model_call(
        lambda request, handler: selector.invoke("Which?") and handler(request)
    )
    runner = Runner(agent_of(model, [], select, BudgetMiddleware(Budget(calls=2)), saver=memory))
    for _ in range(4):
        runner.start(say(), thread_id="t")
    assert (len(model.prompts), len(selector.prompts)) == (1, 1)


def test_middleware_that_sends_the_agent_back_for_ever_is_stopped(memory):
    again = after_model(can_jump_to=["model"])(lambda state, runtime: {"jump_to": "model"})
    with pytest.raises(BudgetExceededError):
        Runner(agent_of(["Hi."], [], again, BudgetMiddleware(Budget(calls=1)), saver=memory)).start(
            say()
        )


@pytest.mark.parametrize("state", [None, CompactAgentState])
def test_input_can_start_the_count_afresh(memory, state):
    runner = Runner(
        agent_of(
            ["One.", "Two."],
            [],
            BudgetMiddleware(Budget(calls=1)),
            saver=memory,
            state_schema=state,
        )
    )
    for _ in range(2):
        runner.start(say(), thread_id="t")
    run = runner.start(say() | {"spending": Overwrite([])}, thread_id="t")
    assert Budget.spent(runner.get("t").values).usage.calls == 1
    assert run.values["messages"][-1].text == "Two."


class Verdict(BaseModel):
    pay: bool


def test_a_spent_turn_does_not_repeat_the_last_structured_response(memory):
    budget = BudgetMiddleware(Budget(calls=1))
    runner = Runner(
        agent_of([Verdict(pay=True)], [], budget, saver=memory, response_format=Verdict)
    )
    verdicts = [runner.start(say(), thread_id="t").values["structured_response"] for _ in range(2)]
    assert verdicts == [Verdict(pay=True), None]
