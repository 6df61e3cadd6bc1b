"""A hook or a list of hooks, each under a name that every process gives it alike."""

import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

from agentkit.errors import ConfigurationError
from agentkit.notify._sender import Sender

T = TypeVar("T")

Hooks: TypeAlias = Callable[[T], Any] | Sequence[Callable[[T], Any]] | None


class Target(NamedTuple):
    """The name is stored and logged, so it holds no secret."""

    name: str
    hook: Callable[[Any], Any]


def targets_of(parameter: str, hooks: Hooks[Any]) -> tuple[Target, ...]:
    """A name outlasts a change in the list's order. Only namesakes are numbered."""
    if hooks is None:
        return ()
    targets, seen = [], Counter[str]()
    for hook in hooks if isinstance(hooks, list | tuple) else [hooks]:
        if not callable(hook):
            raise ConfigurationError(
                f"{parameter} takes a function, a Webhook, Slack or Email, or a list of them. "
                f"Got a {type(hook).__name__}."
            )
        seen[name := _name_of(hook)] += 1
        targets.append(Target(name if seen[name] == 1 else f"{name} #{seen[name]}", hook))
    return tuple(targets)


def _name_of(hook: Callable[..., Any]) -> str:
    hook = inspect.unwrap(hook)
    if isinstance(hook, partial):
        return _name_of(hook.func)
    if isinstance(hook, Sender):
        return repr(hook)
    return str(getattr(hook, "__name__", type(hook).__name__))
