"""Which failures may go away by themselves, and how long to wait for that."""

import errno
import random
import re
from urllib.error import URLError

from langchain_core.exceptions import ModelError
from langgraph.errors import NodeTimeoutError

from agentkit.errors import CircuitOpenError, ConcurrencyLimitError

from ._client_errors import class_names, error_codes, error_status, retry_after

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
    "anyio": {"BrokenResourceError", "ClosedResourceError", "EndOfStream"},
    "botocore": {"ConnectionError", "HTTPClientError", "IncompleteReadError"},
    "http": {"IncompleteRead"},
    "httpx": _HTTPX,
    "httpx2": _HTTPX,
    "openai": {"APIConnectionError"},
    "requests": {"ConnectionError", "Timeout", "ChunkedEncodingError", "RetryError"},
    "socket": {"gaierror"},
    "ssl": {"SSLEOFError"},
    "stripe": {"APIConnectionError"},
    "urllib3": {"TimeoutError", "ProtocolError", "MaxRetryError"},
}

# OpenAI and Anthropic send these with the 429 of a rate limit, but no wait helps.
_EMPTY_ACCOUNT = re.compile(
    "insufficient_quota|billing_not_active|credit_balance_exhausted|_spend_limit_(exceeded|reached)"
)
# Many AWS services throttle with a 400.
_THROTTLED = {"throttling", "throttlingexception", "provisionedthroughputexceededexception"}
# A stream has answered 200 before it fails, and MCP has no status, so only a code tells.
_PASSING_CODES = {
    # Anthropic
    "api_error",
    "overloaded_error",
    "rate_limit_error",
    "timeout_error",
    # Bedrock
    "internalserverexception",
    "modelstreamerrorexception",
    "modeltimeoutexception",
    "serviceunavailableexception",
    # MCP: the connection closed, the request timed out, an internal error
    "mcp -32000",
    "mcp -32001",
    "mcp -32603",
    # OpenAI
    "rate_limit_exceeded",
    "server_error",
}


def is_transient(error: BaseException) -> bool:
    """Whether the same call may succeed later.

    True for timeouts, lost connections, and HTTP 408, 425, 429 and 5xx (but for 501 and 505), as
    raised by httpx, httpx2, requests, urllib, botocore, the OpenAI, Anthropic, Gemini and Ollama
    clients, and LangChain. True also when a model's provider reports such a failure inside a
    stream. False for everything else, such as a 401, a 404, an empty account, a bad certificate,
    a bug or a pause. It also fits LangGraph's `RetryPolicy(retry_on=is_transient)`.

    An error of your own that is raised `from` a transient one is not transient: wrapping is how
    you say that a call must not be repeated.
    """
    if isinstance(error, BaseExceptionGroup):
        return all(map(is_transient, error.exceptions))
    codes = error_codes(error)
    if _is_account_empty(error, codes) or _has_bad_certificate(error):
        return False
    if status := error_status(error):
        return _is_passing_status(status) or bool(codes & _THROTTLED)
    if any(map(_is_passing_code, codes)):
        return True
    if isinstance(error, ModelError):
        return error.is_retryable
    if isinstance(error, URLError):
        return isinstance(error.reason, BaseException) and is_transient(error.reason)
    return (
        isinstance(error, _PASSING)
        or (isinstance(error, OSError) and error.errno in _UNREACHABLE)
        or any(name in _PASSING_BY_NAME.get(package, ()) for package, name in class_names(error))
    )


def wait_after(error: BaseException, failures: int, max_wait: float) -> float:
    """Seconds to wait before the next try. Only a service's own demand exceeds `max_wait`."""
    ceiling = min(max_wait, _FIRST_WAIT * 2 ** min(failures - 1, 32))
    return max(retry_after(error), random.uniform(ceiling / 2, ceiling))


def _is_passing_status(status: int) -> bool:
    return status in _BUSY or (500 <= status < 600 and status not in _UNSUPPORTED)


def _is_passing_code(code: str) -> bool:
    if code.isdecimal():  # Servers that imitate OpenAI give the status as the code.
        return _is_passing_status(int(code))
    return code in _PASSING_CODES or code in _THROTTLED


def _is_account_empty(error: BaseException, codes: set[str]) -> bool:
    # The text counts too, since a gateway passes the code on inside a message of its own.
    return bool(_EMPTY_ACCOUNT.search(f"{error} {getattr(error, 'code', '')} {codes}"))


def _has_bad_certificate(error: BaseException) -> bool:
    # Every client reports this as a failure to connect, and keeps only the text of its cause.
    return any("CERTIFICATE_VERIFY_FAILED" in str(each) for each in (error, error.__cause__))
