import asyncio
import json

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate
from pydantic import BaseModel, PositiveInt

from agentkit import ConfigurationError, ModelOutputError, Usage, aask, ask, load_model
from agentkit.testing import ScriptedModel, reply
from tests.support.providers import MODELS, Reply

GOOD = '{"amount": 120}'
DRAFT = '{"amount": 12}'


class Refund(BaseModel):
    amount: PositiveInt
    note: str = ""


@pytest.fixture(params=MODELS)
def provider(request):
    return request.param


def connect(server, provider, **options):
    return load_model(MODELS[provider], base_url=server.base_url(provider), **options)


def test_a_valid_answer_is_counted_and_priced(server, provider):
    server.say(GOOD)
    refund, usage = ask(connect(server, provider), Refund, "How much?")
    price = {"openai": 27e-6, "anthropic": 200e-6, "ollama": None}[provider]
    assert (refund.amount, usage.calls, usage.total_tokens) == (120, 1, 120)
    assert usage.cost == pytest.approx(price)
    assert '"amount"' in json.dumps(server.requests)


def test_aask_asks_again_too(server, provider):
    server.say(Reply(DRAFT, cut_off=True), GOOD)
    refund, usage = asyncio.run(aask(connect(server, provider), Refund, "How much?"))
    assert (refund.amount, usage.calls, usage.total_tokens) == (120, 2, 240)


@pytest.mark.parametrize("text", ['{"amount":12', DRAFT, ""])
def test_cut_off_output_is_never_used_but_is_paid_for(server, provider, text):
    server.say(Reply(text, cut_off=True), GOOD)
    refund, usage = ask(connect(server, provider), Refund, "How much?")
    assert (refund.amount, usage.calls, usage.total_tokens) == (120, 2, 240)
    assert "cut off" in json.dumps(server.requests[1]["messages"])


@pytest.mark.parametrize("method", ["function_calling", "json_mode"])
def test_other_methods_repair_nothing_either(server, method):
    server.say(Reply('{"amount":12', cut_off=True), '{"amount":12', GOOD)
    refund, usage = ask(connect(server, "openai"), Refund, "How much?", method=method)
    assert (refund.amount, usage.total_tokens) == (120, 360)
    assert "amount" in json.dumps(server.requests[0])


def test_the_final_answer_is_found(server, provider):
    replies = [
        f"<think>Perhaps {DRAFT}</think>\n{GOOD}",
        f"Perhaps {DRAFT}</think>{GOOD}",
        f"```json\n{GOOD}\n```",
        f"Not {DRAFT}, as {{x}} shows, but:\n```\n{GOOD}\n```\nDone.",
        '{"amount": 120, "note": "</think> and ``` are quoted"}',
        '```json\n{"amount": 120, "note": "</think> is quoted"}\n```',
        f'<think>Perhaps {{"amount": 12, "note": "</think>{GOOD}',
        Reply(GOOD, thinking=DRAFT),
    ]
    server.say(*replies)
    model = connect(server, provider)
    for _ in replies:
        assert ask(model, Refund, "How much?", attempts=1)[0].amount == 120


def test_content_blocks_are_joined_without_the_reasoning():
    blocks = [{"type": "text", "text": GOOD[:5]}, {"type": "text", "text": GOOD[5:]}]
    model = ScriptedModel([AIMessage([*blocks, {"type": "reasoning", "reasoning": DRAFT}])])
    assert ask(model, Refund, "How much?")[0].amount == 120


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f"<think>Perhaps {DRAFT}", "no JSON object"),
        (f"<think>Perhaps {DRAFT}</think>I cannot say.", "no JSON object"),
        (f'{DRAFT} or rather {{"amount": 1', "not valid JSON"),
        ('{"amount": NaN}', "not valid JSON"),
        ('{"amount": -1}', "amount: Input should be greater than 0"),
        ("[]", "does not fit"),
    ],
)
def test_attempts_and_the_prompt_are_bounded_and_the_problem_is_told(text, problem):
    with ScriptedModel([text] * 3) as model, pytest.raises(ModelOutputError, match=problem) as end:
        ask(model, Refund, "How much?")
    assert end.value.usage.calls == 3
    assert [len(prompt) for prompt in model.prompts] == [1, 3, 3]
    assert problem in model.prompts[-1][-1].text


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_refusal_is_final(server, provider):
    server.say(Reply("No.", refused=True))
    with pytest.raises(ModelOutputError, match="refused") as refusal:
        ask(connect(server, provider), Refund, "How much?")
    assert (refusal.value.usage.calls, refusal.value.usage.total_tokens) == (1, 120)


