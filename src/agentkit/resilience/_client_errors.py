"""Read what a service answered out of its client's error, without importing the client."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any
from urllib.error import HTTPError

_NUMBER = re.compile(r"\d+(\.\d+)?")
# LangChain reports a failure of OpenAI's Responses API as a bare ValueError, code first.
_RESPONSES_CODE = re.compile(r"(?:ResponseError\(code=')?(rate_limit_exceeded|server_error)[':]")


def class_names(error: BaseException) -> set[tuple[str, str]]:
    """The top-level package and the name of each class that the error is an instance of."""
    return {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(error).__mro__}


def error_status(error: BaseException) -> int | None:
    """The HTTP error status that a service answered with, if it answered."""
    error = _unwrapped(error)
    if isinstance(error, HTTPError):
        return error.code
    statuses = (
        _at(error, "code") if _is_from(error, "google") else None,
        _at(error, "status_code"),
        _at(error, "status"),
        _at(error, "http_status"),
        _at(error, "response", "status_code"),
        _at(error, "response", "status"),
        _at(error, "response", "ResponseMetadata", "HTTPStatusCode"),
    )
    return next((each for each in statuses if isinstance(each, int) and 400 <= each < 600), None)


def error_codes(error: BaseException) -> set[str]:
    """A provider's own names for the failure, in lower case."""
    if _is_from(error, "botocore"):
        codes = [_at(error, "response", "Error", "Code")]
    elif _is_from(error, "openai", "anthropic"):
        codes = [_at(error, "code"), _at(error, "type")]
    elif _is_from(error, "mcp"):
        codes = [f"mcp {_at(error, 'code')}"]
    elif type(error) is ValueError and (found := _RESPONSES_CODE.match(str(error))):
        codes = [found[1]]
    else:
        codes = []
    return {str(code).lower() for code in codes if code}


def retry_after(error: BaseException) -> float:
    """The seconds that the service asked to be left alone for, or 0."""
    error = _unwrapped(error)
    if isinstance(seconds := _at(error, "retry_after"), int | float):
        return seconds
    return max(_header_delay(error), _google_delay(error))


def _header_delay(error: BaseException) -> float:
    headers = (
        _at(error, "response", "headers")
        or _at(error, "response", "ResponseMetadata", "HTTPHeaders")
        or _at(error, "headers")
        or {}
    )
    values = {name.lower(): str(value).strip() for name, value in headers.items()}
    if _NUMBER.fullmatch(milliseconds := values.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if _NUMBER.fullmatch(value := values.get("retry-after", "")):
        return float(value)
    try:
        date = parsedate_tz(value)
        return mktime_tz(date) - time.time() if date else 0.0
    except (ValueError, OverflowError):
        return 0.0


def _google_delay(error: BaseException) -> float:
    """The delay of a `google.rpc.RetryInfo`, which reads like "7.5s"."""
    details = _at(error, "details", "error", "details")
    for detail in details if isinstance(details, list) else ():
        if _NUMBER.fullmatch(seconds := str(_at(detail, "retryDelay")).removesuffix("s")):
            return float(seconds)
    return 0.0


def _unwrapped(error: BaseException) -> BaseException:
    # LangChain's errors for Gemini's 4xx keep only the text of the client's.
    if _is_from(error, "langchain_google_genai") and error.__cause__:
        return error.__cause__
    return error


def _is_from(error: BaseException, *packages: str) -> bool:
    return any(package in packages for package, _ in class_names(error))


def _at(holder: Any, *path: str) -> Any:
    """What lies at the end of a path of attributes or keys, or `None`."""
    for name in path:
        keyed = isinstance(holder, Mapping) and name in holder
        holder = holder[name] if keyed else getattr(holder, name, None)
    return holder
