"""Which failures may go away by themselves, and how long to wait for that."""

import errno
import random
import re
import time
from email.utils import mktime_tz, parsedate_tz
from urllib.error import HTTPError, URLError

from langchain_core.exceptions import ModelError
from langgraph.errors import NodeTimeoutError

from agentkit.errors import CircuitOpenError, ConcurrencyLimitError

_FIRST_WAIT = 0.5
_BUSY = {408, 425, 429}
_UNSUPPORTED = {501, 505}
_UNREACHABLE = {errno.EHOSTUNREACH, errno.ENETDOWN, errno.ENETUNREACH}
_PASSING = (
    ConnectionError,
    TimeoutError,
    NodeTimeoutError,
    CircuitOpenError,
    ConcurrencyLimitError,
)

_HTTPX = {"TimeoutException", "NetworkError", "RemoteProtocolError", "ProxyError"}
# By package and class name, so that no optional package is imported.
_PASSING_BY_NAME = {
    "aiohttp": {"ClientConnectionError", "ClientPayloadError"},
    "anthropic": {"APIConnectionError", "RetryableError"},
    "http": {"IncompleteRead"},
    "httpx": _HTTPX,
    "httpx2": _HTTPX,
    "openai": {"APIConnectionError"},
    "requests": {"ConnectionError", "Timeout", "ChunkedEncodingError", "RetryError"},
    "socket": {"gaierror"},
    "ssl": {"SSLEOFError"},
    "urllib3": {"TimeoutError", "ProtocolError", "MaxRetryError"},
}


def is_transient(error: BaseException) -> bool:
    """Whether the same call may succeed later.

    True for timeouts, lost connections, and HTTP 408, 425, 429 and 5xx (but for 501 and 505), as
    raised by httpx, httpx2, requests, urllib, the OpenAI, Anthropic and Ollama clients, and
    LangChain. False for everything else, such as a 401, a 404, an empty account, a bad
    certificate, a bug or a pause. It also fits LangGraph's `RetryPolicy(retry_on=is_transient)`.

    An error of your own that is raised `from` a transient one is not transient: wrapping is how
    you say that a call must not be repeated.
    """
    if isinstance(error, BaseExceptionGroup):
        return all(map(is_transient, error.exceptions))
    if getattr(error, "code", None) == "insufficient_quota" or _has_bad_certificate(error):
        return False
    if status := error_status(error):
        return status in _BUSY or (status >= 500 and status not in _UNSUPPORTED)
    if isinstance(error, ModelError):
        return error.is_retryable
    if isinstance(error, URLError):
        return isinstance(error.reason, BaseException) and is_transient(error.reason)
    return (
        isinstance(error, _PASSING)
        or (isinstance(error, OSError) and error.errno in _UNREACHABLE)
        or any(
            kind.__name__ in _PASSING_BY_NAME.get(kind.__module__.partition(".")[0], ())
            for kind in type(error).__mro__
        )
    )


def error_status(error: BaseException) -> int | None:
    """The HTTP error status that a service answered with, if it answered."""
    if isinstance(error, HTTPError):
        return error.code
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status"):
            status = getattr(holder, name, None)
            if isinstance(status, int) and 400 <= status < 600:
                return status
    return None


def wait_after(error: BaseException, failures: int, max_wait: float) -> float:
    """Seconds to wait before the next try. Only a service's own demand exceeds `max_wait`."""
    ceiling = min(max_wait, _FIRST_WAIT * 2 ** min(failures - 1, 32))
    return max(_retry_after(error), random.uniform(ceiling / 2, ceiling))


def _retry_after(error: BaseException) -> float:
    if isinstance(seconds := getattr(error, "retry_after", None), int | float):
        return seconds
    response = getattr(error, "response", None)
    headers = getattr(response, "headers", None) or getattr(error, "headers", None) or {}
    value = next((str(v).strip() for k, v in headers.items() if k.lower() == "retry-after"), "")
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    try:
        date = parsedate_tz(value)
        return mktime_tz(date) - time.time() if date else 0.0
    except (ValueError, OverflowError):
        return 0.0


def _has_bad_certificate(error: BaseException) -> bool:
    # Every client reports this as a failure to connect, and keeps only the text of its cause.
    return any("CERTIFICATE_VERIFY_FAILED" in str(each) for each in (error, error.__cause__))
