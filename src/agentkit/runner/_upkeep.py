"""Jobs that keep the ledger true to the checkpoints and to the clock."""

import logging
from contextlib import suppress
from functools import partial

from agentkit._common.secrets import describe
from agentkit.errors import ThreadBusyError
from agentkit.runner._desk import label
from agentkit.runner._job import Job
from agentkit.runner._steps import Steps
from agentkit.runner._views import Pending, Run
from agentkit.store import _requests, _threads

logger = logging.getLogger("agentkit")

_THREADS_A_SWEEP = 100


def get(job: Job, thread_id: str) -> Steps[Run]:
    """Read a thread. It writes only if something other than a Runner has moved the thread."""
    desk = job.desk
    desk.check_known(thread_id := label("thread_id", thread_id))
    while True:
        standing = desk.store.database.read(partial(desk.standing, thread_id=thread_id))
        snapshot = desk.snapshot(thread_id)
        if standing and (standing.thread.leased or not standing.has_drifted(snapshot)):
            return desk.view(standing, snapshot)
        with suppress(ThreadBusyError):
            return (yield from job.adopt(thread_id))


def sweep(job: Job) -> Steps[list[Run]]:
    desk, moved = job.desk, []
    unfinished = partial(_threads.continuable, graph=desk.name, limit=_THREADS_A_SWEEP)
    due = [*desk.overdue_threads(), *([] if job.defer else desk.store.database.read(unfinished))]
    for thread_id in dict.fromkeys(due):
        try:
            moved.append((yield from job.recover(thread_id)))
        except ThreadBusyError:
            continue
        except Exception as error:
            logger.error("Thread %r failed in a sweep: %s", thread_id, describe(error))
    if desk.on_request:
        missed = desk.store.database.read(partial(_requests.unannounced, graph=desk.name))
        yield from job.announce(missed)
    return moved


def rebuild_inbox(job: Job) -> Steps[list[Pending]]:
    desk, found = job.desk, []
    for thread_id in desk.store.database.read(partial(_threads.checkpointed, graph=desk.name)):
        if desk.could_adopt(thread_id) and desk.snapshot(thread_id).tasks:
            found += (yield from get(job, thread_id)).pending
    return found
