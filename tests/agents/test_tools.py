"""Tools as they are, through `make_action_tool` and through the middleware."""

import asyncio
from contextlib import suppress
from datetime import date
from typing import Annotated
from uuid import uuid4

import httpx
import pytest
from langchain.agents import AgentState, create_agent
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import (
    BaseTool,
    InjectedToolCallId,
    StructuredTool,
    Tool,
    ToolException,
    tool,
)
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, ToolRuntime
from langgraph.types import Command
from pydantic import AfterValidator, BaseModel, Field, model_validator

from agentkit import (
    ActionMiddleware,
    InvalidAnswerError,
    ResilienceMiddleware,
    Runner,
    make_action_tool,
)
from agentkit.testing import tool_call
from tests.support.agents import (
    agent_of,
    approve_all,
    events,
    failing_once_after_the_tool,
    refund_tool,
    refunds,
    results,
    say,
    streaming_model,
    strict,
)
from tests.support.graphs import Bank, calls, side_by_side


class State(AgentState):
    balance: int


@pytest.fixture(params=["tool", "middleware"])
def guarded(request):
    def build(steps, action, saver, *others, beside=(), **options):
        if request.param == "tool":
            action = make_action_tool(action, **options)
        else:
            others = (*others, ActionMiddleware({action.name: options}))
        return agent_of(steps, [action, *beside], *others, saver=saver, state_schema=State)

    return build


def http_error(status):
    request = httpx.Request("POST", "http://bank.test/refunds")
    return httpx.HTTPStatusError("No", request=request, response=httpx.Response(status))


def wrapping(cause):
    error = ToolException("The bank is slow.")
    error.__cause__ = cause
    return error


def test_a_command_and_an_artifact_survive_a_replay(saver, guarded):
    paid = []

    @tool
    def refund(amount: int, call_id: Annotated[str, InjectedToolCallId]):
        """Refund."""
        paid.append(amount)
        done = ToolMessage("paid", artifact={"on": date(2026, 1, 2)}, tool_call_id=call_id)
        return Command(update={"balance": 0, "messages": [done]})

    runner = Runner(guarded([refunds(40), strict], refund, saver, failing_once_after_the_tool()))
    with pytest.raises(OSError, match="disk"):
        approve_all(runner, runner.start(say() | {"balance": 40}, thread_id="t"))
    run = runner.recover("t")
    assert (paid, run.values["balance"]) == ([40], 0)
    assert results(run)[0].artifact == {"on": date(2026, 1, 2)}


def test_a_duplicate_does_not_apply_the_first_calls_command(memory, guarded):
    @tool
    def refund(amount: int, runtime: ToolRuntime):
        """Refund."""
        done = ToolMessage("paid", tool_call_id=runtime.tool_call_id)
        return Command(update={"balance": 0, "messages": [done]})

    steps = [refunds(40), strict, refunds(40, call_id="other"), strict]
    runner = Runner(guarded(steps, refund, memory, key=lambda args: "order"))
    runs = [approve_all(runner, runner.start(say() | {"balance": 40})) for _ in range(2)]
    assert [run.values["balance"] for run in runs] == [0, 40]
    assert "not repeated" in results(runs[1])[0].text


@pytest.mark.parametrize("idempotent", [False, True])
@pytest.mark.parametrize("refusal", [None, ToolException("Card declined"), http_error(402)])
def test_a_refusal_frees_its_business_key_for_a_new_idempotency_key(
    memory, guarded, refusal, idempotent
):
    keys = []

    @tool
    def refund(amount: int, idempotency_key: str, runtime: ToolRuntime):
        """Refund."""
        keys.append(idempotency_key)
        if len(keys) > 1:
            return "paid"
        if refusal:
            raise refusal
        return ToolMessage("Card declined", tool_call_id=runtime.tool_call_id, status="error")

    steps = [refunds(40), refunds(40), refunds(40), strict]
    runner = Runner(guarded(steps, refund, memory, key=lambda args: "order", idempotent=idempotent))
    run = approve_all(runner, runner.start(say()))
    assert [each.status for each in results(run)] == ["error", "success", "success"]
    assert len(keys) == len({*keys}) == 2
    effects = [each for each in events(runner, run) if each.startswith("effect_")][1:]
    assert effects == ["effect_failed", "effect_started", "effect_done", "effect_skipped"]


def test_a_refusal_is_replayed_and_not_tried_again(saver, guarded):
    bank = Bank(ToolException("Card declined"))
    steps, fail = [refunds(40), strict], failing_once_after_the_tool()
    runner = Runner(guarded(steps, refund_tool(bank), saver, fail))
    with pytest.raises(OSError, match="disk"):
        approve_all(runner, runner.start(say(), thread_id="t"))
    (result,) = results(runner.recover("t"))
    assert (result.status, "Card declined" in result.text, bank.paid) == ("error", True, [40])


def test_a_tools_own_error_class_can_be_declared_a_refusal(memory, guarded):
    action, declined = refund_tool(Bank(LookupError("No card"))), lambda e: type(e) is LookupError
    runner = Runner(guarded([refunds(40), strict], action, memory, refused_on=declined))
    assert "No card" in results(approve_all(runner, runner.start(say())))[0].text


