"""Post a system's result or escalation to a URL."""

import logging
from contextvars import ContextVar
from typing import Any

import httpx
from pydantic_core import to_jsonable_python

from agentkit._common.settings import check_amount, check_url
from agentkit.errors import AgentKitError

_is_posting = ContextVar("agentkit_webhook", default=False)


def _is_not_a_webhook(record: logging.LogRecord) -> bool:
    """httpx logs each request's whole URL."""
    return not _is_posting.get()


class _HttpError(AgentKitError):
    def __init__(self, response: httpx.Response) -> None:
        # Not httpx's own error, which quotes the URL: a webhook's path is often its secret.
        super().__init__(f"The webhook answered with HTTP {response.status_code}.")
        self.response = response


class Webhook:
    """A callback that posts its argument as JSON, in one request, with an `Idempotency-Key`.

    Args:
        url: Where to post. No message shows its path or its query.
        timeout: Seconds to wait for the server.
    """

    def __init__(self, url: str, *, timeout: float = 10) -> None:
        check_url("The webhook's URL", url)
        check_amount("timeout", timeout)
        self._url = url
        self._timeout = timeout
        logging.getLogger("httpx").addFilter(_is_not_a_webhook)

    def __call__(self, payload: Any, idempotency_key: str | None = None) -> None:
        body = to_jsonable_python(payload)
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        token = _is_posting.set(True)
        try:
            response = httpx.post(self._url, json=body, headers=headers, timeout=self._timeout)
        finally:
            _is_posting.reset(token)
        if not response.is_success:
            raise _HttpError(response)
