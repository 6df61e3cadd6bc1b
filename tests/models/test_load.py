import sys
import traceback

import pytest

from agentkit import ConfigurationError, MissingExtraError, load_model
from agentkit.testing import ScriptedModel
from tests.support.providers import MODELS

SECRET = "hunter2hunter2"


def test_a_key_alone_selects_no_model(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    assert load_model() is None


@pytest.mark.parametrize("provider", MODELS)
def test_the_environment_names_the_model_and_a_base_url_needs_no_key(monkeypatch, server, provider):
    monkeypatch.setenv("AGENTKIT_MODEL", MODELS[provider])
    monkeypatch.setenv("AGENTKIT_BASE_URL", server.base_url(provider))
    model = load_model(max_tokens=77)
    assert server.requests == []
    server.say("Hello")
    assert model.invoke("Hi").text == "Hello"
    [request] = server.requests
    assert 77 in [*request.values(), request.get("options", {}).get("num_predict")]


def test_arguments_beat_the_environment_and_a_tag_stays_in_the_name(monkeypatch, server):
    monkeypatch.setenv("AGENTKIT_MODEL", MODELS["openai"])
    monkeypatch.setenv("AGENTKIT_BASE_URL", "nonsense")
    server.say("Hello")
    load_model("ollama:smollm2:1.7b", base_url=server.url).invoke("Hi")
    assert server.requests[0]["model"] == "smollm2:1.7b"


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize("options", [{}, {"api_key": None}, {"api_key": ""}])
def test_a_missing_key_is_named(provider, options):
    with pytest.raises(ConfigurationError, match=f"Set {provider.upper()}_API_KEY"):
        load_model(MODELS[provider], **options)


def test_a_missing_package_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain.chat_models", None)
    with pytest.raises(MissingExtraError, match=r"\.\[ollama\]"):
        load_model(MODELS["ollama"])


@pytest.mark.parametrize("provider", MODELS)
def test_the_rate_limit_admits_the_first_call_and_holds_the_next(server, provider):
    url = server.base_url(provider)
    model = load_model(MODELS[provider], base_url=url, requests_per_second=0.001)
    server.say("Hello")
    model.invoke("Hi")
    assert not model.rate_limiter.acquire(blocking=False)


def test_a_built_model_is_kept_or_copied_with_the_rate_limit():
    with ScriptedModel(["Hello"]) as model:
        assert load_model(model) is model
        limited = load_model(model, requests_per_second=0.001)
        limited.invoke("Hi")
    assert model.rate_limiter is None
    assert not limited.rate_limiter.acquire(blocking=False)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("gpt-4o-mini", {}, "provider:name"),
        (f"sk-{SECRET}", {}, "provider:name"),
        ("nobody:model", {}, "Cannot load"),
        (7, {}, "not a int"),
        (None, {"base_url": "http://127.0.0.1"}, "needs a model"),
        ("openai:m", {"base_url": f"me:{SECRET}@127.0.0.1"}, "base URL"),
        ("openai:m", {"base_url": f"ftp://127.0.0.1/?key={SECRET}"}, "base URL"),
        ("openai:m", {"base_url": f"http://me:{SECRET}@127.0.0.1:port"}, "base URL"),
        ("openai:m", {"api_key": SECRET, "temperature": "hot"}, "temperature"),
        ("openai:m", {"api_key": SECRET, "n": 0}, "n must be"),
        ("openai:m", {"requests_per_second": 0}, "requests_per_second"),
        ("openai:m", {"timeout": -1}, "timeout"),
        ("openai:m", {"max_tokens": 0.5}, "max_tokens"),
        (ScriptedModel(), {"timeout": 5}, "already built"),
    ],
)
def test_a_mistake_is_explained_without_secrets(model, options, message):
    with pytest.raises(ConfigurationError, match=message) as refusal:
        load_model(model, **options)
    assert SECRET[:7] not in "".join(traceback.format_exception(refusal.value))
