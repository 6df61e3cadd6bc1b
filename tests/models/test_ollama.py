import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.exceptions import ContextOverflowError
from langchain_ollama import ChatOllama
from pydantic import BaseModel

from agentkit import ConfigurationError, InputError, ask, is_transient, load_model
from tests.support.providers import MODELS, Reply

# What Ollama 0.24 answers when it may not truncate.
TOO_LONG = Reply(status=400, body={"error": "the input length exceeds the context length"})


class Nothing(BaseModel):
    pass


def connect(server, **options):
    return load_model(MODELS["ollama"], base_url=server.url, **options)


@pytest.mark.parametrize(
    ("variable", "options", "size"),
    [
        ("", {}, 8192),
        ("32768", {}, 32768),
        ("32768", {"num_ctx": 512}, 512),
        ("", {"num_ctx": None}, None),
    ],
)
def test_the_context_size_has_a_default(monkeypatch, server, variable, options, size):
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", variable)
    server.say("Hello")
    connect(server, **options).invoke("Hi")
    assert server.requests[0]["options"].get("num_ctx") == size


def test_a_bad_context_size_is_named(monkeypatch, server):
    with pytest.raises(ConfigurationError, match="num_ctx"):
        connect(server, num_ctx=0)
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "8k")
    with pytest.raises(ConfigurationError, match="OLLAMA_CONTEXT_LENGTH"):
        connect(server)


def test_a_prompt_that_does_not_fit_is_an_error_however_the_model_is_called(server):
    model = connect(server, num_ctx=128)
    agent, question = create_agent(model), {"messages": ["Grüße"]}
    for call in [
        lambda: ask(model, Nothing, "Grüße"),
        lambda: list(model.stream("Grüße")),
        lambda: agent.invoke(question),
        lambda: asyncio.run(agent.ainvoke(question)),
    ]:
        server.say(TOO_LONG)
        with pytest.raises(InputError, match=r"num_ctx=128.*raise the size") as refusal:
            call()
        assert isinstance(refusal.value, ContextOverflowError)
        assert not is_transient(refusal.value)
        request = server.requests.pop()
        assert (request["truncate"], request["shift"]) == (False, False)
        assert request["messages"][0]["content"] == "Grüße"


def test_truncation_can_be_allowed(server):
    server.say("Hello")
    connect(server, truncate=True).invoke("Hi")
    assert not {"truncate", "shift"} & server.requests[0].keys()


def test_a_users_own_hooks_still_run(server):
    server.say("Hello")
    seen = []
    connect(server, client_kwargs={"event_hooks": {"request": [seen.append]}}).invoke("Hi")
    assert (len(seen), server.requests[0]["truncate"]) == (1, False)


def test_ask_does_not_use_the_answer_to_a_prompt_that_was_cut_to_size(server):
    server.say(Reply("{}", tokens=(127, 1)), Reply("{}", tokens=(128, 1)))
    model = ChatOllama(model="smollm2", base_url=server.url, num_ctx=128)
    seen = []
    ask(model, Nothing, "Hi")
    with pytest.raises(InputError, match="num_ctx=128"):
        ask(model, Nothing, "Hi", on_usage=seen.append)
    assert seen[0].total_tokens == 129
