"""Calls that look over threads: one thread's standing, the sweep, the check before a deploy."""

import logging
from contextlib import suppress
from dataclasses import replace

from agentkit._common.secrets import describe
from agentkit._langgraph import namespaces
from agentkit.errors import (
    GraphChangedError,
    MissingOptionsError,
    StoreError,
    ThreadBusyError,
    UnknownThreadError,
)
from agentkit.runner import _reads
from agentkit.runner._announcing import SweepAnnouncer
from agentkit.runner._commands import Commands
from agentkit.runner._held_thread import HeldThread
from agentkit.runner._inspection import Inspection
from agentkit.runner._settings import Settings
from agentkit.runner._steps import Steps
from agentkit.runner._validation import label, optional_label
from agentkit.runner._views import Pending, Run, Stranded, run_of
from agentkit.store import Standing

logger = logging.getLogger("agentkit")

_THREADS_A_SWEEP = 100


def get(commands: Commands, thread_id: str) -> Steps[Run]:
    """Read a thread. It writes only to take in what was done without a Runner, and then changes no
    request that the ledger already has."""
    settings, has_adopted = commands.settings, False
    _reads.check_known(settings, thread_id := label("thread_id", thread_id))
    while True:
        if standing := _reads.standing(settings, thread_id):
            found = Inspection(settings, standing)
            values, now = found.fit.snapshot.values, settings.ledger.now()
            if standing.thread.leased or not found.has_moved:
                return run_of(standing, values, now)
            if standing != _reads.standing(settings, thread_id):
                continue  # It was a Runner that moved it.
            if found.obstacle:
                return run_of(standing, values, now)
            if has_adopted or (standing.open and not found.unseen_pauses):
                moved = found.standing_now(standing.requests)._replace(takeover=standing.takeover)
                return run_of(moved, values, now)
        with suppress(ThreadBusyError):
            yield from commands.holder.hold(thread_id, adopt=HeldThread.adopt_unseen_pauses)
            has_adopted = True


def cancel(commands: Commands, thread_id: str, by: str | None) -> Steps[Run]:
    """Whoever holds the thread applies the cancel. If nobody does, this call takes it."""
    settings, by = commands.settings, optional_label("by", by)
    _reads.check_known(settings, thread_id := label("thread_id", thread_id))
    settings.ledger.ask_to_cancel(thread_id, settings.name, settings.scope, by)

    def check_still_asked() -> None:
        if not (row := settings.ledger.thread(thread_id)) or row.cancel_by is None:
            raise ThreadBusyError

    with suppress(ThreadBusyError):
        return (yield from commands.holder.hold(thread_id, check=check_still_asked))
    return (yield from get(commands, thread_id))


def sweep(commands: Commands) -> Steps[list[Run]]:
    ledger, name = commands.settings.ledger, commands.settings.name
    announcer = SweepAnnouncer(commands.settings, commands.call_control)
    commands.settings = replace(commands.settings, on_request=())  # The announcer does all of it.
    due, cancelled = ledger.due(name), ledger.to_cancel(name)
    moved, attempts_left = [], _THREADS_A_SWEEP + len(due)
    for thread_id in dict.fromkeys(
        [*cancelled, *due, *([] if commands.defer else ledger.continuable(name))]
    ):
        try:
            run, has_moved = yield from _take_up(commands, thread_id)
            if has_moved or thread_id in cancelled:
                moved.append(run)
            if run.pending and has_moved:
                yield from announcer.begin()
        except UnknownThreadError:
            continue  # It is another tenant's.
        except (GraphChangedError, MissingOptionsError) as error:
            logger.warning("%s", error)
            continue  # It is left for another release, and must not crowd out this one's threads.
        except ThreadBusyError:
            pass
        except Exception as error:
            logger.error("Thread %r failed in a sweep: %s", thread_id, describe(error))
        if not (attempts_left := attempts_left - 1):
            break
    ledger.drop_what_is_old()
    yield from announcer.finish()
    return moved


def _take_up(commands: Commands, thread_id: str) -> Steps[tuple[Run, bool]]:
    """It also says whether the thread has moved, which another sweep may have seen to."""
    has_moved = False

    def take_up(thread: HeldThread) -> Steps[None]:
        nonlocal has_moved
        has_moved = thread.has_ending_requests
        yield from commands.take_up(thread)
        has_moved |= thread.handle.has_run

    _reads.check_known(commands.settings, thread_id)
    return (yield from commands.holder.hold(thread_id, take_up)), has_moved


def rebuild_inbox(commands: Commands) -> Steps[list[Pending]]:
    settings, found = commands.settings, []
    for thread_id in settings.ledger.checkpointed(settings.name):
        config = namespaces.address(thread_id)
        if (
            _reads.could_adopt(settings, thread_id)
            and settings.facts.release.graph.get_state(config).tasks
        ):
            found += (yield from get(commands, thread_id)).pending
    return found


def check(settings: Settings) -> list[Stranded]:
    standings = map(settings.ledger.standing, settings.ledger.unfinished(settings.name))
    reasons = {each.thread.id: _obstacle(settings, each) for each in standings if each}
    return [Stranded(thread_id, reason) for thread_id, reason in reasons.items() if reason]


def _obstacle(settings: Settings, standing: Standing) -> str | None:
    try:
        found = Inspection(settings, standing)
        found.fit.snapshot  # noqa: B018 (It raises if the state does not fit this graph's schema.)
        obstacle = found.obstacle
    except StoreError:
        raise
    except Exception as error:
        return f"This graph cannot read its state: {describe(error)}"
    # What a Runner did to it meanwhile would look like somebody else's doing.
    if (
        obstacle
        and not found.fit.lacks
        and standing != settings.ledger.standing(standing.thread.id)
    ):
        return None
    return obstacle
