import asyncio
from contextlib import suppress

import pytest
from langchain.agents import create_agent
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from langchain_core.tools import tool
from pydantic import BaseModel

from agentkit import ConfigurationError, ask
from agentkit.testing import ScriptedModel, ScriptError, reply, tool_call


class Stock(BaseModel):
    count: int


@tool
def lookup(name: str) -> str:
    """Count an item."""
    return f"7 of {name}"


def test_steps_answer_in_order_in_every_calling_mode():
    with ScriptedModel(["one", {"count": 2}, lambda prompt: prompt[-1].text.upper()]) as model:
        assert model.invoke("a").text == "one"
        assert asyncio.run(model.ainvoke("b")).text == '{"count": 2}'
        assert [chunk.text for chunk in model.stream("c")] == ["C"]
    assert [prompt[0].text for prompt in model.prompts] == ["a", "b", "c"]


@pytest.mark.parametrize("step", [TimeoutError, TimeoutError(), lambda prompt: TimeoutError()])
def test_a_step_may_fail(step):
    with ScriptedModel([step]) as model, pytest.raises(TimeoutError):
        model.invoke("Hi")


@pytest.mark.parametrize("step", [{"count": 7}, Stock(count=7), reply({"count": 7}, tokens=(9, 1))])
def test_structured_output(step):
    with ScriptedModel([step] * 2) as model:
        assert model.with_structured_output(Stock).invoke("Hi") == Stock(count=7)
        assert ask(model, Stock, "Hi")[0] == Stock(count=7)


def test_an_agent_calls_tools_and_ends_with_structured_output():
    step = tool_call("lookup", name="mug")
    with ScriptedModel([step, step, {"count": 7}]) as model:
        state = create_agent(model, [lookup], response_format=Stock).invoke({"messages": ["Hi"]})
    first, second = (each for each in state["messages"] if each.name == "lookup")
    assert first.text == second.text == "7 of mug"
    assert first.tool_call_id != second.tool_call_id
    assert state["structured_response"] == Stock(count=7)


def test_usage_is_unknown_unless_scripted_and_a_real_name_is_priced():
    assert ScriptedModel(["Hi"]).invoke("Hi").usage_metadata is None
    steps = [reply({"count": 1}, tokens=(900, 80), finish_reason="length"), {"count": 7}]
    model = ScriptedModel(steps, tokens=(100, 20), model_name="gpt-4o-mini")
    stock, usage = ask(model, Stock, "Hi")
    assert (stock.count, usage.input_tokens, usage.output_tokens) == (7, 1000, 100)
    assert usage.cost == pytest.approx(210e-6)


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ([], "Call 1 has no step"),
        (["one", "two"], "Unused steps: 1"),
        ([tool_call("pay")], r"on offer are \['lookup'\]"),
    ],
)
def test_straying_from_the_script_fails_even_if_the_error_is_swallowed(steps, fault):
    with (
        pytest.raises(ScriptError, match=fault),
        ScriptedModel(steps) as model,
        suppress(Exception),
    ):
        model.bind_tools([lookup]).invoke("Hi")


def test_unused_steps_do_not_hide_the_tests_own_error():
    with pytest.raises(KeyError), ScriptedModel(["unused"]):
        raise KeyError


def test_parallel_calls_take_one_step_each():
    steps = [str(number) for number in range(20)]
    with ScriptedModel(steps) as model:
        assert sorted(each.text for each in model.batch(["Hi"] * 20)) == sorted(steps)


def test_a_global_cache_does_not_answer_for_the_script(request):
    set_llm_cache(InMemoryCache())
    request.addfinalizer(lambda: set_llm_cache(None))
    model = ScriptedModel(["one", "two"])
    assert [model.invoke("Hi").text for _ in range(2)] == ["one", "two"]


def test_a_lone_step_is_refused():
    with pytest.raises(ConfigurationError, match="must be a list"):
        ScriptedModel("Hello")
