import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from agentkit import Runner
from tests.support.graphs import ViaAsync
from tests.support.providers import serve

pytest_plugins = ["tests.support.browser", "tests.support.databases"]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")

OUTSIDE_SERVICES = (
    "AGENTKIT_",
    "ANTHROPIC_",
    "CELERY_",
    "LANGCHAIN_",
    "LANGSMITH_",
    "OLLAMA_",
    "OPENAI_",
    "TAVILY_",
)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported here stays to the end, so the garbage collector need not walk it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.collect()
        gc.freeze()
        gc.enable()


@pytest.fixture(autouse=True, scope="session")
def quick_processes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent / "support/startup"), os.pathsep)
        yield


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path, tmp_path_factory):
    """No test sees the developer's keys or database, or writes into the checkout."""
    for name in list(os.environ):
        if name.startswith(OUTSIDE_SERVICES) or name == "DATABASE_URL":
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=["sync", "async"])
def make_runner(request):
    """`Runner`, driven through its sync methods and then through their async twins."""
    if request.param == "sync":
        return Runner
    return lambda *args, **kwargs: ViaAsync(Runner(*args, **kwargs))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Skipped, which NO_SKIPS forbids: {report.longrepr}"
    return report


@pytest.fixture
def tavily(monkeypatch):
    """Where `WebSearch` goes in this test and its processes."""
    with serve() as server:
        monkeypatch.setenv("AGENTKIT_TAVILY_URL", server.url)
        monkeypatch.setenv("TAVILY_API_KEY", "key-for-loopback")
        yield server
