"""Count the moments at which a worker can be killed, and kill it at one of them."""

import signal
import threading
from functools import wraps

DATABASE, AIRLINE = "database", "airline"


class KillSwitch:
    """A moment comes just after each committed write, to the database or to the airline."""

    def __init__(self):
        # Held through a write and its moment, so that no other write lands in between.
        self._lock = threading.RLock()
        self.arm(None)

    def arm(self, kill):
        """`kill` is a kind of write and its number, from 1. With `None` it only counts."""
        self._kill, self.counts = kill, {DATABASE: 0, AIRLINE: 0}

    def after(self, kind):
        with self._lock:
            self.counts[kind] += 1
            if (kind, self.counts[kind]) == self._kill:
                signal.raise_signal(signal.SIGKILL)

    def watching(self, write):
        @wraps(write)
        def watched(*args, **options):
            # Heartbeats go by the clock, so no seed could repeat a count that had them.
            if threading.current_thread().name == "agentkit-heartbeat":
                return write(*args, **options)
            with self._lock:
                result = write(*args, **options)
                self.after(DATABASE)
                return result

        return watched


def choose_kill(chance, counts, kinds):
    """Each moment of these kinds is as likely as any other."""
    return chance.choice([(kind, n) for kind in kinds for n in range(1, counts[kind] + 1)])
