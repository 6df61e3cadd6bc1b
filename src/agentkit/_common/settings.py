"""Refuse a bad setting, and show it."""

import math
from datetime import timedelta
from urllib.parse import urlsplit

from agentkit._common.secrets import redact
from agentkit.errors import ConfigurationError


def check_count(name: str, value: object, *, least: int = 1) -> None:
    """Require a whole number."""
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise ConfigurationError(
            f"{name} must be a whole number of at least {least}, not {value!r}."
        )


def check_amount(name: str, value: object, *, allow_zero: bool = False) -> None:
    """Require a finite number above 0."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise ConfigurationError(f"{name} must be a finite number, not {value!r}.")
    if value < 0 or (value == 0 and not allow_zero):
        least = "0 or more" if allow_zero else "above 0"
        raise ConfigurationError(f"{name} must be {least}, not {value!r}.")


def as_seconds(name: str, value: float | timedelta, *, allow_zero: bool = False) -> float:
    """Require a length of time."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    check_amount(name, seconds, allow_zero=allow_zero)
    return seconds


def check_predicate(name: str, value: object) -> None:
    """Require a function. An exception class is callable too, and would hold for every error."""
    if isinstance(value, type) or not callable(value):
        raise ConfigurationError(f"{name} must be a function that gives a bool, not {value!r}.")


def check_url(name: str, url: str) -> None:
    """Require an HTTP or HTTPS URL. The message leaves out its credentials and its query."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        shown = redact(url).rpartition("@")[2].partition("?")[0]
        raise ConfigurationError(
            f"{name} must look like http://localhost:8080 or https://host/path. Got {shown!r}."
        )
