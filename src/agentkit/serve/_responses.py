"""What leaves the server: JSON of any value, safe headers, and errors with no internals."""

import json
import logging
import secrets
from typing import Any, NamedTuple

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentkit import errors
from agentkit._common.json_data import jsonable
from agentkit._common.secrets import describe, safe_message

logger = logging.getLogger("agentkit")

SAFE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# The first that fits. Without a text of its own, the error's message is meant for the caller.
_ERRORS: list[tuple[type[Exception], int, str | None]] = [
    (errors.NotAllowedError, 403, None),
    (errors.InvalidAnswerError, 422, None),
    (errors.InputError, 422, None),
    (errors.NotPendingError, 409, None),
    (
        errors.ThreadWaitingError,
        409,
        "The thread waits for an answer, an event or a time, and took no input.",
    ),
    (errors.MissingOptionsError, 501, None),
    (errors.GraphChangedError, 409, "This release cannot continue the thread. Nothing was lost."),
    (errors.UnknownThreadError, 404, "There is no such thread."),
    (errors.ThreadBusyError, 503, "The thread is busy, and nothing was saved. Try again."),
    (errors.LeaseLostError, 503, "Another worker took over. Read the thread for the outcome."),
    (errors.StoreError, 503, "The database is not available. Try again."),
]


class Json(JSONResponse):
    """ASCII, so that no text in a graph's state can fail to encode."""

    def render(self, content: Any) -> bytes:
        return json.dumps(jsonable(content)).encode()


class Failure(NamedTuple):
    status: int
    body: dict[str, Any]

    @property
    def response(self) -> Json:
        return Json(self.body, self.status, {"Retry-After": "5"} if self.status == 503 else None)


def status_of(error: Exception) -> int:
    return _told_of(error)[0]


def failure_of(error: Exception) -> Failure:
    """What the caller is told. An error that they cannot mend is logged too."""
    reference, (status, text) = secrets.token_hex(4), _told_of(error)
    is_fault = status >= 500 and not isinstance(error, HTTPException)
    if is_fault or isinstance(error, errors.GraphChangedError):
        logger.error("Request %s failed: %s", reference, describe(error))
    body: dict[str, Any] = {
        "detail": text or f"Something went wrong. The log has it as {reference}."
    }
    if isinstance(error, errors.NotPendingError):
        body["outcome"] = error.outcome
    if isinstance(error, errors.InvalidAnswerError) and error.field:
        body |= {"field": error.field, "reason": error.reason}
    return Failure(status, body)


def _told_of(error: Exception) -> tuple[int, str | None]:
    if isinstance(error, HTTPException):
        return error.status_code, str(error.detail)
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        where = ".".join(part for part in problem["loc"][1:] if isinstance(part, str))
        return 422, f"{where or 'The body'}: {problem['msg']}."
    for kind, status, text in _ERRORS:
        if isinstance(error, kind):
            return status, text or safe_message(error)
    return 500, None


class SafeResponses:
    """Middleware. It catches errors itself, or the server would log their secrets."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def send_safely(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun = True
                MutableHeaders(scope=message).update(SAFE_HEADERS)
            await send(message)

        try:
            await self._app(scope, receive, send_safely)
        except Exception as error:
            if has_begun or scope["type"] != "http":
                raise
            await failure_of(error).response(scope, receive, send_safely)
