import asyncio
import time

import pytest
from langchain_core.tools import ToolException, tool

from agentkit import (
    ActionMiddleware,
    ConfigurationError,
    ResilienceMiddleware,
    Runner,
    make_action_tool,
)
from agentkit.testing import tool_call
from tests.support.agents import agent_of, approve_all, refund_tool, refunds, results, say, strict
from tests.support.graphs import Bank


def resilience(**options):
    return ResilienceMiddleware(sleep=lambda seconds: None, **options)


def flaky(name, *errors):
    bank = Bank(*errors)
    return tool(name, description="Look.")(lambda: bank.refund(0, "")), bank.paid


def test_each_tool_has_its_own_breaker_and_the_model_hears_of_it(memory, make_runner):
    (down, tried), (slow, _) = (
        flaky("down", *[ConnectionError()] * 9),
        flaky("slow", TimeoutError()),
    )
    steps = [tool_call("down"), tool_call("down"), tool_call("slow"), strict]
    agent = agent_of(steps, [down, slow], resilience(failure_threshold=3), saver=memory)
    failed, refused, retried = results(make_runner(agent).start(say()))
    assert (len(tried), failed.status, retried.status) == (3, "error", "success")
    assert "Try again in" in refused.text


def test_a_bug_still_fails_the_run(memory):
    broken, tried = flaky("broken", KeyError("bug"))
    with pytest.raises(KeyError):
        Runner(agent_of([tool_call("broken")], [broken], resilience(), saver=memory)).start(say())
    assert len(tried) == 1


def test_the_breaker_counts_a_timeout_that_the_tool_wraps(memory):
    @tool
    def look():
        """Look."""
        try:
            raise TimeoutError
        except TimeoutError:
            raise ToolException("Slow today.") from None

    look.handle_tool_error = True
    agent = agent_of(
        [tool_call("look")] * 3 + [strict], [look], resilience(failure_threshold=2), saver=memory
    )
    texts = [each.text for each in results(Runner(agent).start(say()))]
    assert (texts[:2], "not made" in texts[2]) == (["Slow today."] * 2, True)


def test_an_async_tool_that_hangs_is_timed_out(memory):
    @tool
    async def look():
        """Look."""
        await asyncio.sleep(60)

    agent = agent_of([tool_call("look"), strict], [look], resilience(timeout=0.02), saver=memory)
    assert "within 0.02 s" in results(asyncio.run(Runner(agent).astart(say())))[0].text


@pytest.mark.parametrize("form", ["ours first", "ours last", "tool"])
@pytest.mark.parametrize("idempotent", [False, True])
def test_only_an_idempotent_action_is_retried(memory, make_runner, form, idempotent):
    bank = Bank(TimeoutError())
    tools, middleware = [refund_tool(bank)], [resilience(timeout=30)]
    if form == "tool":
        tools = [make_action_tool(tools[0], idempotent=idempotent)]
    else:
        middleware.insert(
            form == "ours first", ActionMiddleware({"refund": {"idempotent": idempotent}})
        )
    runner = make_runner(agent_of([refunds(40), strict], tools, *middleware, saver=memory))
    run = runner.resume(runner.start(say()).pending[0].id, "approve")
    assert [each.kind for each in run.pending] == ["outcome_unknown"] * (not idempotent)
    assert (len(bank.keys), len({*bank.keys})) == (1 + idempotent, 1)


def test_an_open_breaker_leaves_no_doubt_about_an_action(memory):
    bank, both = (
        Bank(TimeoutError()),
        (resilience(failure_threshold=1), ActionMiddleware({"refund": {}})),
    )
    runner = Runner(
        agent_of([refunds(1), refunds(2), strict], [refund_tool(bank)], *both, saver=memory)
    )
    (unknown,) = runner.resume(runner.start(say()).pending[0].id, "approve").pending
    run = approve_all(runner, runner.resume(unknown.id, "done"))
    assert (bank.paid, "had no effect" in results(run)[1].text) == ([1], True)


def test_a_tool_that_runs_a_subagent_is_not_timed_out(memory, make_runner):
    subagent = agent_of([lambda prompt: time.sleep(0.8) or "Found."], [])
    ask = tool("ask", description="Ask.")(lambda: subagent.invoke(say())["messages"][-1].text)
    agent = agent_of([tool_call("ask"), strict], [ask], resilience(timeout=0.5), saver=memory)
    assert results(make_runner(agent).start(say()))[0].text == "Found."


def test_tools_limits_it_to_those_named(memory):
    look, _ = flaky("look", TimeoutError())
    other, _ = flaky("other")
    for names, error in [(["other"], TimeoutError), (["lok"], ConfigurationError)]:
        agent = agent_of([tool_call("look")], [look, other], resilience(tools=names), saver=memory)
        with pytest.raises(error):
            Runner(agent).start(say())


@pytest.mark.parametrize("options", [{"timeout": 0}, {"failure_threshold": 0}, {"tools": "look"}])
def test_wrong_settings_are_refused(options):
    with pytest.raises(ConfigurationError):
        ResilienceMiddleware(**options)


def test_nothing_is_retried_after_a_cancel(memory):
    bank = Bank(*[TimeoutError()] * 3)
    stop = ResilienceMiddleware(sleep=lambda seconds: runner.cancel("t", wait=0))
    action = ActionMiddleware({"refund": {"idempotent": True}})
    runner = Runner(agent_of([refunds(40)], [refund_tool(bank)], stop, action, saver=memory))
    run = approve_all(runner, runner.start(say(), thread_id="t"))
    assert (run.status, bank.paid) == ("cancelled", [40])
