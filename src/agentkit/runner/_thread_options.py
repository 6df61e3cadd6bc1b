"""A thread's config and context, which are never stored, and so must be had anew for each run.

The ledger keeps only their names, each with a short digest of its plain data.
"""

import logging
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple, Self
from uuid import UUID

from langchain_core.runnables import RunnableConfig

from agentkit._langgraph import is_own_configurable
from agentkit.errors import ConfigurationError, MissingOptionsError
from agentkit.runner._settings import Settings
from agentkit.runner._steps import CallHook, Steps
from agentkit.runner._views import info_of
from agentkit.store import RunHandle, SaveFilter, Thread

logger = logging.getLogger("agentkit")

_DIGEST_DEPTH = 4
# Enough to tell two values apart, and too little to confirm a guess at a secret.
_DIGEST_DIGITS = 8


class ThreadOptions(NamedTuple):
    config: RunnableConfig
    context: Any

    def over(self, other: Self) -> Self:
        """These, with the other's wherever these have none."""
        configurable = other.config.get("configurable", {}) | self.config.get("configurable", {})
        config: RunnableConfig = {**other.config, **self.config, "configurable": configurable}
        return type(self)(config, other.context if self.context is None else self.context)

    @property
    def by_name(self) -> dict[str, Any]:
        values = {
            f"configurable[{key!r}]": value
            for key, value in self.config.get("configurable", {}).items()
            if not is_own_configurable(key) and key not in _OURS
        }
        values["context"] = self.context
        return {name: value for name, value in values.items() if value is not None}

    def digests(self, thread_id: str) -> dict[str, str]:
        return {name: _digest(thread_id, value) for name, value in self.by_name.items()}


_OURS = (RunHandle.CONFIG_KEY, SaveFilter.CONFIG_KEY)


class Resolved(NamedTuple):
    """What a run would get, and the names of what its thread began with and it would lack."""

    options: ThreadOptions
    missing: list[str]


def resolve(
    settings: Settings, thread: Thread, given: ThreadOptions, *, is_for_many: bool
) -> Steps[Resolved]:
    """Join what the caller gave with what `Runner(options=)` gives for this thread.

    Args:
        is_for_many: The caller gave one set for all threads. So it comes second, and counts only
            where it is what this thread began with.
    """
    own = yield from _from_runner(settings, thread)
    had = own.by_name.keys() | given.by_name.keys()
    if is_for_many:
        had = own.by_name.keys() | dict(given.digests(thread.id).items() & thread.needs.items())
    options = own.over(given) if is_for_many else given.over(own)
    return Resolved(options, sorted(thread.needs.keys() - had))


def report_missing(thread: Thread, names: list[str], *, refuse: bool) -> None:
    """A caller who drives one thread may mean to leave them out. Nobody else can."""
    lack = f"Thread {thread.id!r} began with its own {', '.join(names)}, which this call lacks."
    fix = (
        "Give the Runner a function that finds them for each thread: "
        "Runner(graph, options=lambda thread: {'context': ..., 'config': ...})."
    )
    if refuse:
        raise MissingOptionsError(f"{lack} Nothing ran, and no answer was used. {fix}")
    logger.warning("%s It runs without. %s", lack, fix)


def _from_runner(settings: Settings, thread: Thread) -> Steps[ThreadOptions]:
    found = (yield CallHook(partial(settings.options, info_of(thread)))) if settings.options else {}
    found = {} if found is None else found
    if not (isinstance(found, Mapping) and found.keys() <= {"config", "context"}):
        shown = list(found) if isinstance(found, Mapping) else type(found).__name__
        raise ConfigurationError(
            f"options must return a dict with 'config', 'context' or both. It gave {shown}."
        )
    return ThreadOptions(found.get("config") or {}, found.get("context"))


def _digest(thread_id: str, value: Any) -> str:
    text = ascii((thread_id, _plain_data(value, _DIGEST_DEPTH)))
    return sha256(text.encode()).hexdigest()[:_DIGEST_DIGITS]


def _plain_data(value: Any, depth: int) -> Any:
    """Clients, connections and lists are left out, since they differ from run to run."""
    if isinstance(value, str | int | float | UUID | Enum):
        return str(value)
    if not depth:
        return None
    if isinstance(value, tuple):
        return [_plain_data(each, depth - 1) for each in value]
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name, None) for field in fields(value)}
    elif not isinstance(value, Mapping):
        is_record = depth == _DIGEST_DEPTH or hasattr(value, "model_fields_set")
        value = getattr(value, "__dict__", {}) if is_record else {}
    parts = {str(key): _plain_data(each, depth - 1) for key, each in value.items()}
    return sorted((key, part) for key, part in parts.items() if part) or None
