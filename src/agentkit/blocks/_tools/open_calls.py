"""Give each tool call a result. A strict provider refuses a conversation in which one has none."""

from collections.abc import Callable, Container, Iterable, Sequence
from itertools import takewhile
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from agentkit._common.text import clip
from agentkit.blocks._effect import outcome_of
from agentkit.blocks._tools import outputs
from agentkit.blocks._tools.calls import replies_in
from agentkit.store import Effect, RunHandle, Ticket

_UNKNOWN = "It was begun, and nobody knows whether it took effect. Have that checked first."
_LONGEST_LINE = 600

ResultFor = Callable[[str, Any], ToolMessage | None]
"""From a call's name in its conversation, and the call, to its result if there is one."""


def closed(
    messages: Sequence[Any],
    known: ResultFor = lambda name, call: None,
    *,
    otherwise: str = "",
    sparing: Container[str] = (),
) -> list[Any]:
    """The messages with a result for each call that lacks one, after the results of its reply.

    Args:
        otherwise: The error for a call whose result is not known. Without it the call stays open.
        sparing: The ids of calls that somebody else is about to answer.
    """
    whole = [*messages]
    for place, reply, prefix in [*replies_in(messages)][::-1]:
        after = (messages[at] for at in range(place + 1, len(messages)))
        later = [*takewhile(lambda message: not isinstance(message, AIMessage), after)]
        calls = [*reply.tool_calls, *reply.invalid_tool_calls]
        named = [(call, known(f"{prefix}{number}", call)) for number, call in enumerate(calls)]
        results = [
            result or outputs.failure(call["name"] or "unknown", call["id"], otherwise)
            for call, result in _unanswered(named, [m for m in later if isinstance(m, ToolMessage)])
            if call["id"] and call["id"] not in sparing and (result or otherwise)
        ]
        end = place + 1 + len([*takewhile(lambda m: isinstance(m, ToolMessage), later)])
        whole[end:end] = results
    return whole


def with_results(messages: Sequence[Any], results: Iterable[ToolMessage]) -> list[Any]:
    """The messages, with those of the results that answer their last reply put right after it."""
    for place, reply, _ in [*replies_in(messages)][-1:]:
        ids = {call["id"] for call in reply.tool_calls}
        new = [m for m in results if m.tool_call_id in ids and m not in messages[place:]]
        return [*messages[: place + 1], *new, *messages[place + 1 :]]
    return [*messages]


def _unanswered(calls: list[tuple[Any, Any]], given: list[ToolMessage]) -> list[tuple[Any, Any]]:
    """Where calls share an id, a message answers one of its name, and first one that has run."""
    left = [*calls]
    for message in given:
        fitting = [each for each in left if each[0]["id"] == message.tool_call_id]
        if fitting:
            left.remove(max(fitting, key=lambda c: (c[0]["name"] == message.name, bool(c[1]))))
    return left


class TurnEffects:
    """What the ledger knows of the calls of action tools since the thread's latest input."""

    def __init__(self, handle: RunHandle, serde: SerializerProtocol) -> None:
        self._serde = serde
        self._made = [
            (t, effect) for t, effect in handle.outcomes() if effect and t.call is not None
        ]

    def result_for(self, name: str, call: Any) -> ToolMessage | None:
        for ticket, effect in self._made:
            if ticket.call == name:
                return self._message(effect, call)
        return None

    def closed(self, messages: Sequence[Any], otherwise: str) -> list[Any]:
        return closed(messages, self.result_for, otherwise=otherwise)

    def not_shown_in(self, conversations: Iterable[Sequence[Any]]) -> str:
        """A note on those that a subagent made, whose own messages are lost. Often empty."""
        shown = tuple(prefix for each in conversations for *_, prefix in replies_in(each))
        return _note([made for made in self._made if not str(made[0].call).startswith(shown)])

    def within(self, task_id: str) -> str:
        """A note on those that this task made, itself or through a subagent."""
        return _note([made for made in self._made if made[0].gate.is_within(task_id)])

    def _message(self, effect: Effect, call: Any) -> ToolMessage:
        if effect.is_in_doubt:
            return outputs.failure(call["name"], call["id"], f"The call has no result. {_UNKNOWN}")
        output = effect.reply and outputs.unpacked(self._serde, effect.reply)[0]
        outcome = outcome_of(effect, effect.ticket_id)
        own = outputs.message_for(call["id"], output)
        return own or outputs.plain_message(outcome, call["name"], call["id"])


def _note(made: list[tuple[Ticket, Effect]]) -> str:
    lines = [
        f"- {effect.action['name']} {clip(outputs.as_text(effect.action['args']), _LONGEST_LINE)}: "
        + (_UNKNOWN if effect.is_in_doubt else clip(outputs.as_text(effect.result), _LONGEST_LINE))
        for effect in {effect.id: effect for _, effect in made}.values()
        if effect.status != "refused"
    ]
    return (
        "\n".join(["These calls had been made before the work stopped:", *lines]) if lines else ""
    )
