"""Find a tool call in its conversation. Its id alone does not name it, since models repeat ids."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.prebuilt import ToolRuntime

from agentkit._langgraph import running
from agentkit.models import is_cut_off, is_refusal

CUT_OFF = (
    "The reply was cut off, so this call may be incomplete, and it did not run. "
    "Make it again in a shorter reply."
)
_TWICE = (
    "The reply makes this very call twice under one id, so neither ran. "
    "Make one call in each reply."
)


class Origin(NamedTuple):
    """The reply that a call came in.

    Attributes:
        name: Names the call within its conversation.
        twin: Tells it from the other calls of the reply that are equal to it in every way.
        problem: Why it must not run, in words for the model.
    """

    name: str
    reply: AIMessage
    twin: int | None = None
    problem: str = ""


def conversations_in(state: Any) -> dict[str, list[Any]]:
    """The lists of messages in a state, by key."""
    if isinstance(state, list):
        state = {"messages": state}
    values = state if isinstance(state, Mapping) else getattr(state, "__dict__", {})
    return {
        key: value
        for key, value in sorted(values.items(), key=lambda pair: pair[0] != "messages")
        if isinstance(value, list) and any(isinstance(each, BaseMessage) for each in value[-50:])
    }


def replies_in(messages: Sequence[Any]) -> Iterator[tuple[int, AIMessage, str]]:
    """Each reply with its place, and with how the names of its calls begin."""
    seen: Counter[str | None] = Counter()
    for place, message in enumerate(messages):
        if isinstance(message, AIMessage):
            seen[message.id] += 1
            yield place, message, f"{message.id}/{seen[message.id]}/"


def origin_of(runtime: ToolRuntime[Any, Any], name: str, args: dict[str, Any]) -> Origin | None:
    """None for a call that the state does not show, such as one that a node has made up."""
    for messages in conversations_in(runtime.state).values():
        for _, reply, prefix in [*replies_in(messages)][-1:]:
            calls = dict(enumerate(reply.tool_calls))
            if same_id := [at for at in calls if calls[at]["id"] == runtime.tool_call_id]:
                # Other middleware may have edited the call since.
                equal = [
                    at for at in same_id if (calls[at]["name"], calls[at]["args"]) == (name, args)
                ]
                return _origin(reply, prefix, equal or same_id)
    return None


def _origin(reply: AIMessage, prefix: str, places: list[int]) -> Origin:
    twin = running.send_number() if len(places) > 1 else None
    origin = Origin(f"{prefix}{twin if twin in places else places[0]}", reply, twin)
    if is_cut_off(reply) or is_refusal(reply):
        return origin._replace(problem=CUT_OFF)
    return origin._replace(problem=_TWICE) if len(places) > 1 and twin is None else origin
