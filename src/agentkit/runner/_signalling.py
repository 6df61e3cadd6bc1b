"""Give a thread an event from outside, and run on if it was waiting for that."""

from contextlib import suppress
from typing import Any

from agentkit._langgraph.namespaces import as_renamed
from agentkit.blocks import WaitSpec
from agentkit.errors import ThreadBusyError
from agentkit.runner import _reads, _upkeep
from agentkit.runner._commands import Commands
from agentkit.runner._held_thread import HeldThread
from agentkit.runner._settings import Settings
from agentkit.runner._steps import Steps
from agentkit.runner._validation import checked_payload, label, optional_label, refused_payload
from agentkit.runner._views import Run
from agentkit.store import Signal, Standing


def signal(
    commands: Commands, thread_id: str, event: str, payload: Any, key: str | None, by: str | None
) -> Steps[Run | None]:
    settings, ledger = commands.settings, commands.settings.ledger
    thread_id, event = label("thread_id", thread_id), label("event", event)
    before = _reads.standing(settings, thread_id)
    waits = _waits_for(settings, before, event)
    kept = ledger.keep_signal(
        Signal(
            thread_id=thread_id,
            graph=settings.name,
            tenant=before.thread.tenant if before else settings.scope.tenant,
            event=event,
            payload=checked_payload(event, payload, [wait.schema for wait in waits]),
            idempotency_key=optional_label("idempotency_key", key),
            sent_by=optional_label("by", by),
        )
    )

    def is_to_run(standing: Standing | None) -> bool:
        """A sender repeats a call that was cut short, so that finishes the run."""
        if not standing:
            return False
        own = [request for request in standing.requests if request.awaits == event]
        is_unfinished = standing.thread.status == "running" and not standing.thread.leased
        was_cut_short = is_unfinished and any(request.status == "answered" for request in own)
        return any(r.is_ending(ledger.now()) for r in own) or (was_cut_short and not kept.is_new)

    def check_still_to_run() -> None:
        if not is_to_run(_reads.standing(settings, thread_id)):
            raise ThreadBusyError

    def run_on(thread: HeldThread) -> Steps[None]:
        if is_to_run(thread.standing):
            yield from commands.continue_if_unfinished(thread)

    standing = _reads.standing(settings, thread_id)
    if not standing or standing.thread.status == "new":
        return None
    run = None
    if is_to_run(standing):
        try:
            # The event is kept, so a busy thread is no error: its worker or a sweep applies it.
            with suppress(ThreadBusyError):
                run = yield from commands.holder.hold(thread_id, run_on, check_still_to_run)
        except Exception as error:
            error.add_note(f"The event {event!r} was saved. This came from running on after it.")
            raise
    if reason := ledger.drop_if_refused(kept.id):
        raise refused_payload(event, reason)
    return run or (yield from _upkeep.get(commands, thread_id))


def _waits_for(settings: Settings, standing: Standing | None, event: str) -> list[WaitSpec]:
    """The graph's waits that are known to take this event: those under way, or else by name."""
    waits = settings.facts.waits
    nodes = (
        {each.node or "" for each in standing.open if each.awaits == event} if standing else set()
    )
    nodes |= {as_renamed(path, settings.renamed) for path in nodes}
    under_way = [wait for path, wait in waits if path in nodes]
    return under_way if nodes else [wait for _, wait in waits if wait.event == event]
