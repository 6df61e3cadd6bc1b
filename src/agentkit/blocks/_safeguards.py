"""What a service offers against a second effect, and how its functions are called."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from agentkit._common.settings import as_seconds
from agentkit.blocks._node import check_functions
from agentkit.errors import ConfigurationError

KEY_PARAMETER = "idempotency_key"
LOOKUP_DELAY = 5


@dataclass(frozen=True, kw_only=True)
class Safeguards:
    """`make_action` says what each means."""

    idempotent: bool = False
    key_lifetime: float | timedelta | None = None
    lookup: Callable[..., Any] | None = None
    lookup_delay: float | timedelta = LOOKUP_DELAY

    def __post_init__(self) -> None:
        check_functions(lookup=self.lookup)
        as_seconds("lookup_delay", self.lookup_delay, allow_zero=True)
        if self.key_seconds and not self.idempotent:
            raise ConfigurationError(
                "key_lifetime says how long a repeat is harmless, so it needs idempotent=True."
            )

    @property
    def key_seconds(self) -> float | None:
        return None if self.key_lifetime is None else as_seconds("key_lifetime", self.key_lifetime)

    @property
    def delay_seconds(self) -> float:
        return as_seconds("lookup_delay", self.lookup_delay, allow_zero=True)

    @property
    def why_ledger_is_needed(self) -> str | None:
        if not self.idempotent:
            return "is not idempotent"
        return None if self.key_lifetime is None else "has a key_lifetime"


def takes(fn: Callable[..., Any], parameter: str) -> bool:
    return parameter in inspect.signature(fn).parameters


def with_all(fn: Callable[..., Any], args: dict[str, Any], key: str) -> partial[Any]:
    """An action's call, which must not drop an argument. Raises TypeError if it cannot be made."""
    arguments = copy.deepcopy(args) | ({KEY_PARAMETER: key} if takes(fn, KEY_PARAMETER) else {})
    inspect.signature(fn).bind(**arguments)
    return partial(fn, **arguments)


def with_wanted(
    fn: Callable[..., Any], args: dict[str, Any], key: str, **offered: Any
) -> partial[Any]:
    """As `with_all`, for an undo or a lookup, which may leave out what it does not need."""
    parameters = inspect.signature(fn).parameters.values()
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    wanted = {name: value for name, value in offered.items() if takes(fn, name)}
    wanted |= {name: value for name, value in args.items() if takes_any or takes(fn, name)}
    return with_all(fn, wanted, key)
