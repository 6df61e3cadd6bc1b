"""A stream for `for` loops, whose run does not depend on its reader to end.

The run goes on in the reader's thread, one event at a time. A reader that disconnects may never
come back, and may be collected in any thread at any moment, even inside the store. So a thread of
the stream's own stands by, and finishes the run when the reader is gone or has fallen behind.
"""

import gc
import sys
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import Any

from langgraph.runtime import RunControl

Event = dict[str, Any]

_PATIENCE_SECONDS = 5.0
_DROP_SECONDS = 1.0

_collecting_in: int | None = None


def _note_collection(phase: str, info: dict[str, int]) -> None:
    global _collecting_in
    _collecting_in = threading.get_ident() if phase == "start" else None


def _may_block() -> bool:
    return _collecting_in != threading.get_ident() and not sys.is_finalizing()


class _Run:
    """The stream's work. Its standby thread keeps it alive, so the collector never closes it."""

    def __init__(self, events: Iterator[Event], control: RunControl, patience: float) -> None:
        self._events, self._control, self._patience = events, control, patience
        self._ready: deque[Event | BaseException] = deque()
        self._advancing = threading.Lock()
        self._wake: SimpleQueue[None] = SimpleQueue()  # Its put is safe in a finaliser.
        self._read_at = time.monotonic()
        self._has_ended = False
        self._standby = threading.Thread(
            target=copy_context().run, args=[self._stand_by], name="agentkit-stream", daemon=True
        )

    def next(self) -> Event:
        if self._standby.ident is None and not self._has_ended:
            self._standby.start()
        while not self._ready and not self._has_ended:
            # The standby may hold the lock through many events.
            if self._advancing.acquire(timeout=0.01):
                try:
                    if not self._ready:
                        self._advance()
                finally:
                    self._read_at = time.monotonic()
                    self._advancing.release()
        if not self._ready:
            raise StopIteration
        if isinstance(item := self._ready.popleft(), BaseException):
            raise item
        return item

    def close(self) -> None:
        """Let the running nodes end. An error leaves the thread failed, with nobody to tell."""
        self._finish()
        interruptions = [each for each in self._ready if not isinstance(each, dict | Exception)]
        self._ready.clear()
        if interruptions:
            raise interruptions[0]

    def abandon(self) -> None:
        """Leave the rest to the standby. It takes no lock, and touches no store."""
        self._wake.put(None)
        # A script that breaks out of its loop may be about to exit.
        if _may_block() and self._standby.ident not in (None, threading.get_ident()):
            self._standby.join(_DROP_SECONDS)

    def stop(self) -> bool:
        """Ask the run to drain, and say whether there is anything to wait for."""
        self._control.request_drain("the stream was closed")
        self._has_ended |= self._standby.ident is None
        return not self._has_ended

    def _stand_by(self) -> None:
        while not self._has_ended:
            with suppress(Empty):
                self._wake.get(timeout=self._patience / 4)
                break
            if not self._advancing.locked() and time.monotonic() - self._read_at > self._patience:
                break
        self._finish()

    def _finish(self) -> None:
        with self._advancing:
            while not self._has_ended:
                self._advance()

    def _advance(self) -> None:
        if self._has_ended:
            return None
        try:
            return self._ready.append(next(self._events))
        except StopIteration:
            pass
        except BaseException as error:
            self._ready.append(error)
        self._has_ended = True
        return self._wake.put(None)


class SyncStream(Generator[Event, None, None]):
    def __init__(self, events: Iterator[Event], control: RunControl, lease_seconds: float) -> None:
        if _note_collection not in gc.callbacks:
            gc.callbacks.append(_note_collection)
        self._run = _Run(events, control, min(lease_seconds, _PATIENCE_SECONDS))

    def send(self, value: None) -> Event:
        return self._run.next()

    def throw(self, kind: Any, value: Any = None, traceback: Any = None) -> Event:
        self.close()
        return super().throw(kind, value, traceback)

    def close(self) -> None:
        # The collector also gets here, by closing a user's generator that wraps this one.
        self._run.stop()
        if _may_block():
            self._run.close()
        else:
            self._run.abandon()

    def __del__(self) -> None:
        if self._run.stop():
            self._run.abandon()
