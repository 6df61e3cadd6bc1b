"""Give up a thread's unfinished work, and leave its conversations fit to go on."""

from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.checkpoint.base import BaseCheckpointSaver

from agentkit._langgraph.abandoning import EndedStep, ended_steps
from agentkit.blocks import TurnEffects, closed, conversations_in, messages_in
from agentkit.runner._held_thread import HeldThread
from agentkit.store import to_save

_WITHOUT_RESULT = {
    "waiting": "The call was withdrawn while it waited for an answer, and was not carried out.",
    "failed": "The call has no result, because its run failed. It may not have been carried out.",
}
_STOPPED = "The call has no result, because its run was stopped. It may not have been carried out."


def apply_cancel(thread: HeldThread) -> None:
    give_up(thread, thread.handle.thread.cancel_by or None)
    thread.handle.clear_cancel()


def give_up(thread: HeldThread, by: str | None) -> None:
    if thread.handle.thread.has_ended:
        return
    if thread.handle.has_run:
        thread.inspect()
    if thread.found.head:
        steps = _ended_steps(thread)
        _close_calls(thread, steps, [])
        _abandon(thread, steps, by)


def close_conversations(thread: HeldThread, input: Any, by: str | None) -> None:
    """Before new input, which drops the unfinished work. Input may bring the results itself."""
    if not thread.found.head or thread.handle.thread.has_ended:
        return
    steps = _ended_steps(thread)
    if _close_calls(thread, steps, [*messages_in(input)]):
        _abandon(thread, steps, by)


def _ended_steps(thread: HeldThread) -> list[EndedStep]:
    settings = thread.settings
    begun = settings.ledger.subgraphs_since(thread.id, str(thread.found.head_id))
    return [*ended_steps(thread.graph, settings.checkpointer, thread.id, begun)]


def _close_calls(thread: HeldThread, steps: list[EndedStep], coming: list[ToolMessage]) -> bool:
    """It says whether any conversation had to change."""
    found = [(step, *pair) for step in steps for pair in conversations_in(step.values).items()]
    if not found:
        return False
    effects = TurnEffects(thread.handle, thread.settings.checkpointer.serde)
    otherwise = _WITHOUT_RESULT.get(thread.status, _STOPPED)
    note = effects.not_shown_in(messages for step, _, messages in found if step is found[0][0])
    has_changed = False
    for step, key, messages in found:
        # Input may also send the whole conversation again.
        had = {(each.tool_call_id, each.text) for each in messages_in(messages)}
        spared = {m.tool_call_id for m in coming if (m.tool_call_id, m.text) not in had}
        whole = closed(messages, effects.result_for, otherwise=otherwise, sparing=spared)
        whole += [AIMessage(note)] if note and not spared else []
        note = ""
        if len(whole) > len(messages) or key in step.written:
            step.set(key, [*map(_with_id, whole)])
            has_changed = True
    return has_changed


def _with_id(message: Any) -> Any:
    """No reducer sees these messages, so none gives them an id."""
    if isinstance(message, BaseMessage) and not message.id:
        return message.model_copy(update={"id": str(uuid4())})
    return message


def _abandon(thread: HeldThread, steps: list[EndedStep], by: str | None) -> None:
    def save(saver: BaseCheckpointSaver[str]) -> None:
        for step in steps:
            step.save(saver)

    thread.handle.abandon(to_save(thread.settings.checkpointer, save), steps[0].id, by)
    thread.inspect()
