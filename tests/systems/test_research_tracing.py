"""The real LangSmith client, set up by its environment variables, against a loopback server."""

import json
import os
import subprocess
import sys
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.providers import running
from tests.systems.shelf import QUESTION

SCRIPT = """
import os, sys
before = dict(os.environ)
from langchain_core.tracers.langchain import wait_for_all_tracers
from agentkit import Corpus, Runner, build_research_system, open_checkpointer
search = Corpus("shelf.jsonl", index_dir="index")
with open_checkpointer("runs.db") as saver:
    runner = Runner(build_research_system(search=search, checkpointer=saver))
    runner.start({"query": sys.argv[1]}, defer=True)  # Saving the input is no run of its own.
    runner.sweep()
wait_for_all_tracers()
assert dict(os.environ) == before
"""


class Collector(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"{}")

    def do_POST(self):
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        body = self.rfile.read(int(self.headers["Content-Length"]))
        for part in message_from_bytes(head + body).get_payload():
            kind, *path = part.get_param("name", header="Content-Disposition").split(".")
            if kind == "post" and len(path) == 1:
                self.server.runs.append(json.loads(part.get_payload(decode=True)))
        self.do_GET()

    def log_message(self, *args):
        pass


@pytest.fixture
def traces(corpus):
    def run(**variables):
        with running(ThreadingHTTPServer(("127.0.0.1", 0), Collector)) as server:
            server.runs = []
            env = os.environ | variables
            env["LANGSMITH_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
            env["LANGSMITH_API_KEY"] = "test"
            subprocess.run([sys.executable, "-c", SCRIPT, QUESTION], env=env, check=True)
        return server.runs

    return run


def test_the_standard_variables_give_named_and_tagged_traces(traces):
    runs = traces(LANGSMITH_TRACING="true", LANGSMITH_PROJECT="bridges")
    [root] = [run for run in runs if not run.get("parent_run_id")]
    assert (root["name"], root["session_name"]) == ("research", "bridges")
    assert {"agentkit", "research"} <= set(root["tags"])
    assert {"supervisor", "researcher", "search", "writer", "review"} <= {r["name"] for r in runs}


def test_nothing_is_traced_unless_they_ask_for_it(traces):
    assert traces() == []
