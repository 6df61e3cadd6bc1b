"""Take a thread's lease, do some work under it, and give it back."""

import random
import time
from asyncio import CancelledError
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from agentkit.errors import StoreError, ThreadBusyError
from agentkit.runner import _reads
from agentkit.runner._abandoning import apply_cancel
from agentkit.runner._announcing import announce
from agentkit.runner._control import CallControl
from agentkit.runner._held_thread import HeldThread
from agentkit.runner._settings import Settings
from agentkit.runner._steps import Sleep, Steps
from agentkit.runner._views import Run
from agentkit.store import RunHandle

Work = Callable[[HeldThread], Steps[None]]
Adopt = Callable[[HeldThread], None]

_FIRST_POLL_SECONDS = 0.005
_LONGEST_POLL_SECONDS = 0.2


@dataclass
class Holder:
    settings: Settings
    wait: float
    control: CallControl

    def hold(
        self,
        thread_id: str,
        work: Work | None = None,
        check: Callable[[], Any] = lambda: None,
        adopt: Adopt = HeldThread.adopt_outside_changes,
    ) -> Steps[Run]:
        """A cancel is applied before the work, and one that comes meanwhile after it.

        Args:
            check: May raise, to end a wait for the lease that has become pointless.
        """
        handle = yield from self._wait_for_lease(thread_id, check)
        try:
            run = yield from self._while_held(handle, work, adopt)
        except Exception:
            yield from self._cancel_if_asked(handle)
            raise
        return (yield from self._cancel_if_asked(handle)) or run

    def _wait_for_lease(self, thread_id: str, check: Callable[[], Any]) -> Steps[RunHandle]:
        deadline, delay = time.monotonic() + self.wait, _FIRST_POLL_SECONDS
        while not self.control.drain_requested:
            if handle := self._take_lease(thread_id):
                return handle
            check()
            if time.monotonic() >= deadline:
                break
            yield Sleep(random.uniform(delay / 2, delay))
            delay = min(delay * 2, _LONGEST_POLL_SECONDS)
        raise ThreadBusyError(
            f"Thread {thread_id!r} is being run by another worker, and nothing of this call was "
            f"saved. Try again, or wait longer than {self.wait:g} s."
        )

    def _take_lease(self, thread_id: str) -> RunHandle | None:
        settings, ledger = self.settings, self.settings.ledger
        if thread := _reads.thread(settings, thread_id):
            if thread.leased:
                return None
            ledger.evict(thread)
        return ledger.hold(
            thread_id, settings.name, settings.scope, settings.lease_seconds, settings.renamed
        )

    def _while_held(self, handle: RunHandle, work: Work | None, adopt: Adopt) -> Steps[Run]:
        """It ends by releasing the lease, and announcing the new requests."""
        # The worker that opened a request announces it, unless that worker died.
        at_rest = handle.thread.status != "running"
        known = {(r.id, *r.notices) for r in handle.standing.requests if at_rest}
        failure: BaseException | None = None
        try:
            thread = HeldThread(self.settings, handle)
            adopt(thread)
            if handle.is_cancelled:
                apply_cancel(thread)
            self.control.held = handle
            if self.settings.on_begin:
                handle.events.record(self.settings.on_begin)
            if work:
                yield from work(thread)
            return thread.view()
        except BaseException as error:
            failure = error
            raise
        finally:
            self.control.held = None
            # When the event loop itself shuts down, a sync node may still be running.
            handle.leave(release=not isinstance(failure, CancelledError))
            # Only now, so that the hook may answer.
            if not handle.is_cancelled and (failure is None or isinstance(failure, Exception)):
                new = [r for r in handle.standing.open if (r.id, *r.notices) not in known]
                new += filter(None, [handle.takeovers.begun])
                yield from announce(self.settings, [r for r in new if not r.is_wait])

    def _cancel_if_asked(self, handle: RunHandle) -> Steps[Run | None]:
        """A run gives up its lease as it ends, so another caller may get to apply the cancel."""
        with suppress(StoreError):
            if handle.is_cancelled and (again := self._take_lease(handle.thread.id)):
                return (yield from self._while_held(again, None, HeldThread.adopt_outside_changes))
        return None