def test_a_providers_error_is_raised_and_reported_as_a_call(server, provider):
    server.say("{}", Reply("Who are you?", status=401))
    seen = []
    with pytest.raises(Exception, match="401"):
        ask(connect(server, provider), Refund, "How much?", on_usage=seen.append)
    assert [(each.calls, each.total_tokens) for each in seen] == [(1, 120), (1, None)]


def test_missing_usage_is_unknown_and_the_call_still_counts(server, provider):
    server.say(Reply(GOOD, tokens=None))
    _, usage = ask(connect(server, provider), Refund, "How much?")
    assert str(usage) == "1 call, tokens unknown, cost unknown"


def test_a_reply_without_a_model_name_keeps_its_tokens_and_price(server):
    server.say(Reply(GOOD, named=False))
    _, usage = ask(connect(server, "openai"), Refund, "How much?")
    assert (usage.total_tokens, usage.cost) == (120, pytest.approx(27e-6))


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize("cut_off", [False, True])
def test_cached_tokens_are_counted_and_cheaper(server, provider, cut_off):
    server.say(Reply(DRAFT, cached_tokens=80, cut_off=cut_off), GOOD)
    seen = []
    ask(connect(server, provider), Refund, "How much?", on_usage=seen.append)
    assert seen[0].input_tokens == 100
    assert seen[0].cost == pytest.approx({"openai": 21e-6, "anthropic": 128e-6}[provider])


@pytest.mark.parametrize(("lifetime", "dollars"), [("5m", 0.375), ("1h", 0.6)])
def test_anthropics_cache_writes_are_priced_by_their_lifetime(lifetime, dollars):
    details = {"cache_creation": 0, f"ephemeral_{lifetime}_input_tokens": 100_000}
    step = reply({"amount": 1}, tokens=(100_000, 0))
    step.usage_metadata["input_token_details"] = details
    _, usage = ask(ScriptedModel([step], model_name="claude-sonnet-4-5"), Refund, "How much?")
    assert usage.cost == pytest.approx(dollars)


def test_a_sum_with_an_unknown_part_has_a_floor_and_survives_json():
    known = Usage(calls=1, input_tokens=1000, output_tokens=200, cost=0.5)
    total = sum([known, Usage(calls=1), Usage()])
    assert (total.total_tokens, total.cost) == (None, None)
    assert str(total) == "2 calls, at least 1,200 tokens, at least $0.5000"
    assert Usage(**json.loads(json.dumps(total.model_dump()))) == total
    assert str(known + known) == "2 calls, 2,400 tokens, $1.0000"


@pytest.mark.parametrize("field", ["calls", "input_tokens", "cost"])
def test_a_negative_usage_is_refused(field):
    with pytest.raises(ValueError, match=field):
        Usage(**{field: -1})


def test_a_model_without_structured_output_takes_any_prompt():
    model = FakeListChatModel(responses=[GOOD])
    for prompt in ["Hi", [("user", "Hi")], ChatPromptTemplate([("user", "Hi")]).invoke({})]:
        assert ask(model, Refund, prompt)[0].amount == 120


@pytest.mark.parametrize("wrong", [{"model": "openai:gpt"}, {"schema": dict}, {"attempts": 0}])
def test_a_bad_argument_is_named(wrong):
    with pytest.raises(ConfigurationError, match=next(iter(wrong))):
        ask(**{"model": ScriptedModel(), "schema": Refund, "prompt": "Hi", **wrong})
