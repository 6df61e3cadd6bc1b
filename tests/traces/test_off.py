"""Without a tracer provider, nothing of tracing is loaded or stored."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from opentelemetry import trace

from agentkit import open_checkpointer
from tests.support.agents import approve_all
from tests.traces.spans import shop

PROGRAM = """
import sys
{before}
from agentkit import Runner, open_checkpointer
from tests.support.graphs import Bank, refund_graph

runner = Runner(refund_graph(Bank().refund).compile(checkpointer=open_checkpointer("memory")))
print(runner.resume(runner.start({{"amount": 5}}).pending[0].id, "approve").status)
print(*sorted(name for name in sys.modules if name.startswith("agentkit._traces.")))
"""


@pytest.mark.parametrize(
    "before",
    ["sys.modules['opentelemetry'] = None", "import opentelemetry.sdk.trace"],
    ids=["not installed", "no provider"],
)
def test_no_module_that_imports_opentelemetry_is_loaded(before, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=":")
    program = [sys.executable, "-c", PROGRAM.format(before=before)]
    ended = subprocess.run(program, capture_output=True, text=True)
    assert ended.stdout.split() == ["done", "agentkit._traces.switch"], ended.stderr


def stored_trace():
    with closing(sqlite3.connect("test.db")) as database:
        return database.execute("SELECT trace FROM agentkit_threads").fetchone()[0]


def test_an_untraced_turn_stores_no_trace_and_keeps_no_old_one(spans, sqlite_url, monkeypatch):
    with open_checkpointer(sqlite_url) as saver:
        runner = shop(saver)
        approve_all(runner, runner.start({"amount": 5}, thread_id="t"))
        [trace_id], count = spans.traces(), len(spans.all())
        assert stored_trace().startswith(f"00-{trace_id.removeprefix('0x')}-")

        monkeypatch.setattr(trace, "get_tracer_provider", trace.ProxyTracerProvider)
        approve_all(runner, runner.start({"amount": 5}, thread_id="t"))
    assert (stored_trace(), len(spans.all())) == (None, count)


def test_a_disabled_sdk_is_no_provider(start_tracing, sqlite_url, monkeypatch):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    spans = start_tracing()
    caller = trace.NonRecordingSpan(trace.SpanContext(1, 1, is_remote=True))
    with open_checkpointer(sqlite_url) as saver, trace.use_span(caller):
        shop(saver).start({"amount": 5})
    assert (stored_trace(), spans.all()) == (None, [])
