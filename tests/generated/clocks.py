"""Plays machines whose clocks disagree, one at a time, in one process, and skips time."""

import time
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

from langgraph.checkpoint.base import id as checkpoint_ids

from agentkit import Runner, resilience, store

# The cases can be played on 0.2.0 too, which has no such modules.
_ledger = getattr(store, "_ledger", SimpleNamespace())
_transient = getattr(resilience, "_transient", SimpleNamespace())
_DatabaseClock = getattr(_ledger, "DatabaseClock", type("Unused", (), {}))


class Clocks:
    def __init__(self, offsets):
        self._offsets = offsets
        self._last_ids = {}
        self._machine = 0
        self.skipped = 0  # seconds, on every clock and so in the world

    def switch_to(self, machine):
        # LangGraph keeps ids rising within a process, which would hide the skew.
        self._last_ids[self._machine] = checkpoint_ids._last_v6_timestamp
        checkpoint_ids._last_v6_timestamp = self._last_ids.get(machine)
        self._machine = machine

    def restart(self, machine):
        self.switch_to(machine)
        checkpoint_ids._last_v6_timestamp = None

    @contextmanager
    def installed(self):
        """Shifts the wall clock until the block ends. Timeouts use the monotonic one."""
        true_time, true_time_ns = time.time, time.time_ns
        database_time = _DatabaseClock.__call__

        def shifted_time():
            return true_time() + self._offsets[self._machine] + self.skipped

        def shifted_time_ns():
            return true_time_ns() + int((self._offsets[self._machine] + self.skipped) * 1e9)

        def shifted_database_time(clock):
            return database_time(clock) + self.skipped

        # These were bound at import, out of the reach of a patch to `time`.
        defaults = Runner.__init__.__kwdefaults__
        bound = {name: shifted_time for name, value in defaults.items() if value is true_time}
        with (
            patch.multiple(time, time=shifted_time, time_ns=shifted_time_ns),
            patch.dict(defaults, bound),
            patch.object(_ledger, "_SYSTEM_CLOCK", shifted_time, create=True),
            patch.object(_DatabaseClock, "__call__", shifted_database_time),
            patch.object(_transient, "_FIRST_WAIT", 0, create=True),  # an undo's back-off
            patch.object(checkpoint_ids, "_last_v6_timestamp", None),
        ):
            yield
