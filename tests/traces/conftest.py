from contextlib import ExitStack

import pytest
from opentelemetry import trace

from tests.traces.spans import Spans
from tests.worker.conftest import database, launch, workers  # noqa: F401


@pytest.fixture
def start_tracing(monkeypatch, tmp_path):
    """A process can set its provider only once, and the other tests are to run without one."""
    with ExitStack() as stack:

        def start(**options):
            spans = Spans(tmp_path, **options)
            stack.enter_context(spans.file)
            monkeypatch.setattr(trace, "get_tracer_provider", lambda: spans.provider)
            return spans

        yield start


@pytest.fixture
def spans(start_tracing):
    return start_tracing()
