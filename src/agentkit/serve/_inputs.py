"""From what a caller sent to the graph's input."""

from typing import Any

from fastapi import HTTPException

from agentkit._common.drivers import AWAITING
from agentkit._common.json_data import exact_copy
from agentkit._common.secrets import safe_message
from agentkit._langgraph import structure
from agentkit.errors import InputError
from agentkit.serve._site import Visit


async def graph_input(visit: Visit, sent: Any, *, is_users_text: bool = False) -> Any:
    """Input is state, so anyone but a reviewer could forge a model's call or a tool's result."""
    try:
        sent = exact_copy(sent)
    except ValueError as error:
        raise InputError(f"The input cannot be saved: {error}.") from None
    if to_input := visit.site.to_input:
        return await AWAITING.call(to_input, sent, visit.caller)
    if not (visit.caller.is_reviewer or is_users_text):
        sent = _only_users_text(sent)
    _check_fits(visit.site.runner.graph, sent)
    return sent


def _only_users_text(sent: Any) -> Any:
    match sent:
        case {"messages": [_, *_] as messages, **rest} if not rest:
            return {"messages": [{"role": "user", "content": _text_of(each)} for each in messages]}
    raise _forbidden()


def _text_of(message: Any) -> str:
    match message:
        case str(text) | ["user" | "human", str(text)]:
            return text
        case {"role": "user" | "human", "content": str(text)}:
            return text
    raise _forbidden()


def _forbidden() -> HTTPException:
    example = '{"messages": [{"role": "user", "content": "..."}]}'
    return HTTPException(403, f"This caller may send only their own messages, as {example}.")


def _check_fits(graph: structure.Graph, input: Any) -> None:
    """LangGraph would skip an unknown key, and save a value that its reducer then refuses."""
    if (keys := structure.input_keys(graph)) is None:
        return
    if not (isinstance(input, dict) and input.keys() <= {*keys}):
        raise InputError(f"The input must be an object with some of the keys {', '.join(keys)}.")
    for key, value in input.items():
        try:
            structure.try_update(graph, {}, key, value)
        except Exception as error:
            raise InputError(f"The input's {key!r} does not fit: {safe_message(error)}") from None
