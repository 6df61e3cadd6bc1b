"""Where notifications arrive: a webhook's receiver, which can stand in for Slack, and SMTP."""

import email
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.providers import running
from tests.support.servers import free_port

HANG = object()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append((dict(self.headers), body))
        reply = self.server.replies.pop(0) if self.server.replies else (200, "ok", {})
        if reply is HANG:
            self.server.closing.wait()
        else:
            self._send(*reply)

    def do_GET(self):
        self._send(200, "<html>Welcome</html>", {})

    def _send(self, status, text, headers):
        with suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Length": len(text), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def http_inbox():
    """Keeps each post's headers and bytes. It gives `replies` first: status, text and headers."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.url = f"http://127.0.0.1:{server.server_port}/services/T0/B0/hush-hush"
    server.posts, server.replies, server.closing = [], [], threading.Event()
    with running(server):
        try:
            yield server
        finally:
            server.closing.set()


class _Mailbox:
    def __init__(self):
        self.port, self.mails, self.envelopes, self.replies = free_port(), [], [], []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.replies:
            return self.replies.pop(0)
        self.envelopes.append(envelope)
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextmanager
def mail_inbox(tls="off", certificate=None, password=None):
    """It refuses `gone@`, and quotes a wrong password as a careless server would."""

    def authenticate(server, session, envelope, mechanism, login):
        given = login.password.decode()
        refusal = None if given == password else f"535 {given} is wrong"
        return AuthResult(success=not refusal, handled=False, message=refusal)

    options, mailbox = {"authenticator": authenticate}, _Mailbox()
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*certificate)
        if tls == "implicit":
            options |= {"ssl_context": context, "auth_require_tls": False}
        else:
            options |= {"tls_context": context, "auth_required": True}
    controller = Controller(mailbox, "127.0.0.1", mailbox.port, server_hostname="test", **options)
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
