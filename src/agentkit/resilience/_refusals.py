"""Tell a call that a service has turned down from one whose outcome nobody knows."""

from collections.abc import Iterator
from json import JSONDecodeError

from langchain_core.tools import ToolException
from pydantic import ValidationError

from agentkit.errors import CircuitOpenError, ConcurrencyLimitError, OrderRefusedError

from ._client_errors import error_status
from ._transient import is_transient

NOT_MADE = (CircuitOpenError, ConcurrencyLimitError)
"""The errors that stand in for a call."""

_SLIPS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    IndexError,
    JSONDecodeError,
    KeyError,
    NameError,
    TypeError,
    UnicodeError,
    ValidationError,
)


def with_causes(error: Exception) -> Iterator[Exception]:
    """The error and, where a tool has wrapped its own for the model, what lies beneath."""
    seen: list[Exception] = []
    cause: BaseException | None = error
    while isinstance(cause, Exception) and cause not in seen:
        yield cause
        seen.append(cause)
        cause = (cause.__cause__ or cause.__context__) if isinstance(error, ToolException) else None


def has_transient_cause(error: Exception) -> bool:
    return any(map(is_transient, with_causes(error)))


def may_follow_an_effect(error: Exception) -> bool:
    """Whether it is the service's trouble, or a slip such as those made in reading its reply."""
    status = error_status(error)
    return has_transient_cause(error) or (status >= 500 if status else isinstance(error, _SLIPS))


def is_refusal(error: Exception) -> bool:
    """Whether the error says that the call had no effect."""
    statuses = [status for status in map(error_status, with_causes(error)) if status]
    if has_transient_cause(error):
        return False
    if statuses:
        return max(statuses) < 500
    return isinstance(error, ToolException | OrderRefusedError)
