"""Refuse a bad setting, and show it."""

import math

from agentkit.errors import ConfigurationError


def check_count(name: str, value: object) -> None:
    """Require a whole number of at least 1."""
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise ConfigurationError(f"{name} must be a whole number of at least 1, not {value!r}.")


def check_amount(name: str, value: object, *, allow_zero: bool = False) -> None:
    """Require a finite number above 0."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise ConfigurationError(f"{name} must be a finite number, not {value!r}.")
    if value < 0 or (value == 0 and not allow_zero):
        least = "0 or more" if allow_zero else "above 0"
        raise ConfigurationError(f"{name} must be {least}, not {value!r}.")


def check_predicate(name: str, value: object) -> None:
    """Require a function. An exception class is callable too, and would hold for every error."""
    if isinstance(value, type) or not callable(value):
        raise ConfigurationError(f"{name} must be a function that gives a bool, not {value!r}.")