def unparsable_receipt():
    try:
        type("Receipt", (BaseModel,), {"__annotations__": {"id": int}})()
    except ValueError as error:
        return error


@pytest.mark.parametrize("error", [wrapping(TimeoutError()), http_error(503), unparsable_receipt()])
def test_what_is_no_refusal_goes_to_a_person_and_not_to_the_model(memory, guarded, error):
    action = refund_tool(Bank(error))
    action.handle_tool_error = True
    runner = Runner(guarded([refunds(40)], action, memory))
    run = runner.resume(runner.start(say()).pending[0].id, "approve")
    assert [each.kind for each in run.pending] == ["outcome_unknown"]


def test_a_model_that_repeats_a_call_in_doubt_repeats_its_key(saver, guarded):
    bank = Bank(TimeoutError())
    steps = [refunds(40), refunds(40), refunds(40), strict]
    runner = Runner(guarded(steps, refund_tool(bank), saver, idempotent=True))
    with pytest.raises(TimeoutError):
        approve_all(runner, runner.start(say(), thread_id="t"))
    approve_all(runner, runner.start(say("Try again."), thread_id="t", supersede=True))
    first, repeat, another = bank.keys
    assert first == repeat != another


def test_a_json_schema_checks_the_model_and_the_reviewer(memory, make_runner, guarded):
    made = []
    schema = {
        "type": "object",
        "properties": {"runtime": {"type": "string"}, "size": {"$ref": "#/$defs/size"}},
        "required": ["runtime", "size"],
        "$defs": {"size": {"type": "integer", "maximum": 8}},
    }

    async def call_server(**args):
        made.append(args)
        return "deployed", {"id": 7}

    deploy = StructuredTool(
        name="deploy",
        args_schema=schema,
        coroutine=call_server,
        response_format="content_and_artifact",
    )
    steps = [*(tool_call("deploy", runtime="py", size=size) for size in (9, 8)), strict]
    runner = make_runner(guarded(steps, deploy, memory))
    (pending,) = runner.start(say()).pending
    with pytest.raises(InvalidAnswerError):
        runner.resume(pending.id, {"type": "edit", "args": {"runtime": "py", "size": 10}})
    run = runner.resume(pending.id, {"type": "edit", "args": {"runtime": "go", "size": 2}})
    assert "greater than the maximum" in results(run)[0].text
    assert (made, results(run)[1].artifact) == ([{"runtime": "go", "size": 2}], {"id": 7})


def test_nobody_is_asked_about_what_the_tools_own_validator_refuses(memory, guarded):
    class Args(BaseModel):
        amount: int

        @model_validator(mode="after")
        def check(self):
            raise ValueError("too much")

    refund = tool("refund", description="Refund.", args_schema=Args)(lambda amount: "paid")
    run = Runner(guarded([refunds(40), strict], refund, memory)).start(say())
    assert (run.status, "too much" in results(run)[0].text) == ("done", True)


def test_injected_state_reaches_the_tool_and_not_the_reviewer(memory, guarded):
    @tool
    def refund(amount: int, balance: Annotated[int, InjectedState("balance")]):
        """Refund."""
        return balance - amount

    runner = Runner(guarded([refunds(40), strict], refund, memory))
    run = runner.start(say() | {"balance": 50})
    assert run.pending[0].value["args"] == {"amount": 40}
    assert results(approve_all(runner, run))[0].content == "10"


@pytest.mark.parametrize("finish", ["length", "content_filter", "tool_calls", None])
@pytest.mark.parametrize("is_tool", [False, True])
def test_a_call_that_is_cut_off_in_a_stream_does_not_run(memory, finish, is_tool):
    bank, never = Bank(), {"when": lambda args: False}
    function = {"name": "refund", "arguments": '{"amount": 12'}
    cut = [{"tool_calls": [{"index": 0, "id": "c", "function": function}]}]
    whole = [*cut, {"tool_calls": [{"index": 0, "function": {"arguments": "50}"}}]}]
    replies = [(cut, finish), (whole, "tool_calls"), ([{"content": "Done."}], "stop")]
    tools = [make_action_tool(refund_tool(bank), **never) if is_tool else refund_tool(bank)]
    middleware = [] if is_tool else [ActionMiddleware({"refund": never})]
    with streaming_model(*replies) as model:
        runner = Runner(create_agent(model, tools, middleware=middleware, checkpointer=memory))
        *_, last = runner.stream(say(), stream_mode="messages")
    assert (bank.paid, "cut off" in results(last["data"])[0].text) == ([1250], True)


def test_calls_that_share_an_id_in_one_tool_node_get_their_own_answers(memory, make_runner):
    bank = Bank()
    node = ToolNode([make_action_tool(refund_tool(bank))])
    runner = make_runner(side_by_side(MessagesState, tools=node).compile(checkpointer=memory))
    run = runner.start({"messages": [refunds(1, 2, 3, 3, call_id="same")]})
    while run.pending:
        (pending,) = run.pending
        run = runner.resume(
            pending.id, "approve" if pending.value["args"]["amount"] == 2 else "reject"
        )
    assert bank.paid == [2]
    assert ["twice under one id" in each.text for each in results(run)] == [0, 0, 1, 1]


