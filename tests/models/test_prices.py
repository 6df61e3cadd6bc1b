import genai_prices
import httpx2
import pytest
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

from agentkit import Budget, BudgetState, ask, load_model
from agentkit.testing import ScriptedModel, reply
from tests.support.providers import MODELS, Reply, cloud_model, events

HAIKU = "anthropic.claude-haiku-4-5-20251001-v1:0"
TOKENS = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}


class Nothing(BaseModel):
    pass


def listed(seller, name):
    tokens = genai_prices.Usage(input_tokens=100, output_tokens=20)
    return pytest.approx(
        float(genai_prices.calc_price(tokens, name, provider_id=seller).total_price)
    )


def cost(model):
    """The cost of one call, on which `ask` and a budget must agree."""
    seen = []

    def node(state):
        ask(model, Nothing, "Hi", on_usage=seen.append)
        return {}

    guarded = Budget(calls=5).guard(node, then="__end__", on_exhausted="__end__")
    graph = StateGraph(BudgetState).add_node("ask", guarded).add_edge(START, "ask").compile()
    assert [Budget.spent(graph.invoke({})).usage] == seen
    assert seen[0].total_tokens == 120
    return seen[0].cost


def completion(name, **more):
    choice = {"message": {"role": "assistant", "content": "{}"}, "finish_reason": "stop"}
    return {"model": name, "choices": [choice], "usage": TOKENS, **more}


@pytest.mark.parametrize(
    ("provider", "name", "price"),
    [
        ("bedrock_converse", f"us.{HAIKU}", ("aws", HAIKU)),
        ("bedrock_converse", f"ca.{HAIKU}", ("aws", HAIKU)),
        ("bedrock", f"arn:aws:bedrock:us-east-1::foundation-model/{HAIKU}", ("aws", HAIKU)),
        ("anthropic-bedrock", f"global.{HAIKU}", ("aws", f"global.{HAIKU}")),
        ("google_genai", "models/gemini-2.5-flash", ("google", "gemini-2.5-flash")),
        (
            "google_vertexai",
            "publishers/google/models/gemini-2.5-pro",
            ("google", "gemini-2.5-pro"),
        ),
        ("azure_ai", "phi-4", ("azure", "phi-4")),
        ("groq", "llama-3.3-70b-versatile", ("groq", "llama-3.3-70b-versatile")),
        ("mistralai", "mistral-large-latest", ("mistral", "mistral-large-latest")),
        ("xai", "grok-4", ("x-ai", "grok-4")),
        ("openai", "gpt-4ogpt-4o", ("openai", "gpt-4o")),
        ("groq", "gpt-4o", None),
        ("ollama", "deepseek-r1", None),
    ],
)
def test_langchains_names_find_their_price(provider, name, price):
    step = reply("{}", tokens=(100, 20))
    step.response_metadata["model_provider"] = provider
    _, usage = ask(ScriptedModel([step], model_name=name), Nothing, "Hi")
    assert usage.cost == (price and listed(*price))


@pytest.mark.parametrize(
    ("name", "more", "price"),
    [
        ("claude-haiku-4-5", {}, ("anthropic", "claude-haiku-4-5")),
        ("groq/llama-3.3-70b-versatile", {}, ("groq", "llama-3.3-70b-versatile")),
        (f"us.{HAIKU}", {}, ("aws", HAIKU)),
        ("deepseek-r1", {}, ("deepseek", "deepseek-r1")),
        ("deepseek-r1", {"system_fingerprint": "fp_ollama"}, None),
        ("my-own-model", {}, None),
    ],
)
def test_behind_a_gateway_the_name_decides_unless_it_is_ollama(server, name, more, price):
    server.say(Reply(body=completion(name, **more)))
    assert cost(cloud_model(server, f"openai:{name}")) == (price and listed(*price))


@pytest.mark.parametrize("source", ["argument", "OPENAI_BASE_URL"])
@pytest.mark.parametrize(
    ("url", "name", "seller"),
    [
        ("https://api.groq.com/openai/v1", "llama-3.3-70b-versatile", "groq"),
        ("http://127.0.0.1:11434/v1", "deepseek-r1", None),
    ],
)
def test_the_base_url_tells_who_sells_the_model(monkeypatch, source, url, name, seller):
    # The address is only read: this transport answers without opening a connection.
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json=completion(name)))
    if source != "argument":
        monkeypatch.setenv(source, url)
    options = {"base_url": url} if source == "argument" else {}
    model = load_model(f"openai:{name}", http_client=httpx2.Client(transport=transport), **options)
    assert cost(model) == (seller and listed(seller, name))


def test_azure_is_priced_from_its_own_list(server):
    server.say(Reply(body=completion("phi-4")))
    assert cost(cloud_model(server, "azure_openai:my-deployment")) == listed("azure", "phi-4")


@pytest.mark.parametrize("region", ["us", "global"])
def test_anthropics_client_for_bedrock_is_priced_by_the_id_asked_for(monkeypatch, server, region):
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", server.url)  # It ignores base_url.
    usage = {"input_tokens": 100, "output_tokens": 20}
    content = [{"type": "text", "text": "{}"}]
    server.say(
        Reply(body={"model": "claude-haiku-4-5-20251001", "content": content, "usage": usage})
    )
    model = load_model(
        f"anthropic_bedrock:{region}.{HAIKU}",
        region_name="us-east-1",
        aws_access_key_id="fake",
        aws_secret_access_key="fake",
    )
    assert model._client.base_url.host == "127.0.0.1"
    assert cost(model) == listed("aws", f"{region}.{HAIKU}")


@pytest.mark.parametrize(
    ("variable", "options", "asked"),
    [
        ("AGENTKIT_BASE_URL", {}, True),
        ("OPENAI_BASE_URL", {}, True),
        ("OPENAI_API_BASE", {}, True),
        ("AGENTKIT_BASE_URL", {"stream_usage": False}, False),
        (
            "AGENTKIT_BASE_URL",
            {"model_kwargs": {"stream_options": {"include_usage": False}}},
            False,
        ),
    ],
)
def test_a_stream_is_asked_for_its_usage(monkeypatch, server, variable, options, asked):
    monkeypatch.setenv(variable, server.base_url("openai"))
    server.say(events({"choices": [{"delta": {"content": "Hello"}, "finish_reason": "stop"}]}))
    list(load_model(MODELS["openai"], **options).stream("Hi"))
    assert server.requests[0].get("stream_options", {}).get("include_usage", False) is asked
