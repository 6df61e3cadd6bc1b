"""Collect spans with the real SDK, in this process or from others."""

import json
import os
import signal
from pathlib import Path

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from agentkit import Runner, open_checkpointer
from tests.support.graphs import refund_graph


class Spans:
    """They are kept as the SDK's JSON, one a line, in a file that processes can share."""

    def __init__(self, folder, **options):
        self.path = Path(folder) / "spans.jsonl"
        self.file = self.path.open("a")
        exporter = ConsoleSpanExporter(out=self.file, formatter=lambda s: s.to_json(None) + "\n")
        self.provider = TracerProvider(shutdown_on_exit=False, **options)
        self.provider.add_span_processor(SimpleSpanProcessor(exporter))
        self.opened = self.provider.get_tracer("host").start_as_current_span

    def mark(self, name):
        with self.opened(name):
            return {}

    def all(self):
        *whole_lines, _ = self.path.read_text().split("\n")  # Another process may be in mid-line.
        return [json.loads(line) for line in whole_lines]

    def named(self, prefix):
        return [span for span in self.all() if span["name"].startswith(prefix)]

    def paths(self, prefix=""):
        """Each span after its ancestors, in the order in which they ended."""
        by_id = {id_of(span): span for span in self.all()}

        def path(span):
            if span["parent_id"] is None:
                return span["name"]
            parent = by_id.get(span["parent_id"])
            return f"{path(parent) if parent else '?'} > {span['name']}"

        return [path(span) for span in self.named(prefix)]

    def values(self, prefix, attribute="agentkit.status"):
        return [span["attributes"].get(attribute) for span in self.named(prefix)]

    def errors(self):
        failed = (span for span in self.all() if span["status"]["status_code"] == "ERROR")
        return [(span["name"], span["attributes"].get("error.type")) for span in failed]

    def traces(self):
        return {span["context"]["trace_id"] for span in self.all()}


def id_of(span):
    return span["context"]["span_id"]


def links_of(span):
    return [id_of(link) for link in span["links"]]


def shop(checkpointer):
    """The first payment kills its process, if the file `die` exists."""

    def refund(amount, idempotency_key):
        if Path("die").exists():
            Path("die").unlink()
            signal.raise_signal(signal.SIGKILL)

    graph = refund_graph(refund, idempotent=True).compile(checkpointer=checkpointer)
    return Runner(graph, name="shop", lease_seconds=0.5)


def traced_shop(checkpointer):
    """As a host's module would, it sets the process's provider."""
    trace.set_tracer_provider(Spans(Path.cwd()).provider)
    return shop(checkpointer)


def approve(url, folder, pending_id):
    os.chdir(folder)
    traced_shop(open_checkpointer(url)).resume(pending_id, "approve")
