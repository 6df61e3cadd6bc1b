"""A thread's config and context, which are never stored, and so must be had anew for each run.

The ledger keeps only their names, each with a short digest.
"""

import logging
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, Self

from langchain_core.runnables import RunnableConfig

from agentkit._langgraph import is_own_configurable
from agentkit.errors import ConfigurationError, MissingOptionsError
from agentkit.runner._digests import digest
from agentkit.runner._settings import Settings
from agentkit.runner._steps import CallHook, Steps
from agentkit.runner._views import info_of
from agentkit.store import RunHandle, SaveFilter, Thread

logger = logging.getLogger("agentkit")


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
            _name_of(key): value
            for key, value in self.config.get("configurable", {}).items()
            if not is_own_configurable(key) and key not in _OURS
        }
        values["context"] = self.context
        return {name: value for name, value in values.items() if value is not None}

    def digests(self, thread_id: str) -> dict[str, str]:
        return {name: digest(value, salt=thread_id) for name, value in self.by_name.items()}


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
        is_for_many: The caller gave one set for all threads. So it comes second.
    """
    own = yield from _from_runner(settings, thread)
    options = own.over(_shared_with(thread, given, settings)) if is_for_many else given.over(own)
    return Resolved(options, sorted(thread.needs.keys() - options.by_name.keys()))


def _shared_with(thread: Thread, given: ThreadOptions, settings: Settings) -> ThreadOptions:
    """What the thread began with. The rest, too, unless that could be another tenant's."""
    digests = given.digests(thread.id)
    may_add = not thread.tenant or thread.tenant == settings.scope.tenant

    def fits(name: str) -> bool:
        return thread.needs[name] == digests.get(name) if name in thread.needs else may_add

    values = given.config.get("configurable", {})
    configurable = {key: value for key, value in values.items() if fits(_name_of(key))}
    config: RunnableConfig = {**given.config, "configurable": configurable}
    return ThreadOptions(config, given.context if fits("context") else None)


def _name_of(key: str) -> str:
    return f"configurable[{key!r}]"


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
