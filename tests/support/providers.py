"""A loopback server that speaks OpenAI's, Anthropic's, Ollama's and Tavily's API from a script.

For any other API, and for a stream, give a `Reply` its `body`.
"""

import json
import struct
import threading
import zlib
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agentkit import load_model

MODELS = {
    "openai": "openai:gpt-4o-mini",
    "anthropic": "anthropic:claude-haiku-4-5",
    "ollama": "ollama:smollm2",
}


@dataclass
class Reply:
    """What the server says to one request."""

    text: str = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    error_code: str | None = None
    cut_off: bool = False
    refused: bool = False
    thinking: str | None = None
    tokens: tuple[int, int] | None = (100, 20)
    cached_tokens: int = 0
    named: bool = True
    hang: bool = False
    hang_up: bool = False
    pages: tuple = ()
    body: dict | bytes | None = None


def events(*items):
    """A reply of server-sent events, each named by its `type` if it has one."""
    text = "".join(
        (f"event: {item['type']}\n" if "type" in item else "") + f"data: {json.dumps(item)}\n\n"
        for item in items
    )
    return Reply(body=text.encode())


def aws_exception_event(name):
    """A reply of one frame in AWS's event stream format, which reports an exception."""
    headers = b"".join(
        struct.pack(f">B{len(key)}sBH", len(key), key, 7, len(value)) + value
        for key, value in [(b":message-type", b"exception"), (b":exception-type", name.encode())]
    )
    payload = b'{"message": "Failed"}'
    frame = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
    return Reply(body=frame + struct.pack(">I", zlib.crc32(frame)))


def cloud_model(server, name, **options):
    """A model of any provider that talks only to `server`, with fake keys and no retries."""
    provider = name.partition(":")[0]
    settings = {"base_url": server.base_url(provider), "api_key": "fake", "max_retries": 0}
    if provider == "google_genai":
        settings |= {"max_retries": 1, "vertexai": False}  # It counts the first attempt.
    elif provider == "azure_openai":
        settings |= {"azure_endpoint": settings.pop("base_url"), "api_version": "2024-10-21"}
    elif provider == "bedrock_converse":
        import boto3
        from botocore.config import Config

        keys = {"aws_access_key_id": "fake", "aws_secret_access_key": "fake"}
        config = Config(
            retries={"total_max_attempts": 1},
            read_timeout=options.pop("timeout", 30),
            defaults_mode="legacy",
        )
        client = boto3.client(
            "bedrock-runtime", "us-east-1", endpoint_url=server.url, config=config, **keys
        )
        settings = {"client": client, "bedrock_client": client, "region_name": "us-east-1"}
    return load_model(name, **settings | options)


class Provider(ThreadingHTTPServer):
    """Answers each request with the next of `replies`, and keeps the bodies in `requests`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = []
        self.requests = []
        self.closing = threading.Event()

    def say(self, *replies):
        self.replies += [Reply(each) if isinstance(each, str) else each for each in replies]

    def base_url(self, provider):
        return f"{self.url}/v1" if provider == "openai" else self.url


@contextmanager
def running(server):
    """Answer an HTTP server's requests in a thread, and close it afterwards."""
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def serve():
    with running(Provider()) as server:
        try:
            yield server
        finally:
            server.closing.set()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        self.server.requests.append(request)
        reply = self.server.replies.pop(0)
        if reply.hang:
            self.server.closing.wait()
        if reply.hang or reply.hang_up:
            return
        if reply.body is not None:
            body = reply.body
        elif reply.status == 200:
            body = _FORMATS.get(self.path.partition("?")[0], _plain)(request, reply)
        else:
            body = {"error": {"message": reply.text, "type": "error", "code": reply.error_code}}
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST

    def log_message(self, *args):
        pass


def _plain(request, reply):
    return {"text": reply.text}


def _openai(request, reply):
    message = {"role": "assistant", "content": reply.text}
    if reply.refused:
        message = {"role": "assistant", "content": None, "refusal": reply.text}
    elif tools := request.get("tools"):
        function = {"name": tools[0]["function"]["name"], "arguments": reply.text}
        calls = [{"id": "call_1", "type": "function", "function": function}]
        message = {"role": "assistant", "content": None, "tool_calls": calls}
    finish = "length" if reply.cut_off else "stop"
    body = {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
    }
    if reply.named:
        body["model"] = request["model"]
    if reply.tokens:
        body["usage"] = {
            "prompt_tokens": reply.tokens[0],
            "completion_tokens": reply.tokens[1],
            "total_tokens": sum(reply.tokens),
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        }
    return body


def _anthropic(request, reply):
    content = [{"type": "text", "text": reply.text}]
    if tools := request.get("tools"):
        call = {"id": "toolu_1", "name": tools[0]["name"], "input": json.loads(reply.text)}
        content = [{"type": "tool_use", **call}]
    if reply.thinking:
        content.insert(0, {"type": "thinking", "thinking": reply.thinking, "signature": "s"})
    stop = "max_tokens" if reply.cut_off else "refusal" if reply.refused else "end_turn"
    read, written = reply.tokens or (0, 0)
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": content,
        "stop_reason": stop,
        "usage": {
            "input_tokens": read - reply.cached_tokens,
            "cache_read_input_tokens": reply.cached_tokens,
            "output_tokens": written,
        },
    }


def _ollama(request, reply):
    body = {
        "model": request["model"],
        "message": {"role": "assistant", "content": reply.text, "thinking": reply.thinking},
        "done": True,
        "done_reason": "length" if reply.cut_off else "stop",
    }
    if reply.tokens:
        body["prompt_eval_count"], body["eval_count"] = reply.tokens
    return body


def _tavily(request, reply):
    results = [dict(zip(("url", "title", "content"), page, strict=True)) for page in reply.pages]
    return {"query": request["query"], "results": results, "response_time": 0.1}


_FORMATS = {
    "/v1/chat/completions": _openai,
    "/v1/messages": _anthropic,
    "/api/chat": _ollama,
    "/search": _tavily,
}
