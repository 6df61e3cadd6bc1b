import json

import pytest
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ToolRetryMiddleware,
    wrap_model_call,
)
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool

from agentkit import (
    ActionMiddleware,
    ApprovalPolicy,
    ConfigurationError,
    InvalidAnswerError,
    NotAllowedError,
    Runner,
    make_action_tool,
)
from agentkit.testing import ScriptedModel
from tests.support.agents import agent_of, approve_all, refund_tool, refunds, results, say, strict
from tests.support.graphs import Bank

either_order = pytest.mark.parametrize("order", [1, -1], ids=["ours first", "ours last"])


def shop(saver, bank, steps, *others, order=1, **options):
    middleware = [ActionMiddleware({"refund": options}), *others][::order]
    return agent_of(steps, [refund_tool(bank)], *middleware, saver=saver)


def test_each_call_of_a_reply_is_decided_by_itself_and_runs_once(saver, make_runner):
    bank = Bank()
    steps = [refunds(5, 200, 300, 400), strict]
    runner = make_runner(shop(saver, bank, steps, when=lambda args: args["amount"] > 100))
    asked = {each.value["args"]["amount"]: each for each in runner.start(say()).pending}
    assert (sorted(asked), asked[200].name, bank.paid) == ([200, 300, 400], "refund", [5])
    runner.resume(asked[400].id, {"type": "edit", "args": {"amount": 40}})
    runner.resume(asked[300].id, "reject")
    run = runner.resume(asked[200].id, "approve")
    assert (run.status, bank.paid) == ("done", [5, 40, 200])
    assert [each.status for each in results(run)] == ["success", "success", "error", "success"]
    assert json.loads(results(run)[3].content)["args"] == {"amount": 40}


def test_the_model_neither_sees_nor_chooses_the_idempotency_key(memory):
    shown, bank, call = [], Bank(), refunds(40)
    call.tool_calls[0]["args"]["idempotency_key"] = "mine"

    @wrap_model_call
    def look(request, handler):
        shown.extend(
            convert_to_openai_tool(request.tools[0])["function"]["parameters"]["properties"]
        )
        return handler(request)

    runner = Runner(shop(memory, bank, [call, "Done."], look))
    approve_all(runner, runner.start(say()))
    assert ({*shown}, bank.paid) == ({"amount"}, [40])
    assert bank.keys != ["mine"]


def test_a_misspelt_tool_fails_before_the_model_is_called(memory, make_runner):
    model = ScriptedModel()
    agent = agent_of(model, [refund_tool(Bank())], ActionMiddleware({"refnud": {}}), saver=memory)
    with pytest.raises(ConfigurationError, match=r"'refnud'.*Did you mean 'refund'"):
        make_runner(agent).start(say())
    assert model.prompts == []


def test_a_tool_that_other_middleware_hides_is_not_taken_for_a_misspelling(memory):
    hide = wrap_model_call(lambda request, handler: handler(request.override(tools=[])))
    assert Runner(shop(memory, Bank(), ["Hi."], hide, order=-1)).start(say()).status == "done"


@pytest.mark.parametrize(
    "tools",
    [
        ["refund"],
        {"refund": True},
        {"refund": {"idempotnet": True}},
        {"refund": {"when": 100}},
        {"refund": {"refused_on": ValueError}},
        {"refund": {"allow_always": True, "policy": ApprovalPolicy(approvers=2)}},
    ],
)
def test_wrong_options_are_refused(tools):
    with pytest.raises(ConfigurationError):
        ActionMiddleware(tools)


def test_a_tool_cannot_have_two_sets_of_options(memory):
    tools = [make_action_tool(refund_tool(Bank()))]
    with pytest.raises(ConfigurationError, match="one of the two"):
        Runner(agent_of([], tools, ActionMiddleware({"refund": {}}), saver=memory)).start(say())


@either_order
@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_what_langchains_reviewer_edits_is_what_is_recorded(memory, make_runner, order, mode):
    bank, theirs = Bank(), HumanInTheLoopMiddleware({"refund": True}, interrupt_mode=mode)
    steps = [refunds(40), strict]
    runner = make_runner(shop(memory, bank, steps, theirs, order=order, when=lambda args: False))
    edited = {"name": "refund", "args": {"amount": 4, "idempotency_key": ""}}
    run = runner.resume(
        runner.start(say()).pending[0].id, {"type": "edit", "edited_action": edited}
    )
    assert (run.status, bank.paid) == ("done", [4])
    assert runner.audit(run.thread_id)[-1].args == {"amount": 4}


