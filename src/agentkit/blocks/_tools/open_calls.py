"""Give each tool call a result. A strict provider refuses a conversation in which one has none."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from agentkit._common.text import clip
from agentkit.blocks._effect import outcome_of
from agentkit.blocks._tools import outputs
from agentkit.blocks._tools.action import plain_message
from agentkit.blocks._tools.calls import replies_in
from agentkit.store import Effect, RunHandle, Ticket

_UNKNOWN = "It was begun, and nobody knows whether it took effect. Have that checked first."
_LONGEST_LINE = 600

ResultFor = Callable[[str, Any], ToolMessage | None]
"""From a call's name in its conversation, and the call, to its result if there is one."""


def closed(messages: Sequence[Any], result_for: ResultFor) -> list[Any]:
    """The messages with a result for each call that lacks one, after the results of its reply."""
    whole = [*messages]
    for place, reply, prefix in [*replies_in(messages)][::-1]:
        after = (messages[at] for at in range(place + 1, len(messages)))
        until_next_reply = [*takewhile(lambda message: not isinstance(message, AIMessage), after)]
        answered = [m.tool_call_id for m in until_next_reply if isinstance(m, ToolMessage)]
        results = []
        for number, call in enumerate([*reply.tool_calls, *reply.invalid_tool_calls]):
            if call["id"] in answered:
                answered.remove(call["id"])
            elif call["id"] and (result := result_for(f"{prefix}{number}", call)):
                results.append(result)
        given = takewhile(lambda message: isinstance(message, ToolMessage), until_next_reply)
        end = place + 1 + len([*given])
        whole[end:end] = results
    return whole


def saying(text: str) -> ResultFor:
    return lambda _, call: outputs.failure(call["name"] or "unknown", call["id"], text)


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
        return closed(closed(messages, self.result_for), saying(otherwise))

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
        output = effect.reply and outputs.unpacked(self._serde, effect.reply)
        outcome = outcome_of(effect, effect.ticket_id)
        own = outputs.message_for(call["id"], output)
        return own or plain_message(outcome, call["name"], call["id"])


def _note(made: list[tuple[Ticket, Effect]]) -> str:
    lines = [
        f"- {effect.action['name']} {clip(outputs.as_text(effect.action['args']), _LONGEST_LINE)}: "
        + (_UNKNOWN if effect.is_in_doubt else clip(outputs.as_text(effect.result), _LONGEST_LINE))
        for _, effect in made
        if effect.status != "refused"
    ]
    return (
        "\n".join(["These calls had been made before the work stopped:", *lines]) if lines else ""
    )