@pytest.mark.parametrize("asks", [True, False])
def test_an_action_beside_a_handoff_keeps_its_request_and_its_result(
    memory, make_runner, guarded, asks
):
    @tool
    def to_shipping(runtime: ToolRuntime):
        """Hand over."""
        note = ToolMessage("passed on", tool_call_id=runtime.tool_call_id)
        update = {"messages": [*runtime.state["messages"], note]}
        return Command(goto="shipping", graph=Command.PARENT, update=update)

    bank, both = Bank(), calls(("refund", {"amount": 40}), ("to_shipping", {}))
    billing = guarded([both], refund_tool(bank), None, beside=[to_shipping], when=lambda args: asks)
    builder = StateGraph(MessagesState).add_node("billing", billing, destinations=("shipping",))
    builder.add_node("shipping", agent_of([strict], [])).add_edge(START, "billing")
    runner = make_runner(builder.compile(checkpointer=memory))
    run = runner.start(say())
    assert len(run.pending) == asks
    run = approve_all(runner, run)
    assert (run.status, bank.paid, run.values["messages"][-1].text) == ("done", [40], "Fine.")


def test_a_payment_is_recorded_when_a_tool_beside_it_fails(memory, guarded):
    paying = asyncio.Event()

    @tool
    async def refund(amount: int):
        """Refund."""
        paying.set()
        await asyncio.sleep(0.1)
        return "paid"

    @tool
    async def look():
        """Fail."""
        await paying.wait()
        raise KeyError("bug")

    both = calls(("refund", {"amount": 40}), ("look", {}))
    runner = Runner(guarded([both, strict], refund, memory, beside=[look], when=lambda args: False))
    with pytest.raises(KeyError):
        asyncio.run(runner.astart(say(), thread_id="t"))
    run = runner.start(say("And now?"), thread_id="t")
    assert [(each.status, each.text[:4]) for each in results(run)] == [
        ("success", "paid"),
        ("error", "The "),
    ]


@pytest.mark.parametrize("by_policy", [False, True])
def test_a_refused_repeat_leaves_the_first_attempt_in_doubt(memory, guarded, by_policy):
    bank = Bank(TimeoutError(), http_error(401))
    others = [ResilienceMiddleware(sleep=lambda seconds: None)] * by_policy
    options = {"idempotent": True, "key": lambda args: "order", "when": lambda args: False}
    runner = Runner(
        guarded([refunds(40), refunds(40), strict], refund_tool(bank), memory, *others, **options)
    )
    with suppress(TimeoutError):
        runner.start(say(), thread_id="t")
    assert "may have taken effect" in results(runner.recover("t"))[0].text
    assert (len(bank.keys), len({*bank.keys})) == (3, 1)


class Cents(BaseModel):
    amount: Annotated[int, AfterValidator(lambda dollars: dollars * 100)] = Field(alias="sum")


class Order(BaseModel):
    price: Cents
    memo: str = None
    cap: float = float("inf")
    reference: str = Field(default_factory=lambda: uuid4().hex)


@pytest.mark.parametrize("answer", ["approve", {"type": "edit", "args": {"price": {"sum": 4}}}])
def test_the_tool_parses_what_was_shown_once(memory, guarded, answer):
    got = {}
    refund = tool("refund", description="Refund.", args_schema=Order)(
        lambda **args: got.update(args)
    )
    runner = Runner(
        guarded([tool_call("refund", price={"sum": 5}, why="late"), strict], refund, memory)
    )
    (pending,) = runner.start(say()).pending
    shown, run = pending.value["args"], runner.resume(pending.id, answer)
    assert (shown["price"], shown["why"]) == ({"sum": 5}, "late")
    if answer == "approve":
        assert (got["price"].amount, got["reference"]) == (500, shown["reference"])
    else:
        assert got["price"].amount == 400
    assert ("reviewer" in results(run)[0].text) == (answer != "approve")


class Counter(BaseTool):
    name: str = "count"
    description: str = "Count."
    total: int = 0

    def _run(self, by: int, config: RunnableConfig):
        self.total += by
        return "counted"


def test_a_class_keeps_its_state_and_other_old_shapes_run(memory, guarded):
    letters = {"type": "object", "properties": {"name": {"type": "string", "pattern": r"^\p{L}+$"}}}
    shapes = [
        (counter := Counter(), {"by": 2}),
        (Tool("count", lambda text: "counted", "Count."), {"__arg1": "sheep"}),
        (
            StructuredTool(name="count", args_schema=letters, func=lambda name: "counted"),
            {"name": "é"},
        ),
    ]
    for action, args in shapes:
        runner = Runner(guarded([tool_call("count", **args), strict], action, memory))
        assert results(approve_all(runner, runner.start(say())))[0].text == "counted"
    assert counter.total == 2
