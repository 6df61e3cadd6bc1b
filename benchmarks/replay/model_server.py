"""A loopback OpenAI that streams the recorded reply to a recorded prompt, and refuses any other."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

from benchmarks.replay.recordings import from_openai
from tests.support.providers import events

MODEL = "gpt-4o-2024-08-06"
CHARACTERS_A_TOKEN = 4


class ModelServer(ThreadingHTTPServer):
    """It plays one `transcript` at a time, and keeps its reasons in `refusals`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.play([])

    def play(self, transcript):
        self.transcript, self.refusals = transcript, []


def problem_of_prompt(prompt, transcript):
    unanswered = []
    for message in prompt:
        if message.role == "tool":
            if message.call_ids[0] not in unanswered:
                return "A tool message must answer a call of the reply before it."
            unanswered.remove(message.call_ids[0])
        elif unanswered:
            break
        else:
            unanswered = [*message.call_ids]
    if unanswered:
        return f"Each tool call must be followed by its result, and {unanswered[0]} is not."
    if prompt != transcript[: len(prompt)]:
        return "The prompt is not a prefix of the recording."
    if [message.role for message in transcript[len(prompt) :][:1]] != ["assistant"]:
        return "The recording has no reply at this point."
    return None


def _halves(text):
    """The client must join pieces. One a token would only make the run slow."""
    return filter(None, (text[: len(text) // 2], text[len(text) // 2 :]))


def _stream(reply, prompt_bytes):
    deltas = [{"role": "assistant", "content": ""}]
    deltas += ({"content": half} for half in _halves(reply.text))
    for call_id, call in zip(reply.call_ids, reply.calls, strict=True):
        pieces = [{"id": call_id, "type": "function", "function": {"name": call.name}}]
        pieces += ({"function": {"arguments": half}} for half in _halves(json.dumps(call.args)))
        deltas += ({"tool_calls": [{"index": 0, **piece}]} for piece in pieces)
    choices = [{"delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"delta": {}, "finish_reason": "tool_calls" if reply.calls else "stop"})
    chunks = [{"choices": [{"index": 0, **choice}]} for choice in choices]
    read, written = (size // CHARACTERS_A_TOKEN for size in (prompt_bytes, len(str(reply))))
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    chunks.append({"choices": [], "usage": usage})
    head = {"id": f"chatcmpl-{uuid4().hex}", "object": "chat.completion.chunk", "model": MODEL}
    return events(*(head | chunk for chunk in chunks)).body + b"data: [DONE]\n\n"


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(ConnectionError):  # The caller may be killed at any time.
            super().handle()

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            return
        request, transcript = json.loads(body), self.server.transcript
        prompt = [*map(from_openai, request["messages"])]
        problem = problem_of_prompt(prompt, transcript)
        if problem := problem if request.get("stream") else "The request must ask for a stream.":
            self.server.refusals.append(problem)
            error = {"error": {"message": problem, "type": "invalid_request_error"}}
            self._send(400, "application/json", json.dumps(error).encode())
        else:
            self._send(200, "text/event-stream", _stream(transcript[len(prompt)], length))

    def _send(self, status, content_type, payload):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *args):
        pass