@either_order
@pytest.mark.parametrize("error", [TimeoutError(), KeyError("receipt")])
def test_retrying_middleware_cannot_repeat_a_payment(memory, make_runner, order, error):
    bank, retry = Bank(error), ToolRetryMiddleware(initial_delay=0, retry_on=(Exception,))
    runner = make_runner(shop(memory, bank, [refunds(40), strict], retry, order=order))
    (unknown,) = runner.resume(runner.start(say()).pending[0].id, "approve").pending
    assert (unknown.kind, runner.resume(unknown.id, "done").status) == ("outcome_unknown", "done")
    assert bank.paid == [40]


@either_order
def test_retrying_middleware_repeats_an_idempotent_call_with_its_key(memory, order):
    bank, retry = Bank(TimeoutError(), TimeoutError()), ToolRetryMiddleware(initial_delay=0)
    runner = Runner(shop(memory, bank, [refunds(40), strict], retry, order=order, idempotent=True))
    run = runner.resume(runner.start(say()).pending[0].id, "approve")
    assert (run.status, len(bank.keys), len({*bank.keys})) == ("done", 3, 1)


def test_a_repeated_call_id_is_a_new_call(memory, make_runner):
    bank = Bank()
    steps = [refunds(40, call_id="same"), refunds(40, 40, 7, call_id="same"), strict]
    runner = make_runner(shop(memory, bank, steps))
    run = runner.resume(runner.start(say()).pending[0].id, "approve")
    assert (len(run.pending), bank.paid) == (3, [40])
    assert approve_all(runner, run).status == "done"
    assert (sorted(bank.paid), len({*bank.keys})) == ([7, 40, 40, 40], 4)


def test_a_trace_shows_each_call_once(memory):
    runner = Runner(shop(memory, Bank(), [refunds(40), "Done."], when=lambda args: False))
    seen = [each["data"] for each in runner.stream(say(), stream_mode="messages")][:-1]
    assert sum(isinstance(message, ToolMessage) for message, _ in seen) == 1


def test_the_tool_of_a_waiting_thread_can_move_into_the_middleware(memory):
    bank = Bank()
    before = agent_of([refunds(40)], [make_action_tool(refund_tool(bank))], saver=memory)
    (pending,) = Runner(before).start(say()).pending
    run = Runner(shop(memory, bank, [strict])).resume(pending.id, "approve")
    assert (run.status, bank.paid) == ("done", [40])


class TestAlways:
    def test_lasts_for_its_own_thread_and_shows_in_the_audit(self, saver, make_runner):
        bank, steps = Bank(), [refunds(1), refunds(2), "Done.", refunds(3), "Done.", refunds(4)]
        runner = make_runner(shop(saver, bank, steps, allow_always=True))
        (pending,) = runner.start(say(), thread_id="t").pending
        assert pending.choices == ["always", "approve", "edit", "reject"]
        runner.resume(pending.id, "always", by="ann")
        assert runner.start(say(), thread_id="t").status == "done"
        assert (runner.start(say(), thread_id="other").status, bank.paid) == ("waiting", [1, 2, 3])
        audit = runner.audit("t")
        assert [(e.by, e.name) for e in audit if e.event == "allowed"] == [("ann", "refund")]
        assert [(e.by, e.details) for e in audit if e.event == "approved"] == [
            ("ann", {}),
            *[("ann", {"allowed_in": pending.id})] * 2,
        ]

    def test_is_refused_where_the_gate_does_not_offer_it(self, memory):
        runner = Runner(shop(memory, Bank(), [refunds(1)]))
        with pytest.raises(InvalidAnswerError):
            runner.resume(runner.start(say()).pending[0].id, "always")

    def test_never_approves_the_reviewers_own_request(self, memory):
        steps, policy = [refunds(1), "Done.", refunds(2)], ApprovalPolicy(roles=["finance"])
        runner = Runner(shop(memory, Bank(), steps, allow_always=True, policy=policy))
        (pending,) = runner.start(say(), thread_id="t", by="bob").pending
        for by, roles in [("bob", ["finance"]), ("ann", [])]:
            with pytest.raises(NotAllowedError):
                runner.resume(pending.id, "always", by=by, roles=roles)
        runner.resume(pending.id, "always", by="ann", roles=["finance"])
        assert runner.start(say(), thread_id="t", by="ann").status == "waiting"

    def test_covers_no_other_tool(self, memory):
        wipe = tool("wipe", description="Wipe.")(lambda: "wiped")
        steps = [refunds(1), refunds(2)]
        steps[1].tool_calls[0] |= {"name": "wipe", "args": {}}
        both = ActionMiddleware({name: {"allow_always": True} for name in ("refund", "wipe")})
        runner = Runner(agent_of(steps, [refund_tool(Bank()), wipe], both, saver=memory))
        assert runner.resume(runner.start(say()).pending[0].id, "always").pending[0].name == "wipe"
