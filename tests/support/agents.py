"""Agents, and the models and tools that they share."""

import json
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from agentkit import load_model
from agentkit.testing import ScriptedModel
from tests.support.providers import running


def say(text="Refund me."):
    return {"messages": [("user", text)]}


def strict(prompt):
    """A step that refuses a prompt as OpenAI does, unless each call has exactly one result."""
    owed = []
    for message in prompt:
        if message.type == "tool":
            owed.remove(message.tool_call_id)
        else:
            assert not owed, f"400: {owed} has no result"
            owed = [call["id"] for call in getattr(message, "tool_calls", [])]
    assert not owed, f"400: {owed} has no result"
    return "Fine."


def refunds(*amounts, call_id=None):
    ids = (call_id or f"c{number}" for number in count())
    made = [{"name": "refund", "args": {"amount": each}, "id": next(ids)} for each in amounts]
    return AIMessage("", tool_calls=made)


def refund_tool(bank):
    @tool
    def refund(amount: int, idempotency_key: str) -> dict:
        """Refund an amount."""
        return bank.refund(amount, idempotency_key)

    return refund


def agent_of(steps, tools, *middleware, saver=None, **options):
    model = steps if isinstance(steps, BaseChatModel) else ScriptedModel(steps)
    return create_agent(model, tools, middleware=middleware, checkpointer=saver, **options)


def failing_once_after_the_tool():
    errors = [OSError("disk")]

    @wrap_tool_call
    def fail(request, handler):
        output = handler(request)
        if errors:
            raise errors.pop()
        return output

    return fail


def approve_all(runner, run):
    while run.pending:
        run = runner.resume(run.pending[0].id, "approve", by="ann")
    return run


def results(run):
    return [message for message in run.values["messages"] if message.type == "tool"]


def events(runner, run):
    return [entry.event for entry in runner.audit(run.thread_id)]


@contextmanager
def streaming_model(*replies, seconds_a_chunk=0.0):
    """OpenAI's own client. Each reply is a list of deltas and a finish reason."""
    script = enumerate(replies)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            number, (deltas, finish) = next(script)
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            choices = [{"delta": {"role": "assistant", **delta}} for delta in deltas]
            choices += [{"delta": {}, "finish_reason": finish}] if finish else []
            for choice in choices:
                chunk = {"id": f"r{number}", "model": "m", "choices": [{"index": 0, **choice}]}
                try:
                    self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
                except ConnectionError:
                    return
                time.sleep(seconds_a_chunk)

        def log_message(self, *args):
            pass

    with running(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        yield load_model("openai:m", base_url=f"http://127.0.0.1:{server.server_port}/v1")


def words(*pieces):
    return [{"content": piece} for piece in pieces], "stop"


def refund_call(amount):
    function = {"name": "refund", "arguments": '{"amount"'}
    first = {"index": 0, "id": f"c{amount}", "type": "function", "function": function}
    rest = {"index": 0, "function": {"arguments": f": {amount}}}"}}
    return [{"tool_calls": [first]}, {"tool_calls": [rest]}], "tool_calls"
