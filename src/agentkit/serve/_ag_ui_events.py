"""A run's events and its outcome, in AG-UI's terms."""

import json
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any
from uuid import uuid4

from ag_ui import core as ag
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from agentkit._common.json_data import storable
from agentkit.errors import InvalidAnswerError
from agentkit.runner import GAVE_UP, Pending, Run
from agentkit.serve._caller import Caller
from agentkit.serve._shown import messages_of, request_of, state_of, takeover_of
from agentkit.store import Row

_ERRORS = {
    "failed": "The run failed. The server's log says why.",
    "stalled": "The run was stopped before its end, and can be recovered.",
}


class Translator:
    """AG-UI wants each message and call opened and closed. One ends with its node's step.

    Args:
        had: The ids of the messages that the client already holds.
    """

    def __init__(self, had: Iterable[str]) -> None:
        self._had = {*had}
        self._streamed: set[str] = set()
        self._texts: dict[str, str] = {}
        self._calls: dict[str, str] = {}

    def of(self, event: Row) -> Iterator[ag.BaseEvent]:
        if message_id := event.get("message_id"):
            self._streamed.add(message_id)
        match event:
            case {"type": "token", "node": node, "message_id": message_id, "text": text}:
                if message_id not in self._texts:
                    self._texts[message_id] = node
                    yield ag.TextMessageStartEvent(message_id=message_id, role="assistant")
                yield ag.TextMessageContentEvent(message_id=message_id, delta=text)
            case {"type": "tool_call", "tool_call_id": str(call_id), "name": str(name)}:
                if call_id not in self._calls:
                    self._calls[call_id] = event["node"]
                    yield ag.ToolCallStartEvent(
                        tool_call_id=call_id,
                        tool_call_name=name,
                        parent_message_id=event["message_id"],
                    )
                if event["args"]:
                    yield ag.ToolCallArgsEvent(tool_call_id=call_id, delta=event["args"])
            case {"type": "tool_result", "tool_call_id": call_id, "content": content}:
                if self._calls.pop(call_id, None) is not None:
                    yield ag.ToolCallEndEvent(tool_call_id=call_id)
                yield ag.ToolCallResultEvent(
                    message_id=event["message_id"] or str(uuid4()),
                    tool_call_id=call_id,
                    content=content,
                )
            case {"type": "custom", "data": data}:
                yield ag.CustomEvent(name="custom", value=data)
            case {"type": "refused", "detail": detail}:
                raise InvalidAnswerError(detail)
            case {"type": "step" | "end"}:
                yield from self._close(event.get("node"))

    def _close(self, step: str | None) -> Iterator[ag.BaseEvent]:
        def ended(opened: dict[str, str]) -> list[str]:
            found = [key for key, node in opened.items() if step in (None, node.partition("/")[0])]
            for key in found:
                del opened[key]
            return found

        yield from (ag.TextMessageEndEvent(message_id=each) for each in ended(self._texts))
        yield from (ag.ToolCallEndEvent(tool_call_id=each) for each in ended(self._calls))

    def closing(self, run: Run, caller: Caller, **ids: Any) -> Iterator[ag.BaseEvent]:
        held = messages_of(run, caller)
        is_paused = bool(run.pending or run.waits)
        yield from self._snapshots(held if isinstance(held, list) else [], is_paused)
        if caller.is_reviewer:
            state = {key: value for key, value in state_of(run).items() if key != "messages"}
            yield ag.StateSnapshotEvent(snapshot=storable(state))
        if takeover := takeover_of(run, caller):
            yield ag.CustomEvent(name="agentkit.takeover", value=storable(takeover))
        if run.status in _ERRORS:
            error = run.error or ""
            is_shown = caller.is_reviewer and error.startswith(GAVE_UP)  # No log has that one.
            yield ag.RunErrorEvent(
                message=error if is_shown else _ERRORS[run.status], code=run.status
            )
            return
        # Not an interrupt, which a client would have to answer before it could send anything else.
        if waits := storable(run.waits):
            yield ag.CustomEvent(name="agentkit.sleeping", value=waits)
        result = {"status": run.status, "waits": waits} if waits else None
        outcome: Any = ag.RunFinishedSuccessOutcome()
        if run.status == "cancelled":
            outcome = ag.RunFinishedCancelledOutcome()
        elif run.pending and caller.is_reviewer:
            interrupts = [_interrupt(each, held) for each in run.pending]
            outcome = ag.RunFinishedInterruptOutcome(interrupts=interrupts)
        elif run.pending:
            waiting = storable([request_of(each, caller) for each in run.pending])
            yield ag.CustomEvent(name="agentkit.waiting", value=waiting)
        yield ag.RunFinishedEvent(**ids, outcome=outcome, result=result)

    def _snapshots(self, held: list[Any], is_paused: bool) -> Iterator[ag.BaseEvent]:
        """What the thread holds replaces what was streamed, such as a subagent's words."""
        messages = [*filter(None, map(_message, held))]
        # A paused subgraph has not handed its messages up yet, and they say what is asked.
        if not messages or (is_paused and self._streamed - {each.id for each in messages}):
            return
        # A client puts the messages that it lacks last, so first take away those after a gap.
        shown = self._had | self._streamed
        before_gap = [*takewhile(lambda message: message.id in shown, messages)]
        if any(message.id in shown for message in messages[len(before_gap) :]):
            yield ag.MessagesSnapshotEvent(messages=before_gap)
        yield ag.MessagesSnapshotEvent(messages=messages)


def _message(message: Any) -> Any:
    if not (isinstance(message, HumanMessage | AIMessage | ToolMessage) and message.id):
        return None
    said: dict[str, Any] = {"id": message.id, "content": storable(str(message.text))}
    if isinstance(message, HumanMessage):
        return ag.UserMessage(**said)
    if isinstance(message, ToolMessage):
        return ag.ToolMessage(**said, tool_call_id=message.tool_call_id)
    calls = [
        ag.ToolCall(
            id=call["id"] or "",
            function=ag.FunctionCall(
                name=call["name"], arguments=json.dumps(storable(call["args"]))
            ),
        )
        for call in message.tool_calls
    ]
    return ag.AssistantMessage(**said, tool_calls=calls or None)


def _interrupt(pending: Pending, messages: Any) -> ag.Interrupt:
    value = pending.value if isinstance(pending.value, dict) else {"question": pending.value}
    texts = (value.get(key) for key in ("description", "reason", "question"))
    call_id = _call_behind(pending.name, value.get("args"), messages)
    otherwise = "confirmation" if "approve" in pending.choices else "input_required"
    return ag.Interrupt(
        id=pending.id,
        reason="tool_call" if call_id else otherwise,
        message=storable(next((text for text in texts if isinstance(text, str)), None)),
        tool_call_id=call_id,
        response_schema=pending.schema,
        expires_at=pending.expires_at.isoformat() if pending.expires_at else None,
        metadata={"request": storable(pending)},
    )


def _call_behind(name: str | None, args: Any, messages: Any) -> str | None:
    """The one call of the last reply that has this name, and that these arguments grew from."""
    replies = (
        [m for m in messages if isinstance(m, AIMessage)] if isinstance(messages, list) else []
    )
    calls = [call for reply in replies[-1:] for call in reply.tool_calls if call["name"] == name]
    if calls[1:] and isinstance(args, dict):
        calls = [call for call in calls if args | call["args"] == args]
    return calls[0]["id"] if len(calls) == 1 else None
