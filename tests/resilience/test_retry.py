import asyncio
import errno
import inspect
import ssl
import time
from email.utils import formatdate
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

import httpx
import pytest
import requests
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy

from agentkit import ConfigurationError, is_transient, load_model, resilient
from tests.support.providers import MODELS, Reply


@pytest.fixture(params=["sync", "async"])
def wrap(request):
    """`resilient` around a function, then around its async twin. Both are called the same way."""

    def wrap(fn, **options):
        options.setdefault("sleep", lambda seconds: None)
        if request.param == "sync":
            return resilient(fn, **options)

        async def twin(*args, **kwargs):
            return fn(*args, **kwargs)

        wrapped = resilient(twin, **options)
        return lambda *args, **kwargs: asyncio.run(wrapped(*args, **kwargs))

    return wrap


def get(url):
    requests.get(url).raise_for_status()


def down(*args, **kwargs):
    raise ConnectionError("down")


def client(name, server, timeout=30):
    if name in MODELS:
        options = {} if name == "ollama" else {"max_retries": 0}
        model = load_model(MODELS[name], base_url=server.base_url(name), timeout=timeout, **options)
        return lambda: model.invoke("Hi")

    def urllib():
        try:
            urlopen(server.url, timeout=timeout).close()
        except HTTPError as error:
            error.close()
            raise

    return {
        "httpx": lambda: httpx.get(server.url, timeout=timeout).raise_for_status(),
        "requests": lambda: requests.get(server.url, timeout=timeout).raise_for_status(),
        "urllib": urllib,
    }[name]


CLIENTS = ["httpx", "requests", "urllib", *MODELS]


@pytest.mark.parametrize("name", CLIENTS)
def test_each_client_is_retried_on_a_passing_fault_and_not_on_a_mistake(server, name):
    call = resilient(client(name, server), attempts=9, max_wait=0)
    server.say(*(Reply(status=code) for code in (408, 429, 500, 503)), Reply(hang_up=True), "ok")
    call()
    assert len(server.requests) == 6
    for sent, code in enumerate((400, 401, 404, 501), 7):
        server.say(Reply(status=code))
        with pytest.raises(Exception, match=str(code)):
            call()
        assert len(server.requests) == sent


@pytest.mark.parametrize("name", CLIENTS)
def test_each_clients_timeout_is_transient(server, name):
    server.say(Reply(hang=True))
    call = client(name, server, timeout=0.05)
    assert resilient(call, attempts=1, fallback="late")() == "late"


@pytest.mark.parametrize("name", ["httpx", "requests", "urllib", "openai", "anthropic"])
def test_retry_after_is_honoured(server, name):
    server.say(Reply(status=429, headers={"Retry-After": "7"}), "ok")
    waits = []
    resilient(client(name, server), sleep=waits.append)()
    assert waits == [7]


@pytest.mark.parametrize(
    ("header", "least", "most"), [(600, 400, 600), (-600, 0.25, 0.5), ("soon", 0.25, 0.5)]
)
def test_retry_after_may_be_a_date_or_nonsense(server, wrap, header, least, most):
    if isinstance(header, int):
        header = formatdate(time.time() + header, usegmt=True)
    server.say(Reply(status=503, headers={"Retry-After": header}), "ok")
    waits = []
    wrap(get, sleep=waits.append, max_wait=900)(server.url)
    assert least <= waits[0] <= most


def test_a_retry_after_beyond_max_wait_ends_the_attempts(server, wrap):
    server.say(Reply(status=429, headers={"Retry-After": "3600"}))
    assert wrap(get, fallback="later")(server.url) == "later"
    assert len(server.requests) == 1


def test_an_empty_account_is_not_retried(server):
    server.say(Reply("Top up", status=429, error_code="insufficient_quota"))
    with pytest.raises(Exception, match="Top up"):
        resilient(client("openai", server), fallback=None)()
    assert len(server.requests) == 1


def test_waits_double_with_jitter_up_to_the_cap_and_the_last_error_is_raised(wrap):
    waits = []
    with pytest.raises(ConnectionError, match="down"):
        wrap(down, attempts=6, max_wait=2, sleep=waits.append)()
    for wait, ceiling in zip(waits, [0.5, 1, 2, 2, 2], strict=True):
        assert ceiling / 2 <= wait <= ceiling
    assert len(set(waits)) == 5


def caused(error, cause):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "transient"),
    [
        (TimeoutError(), True),
        (OSError(errno.ENETUNREACH, "unreachable"), True),
        (URLError(ConnectionRefusedError()), True),
        (ExceptionGroup("all", [TimeoutError(), ConnectionError()]), True),
        (ExceptionGroup("some", [TimeoutError(), KeyError()]), False),
        (FileNotFoundError(), False),
        (caused(RuntimeError("Do not repeat"), TimeoutError()), False),
        (caused(httpx.ConnectError(""), ssl.SSLError("CERTIFICATE_VERIFY_FAILED")), False),
    ],
    ids=repr,
)
def test_what_is_transient(error, transient):
    assert is_transient(error) is transient


def test_is_transient_fits_langgraphs_retry_policy(server):
    server.say(Reply(status=429), Reply(status=404))
    policy = RetryPolicy(retry_on=is_transient, initial_interval=0, jitter=False)
    builder = StateGraph(dict).add_node("get", lambda state: get(server.url), retry_policy=policy)
    with pytest.raises(requests.HTTPError, match="404"):
        builder.add_edge(START, "get").compile().invoke({})
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("fallback", "result"),
    [
        (None, None),
        (list, []),
        (lambda: "none", "none"),
        (lambda error: str(error), "down"),
        (lambda sku, size: (sku, size), ("mug", 2)),
        (lambda sku, error: (sku, str(error)), ("mug", "down")),
        (lambda error, sku: (sku, str(error)), ("mug", "down")),
        (lambda *args, error: (args, str(error)), (("mug",), "down")),
        (lambda *args, **kwargs: (args, kwargs), (("mug",), {"size": 2})),
    ],
)
def test_a_fallback_is_a_value_or_gets_what_it_asks_for(wrap, fallback, result):
    assert wrap(down, fallback=fallback)("mug", size=2) == result


def test_a_fallback_may_be_async(wrap):
    async def cached(sku):
        return f"cached {sku}"

    assert wrap(down, fallback=cached)("mug") == "cached mug"


def test_a_fallback_hides_no_bug_unless_retry_on_says_so(wrap):
    with pytest.raises(KeyError):
        wrap(lambda: {}["sku"], fallback="hidden")()
    assert wrap(lambda: {}["sku"], fallback="hidden", retry_on=lambda error: True)() == "hidden"


def test_the_wrapper_keeps_the_name_signature_and_kind():
    async def stock(sku: str, *, size: int = 1) -> int:
        """Count."""

    wrapped = resilient(stock)
    assert (wrapped.__name__, wrapped.__doc__) == ("stock", "Count.")
    assert inspect.signature(wrapped) == inspect.signature(stock)
    assert inspect.iscoroutinefunction(wrapped)


def test_what_would_run_unprotected_is_refused():
    with pytest.raises(ConfigurationError, match="no generator"):
        resilient(lambda: (yield))
    with pytest.raises(ConfigurationError, match="async def"):
        resilient(lambda: asyncio.sleep(0))()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("attempts", 0),
        ("timeout", 0),
        ("max_wait", float("nan")),
        ("max_concurrency", 0),
        ("breaker", True),
        ("retry_on", ValueError),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ConfigurationError, match=name):
        resilient(down, **{name: value})
