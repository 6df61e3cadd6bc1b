"""Run a user's node from inside a block, as LangGraph would have run it."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import is_dataclass, replace
from typing import Any, get_args, get_origin, get_type_hints

from langchain_core.runnables import Runnable
from langgraph.config import get_config, get_store, get_stream_writer
from langgraph.runtime import get_runtime
from langgraph.types import Command
from pydantic import BaseModel

from agentkit._common.drivers import Driver

_INJECTED: dict[str, Callable[[], Any]] = {
    "config": get_config,
    "runtime": get_runtime,
    "store": get_store,
    "writer": get_stream_writer,
}


async def call_node(io: Driver, node: Callable[..., Any] | Runnable[Any, Any], state: Any) -> Any:
    if isinstance(node, Runnable):
        return await io.either(node.invoke, node.ainvoke, state)
    wanted = [*inspect.signature(node).parameters][1:]
    extras = {name: get() for name, get in _INJECTED.items() if name in wanted}
    return await io.call(node, state, **extras)


def destinations_of(node: Any) -> tuple[str, ...]:
    """The routes in a node's `Command[Literal[...]]` return annotation."""
    with suppress(NameError, TypeError, AttributeError):
        returned = get_type_hints(node if inspect.isroutine(node) else node.__call__).get("return")
        for option in (returned, *get_args(returned)):
            if get_origin(option) is Command:
                return get_args(get_args(option)[0])
    return ()


def with_update(result: Any, key: str, value: Any, goto: str | None) -> Any:
    """A node's result with its own value for `key` replaced, and a route unless it has one."""
    if isinstance(result, list | tuple):
        return [*result, Command(update={key: value}, goto=goto or ())]
    if isinstance(result, Command) and result.graph:
        return result  # It leaves this graph, whose state then counts no more.
    command = result if isinstance(result, Command) else Command(update=result)
    update = command.update or {}
    if isinstance(update, BaseModel) or is_dataclass(update):
        update = vars(update)
    if isinstance(update, Mapping):
        update = {**update, key: value}
    else:
        update = [*(pair for pair in update if pair[0] != key), (key, value)]
    return replace(command, update=update, goto=command.goto or goto or ())
