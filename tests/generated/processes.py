"""A simulated process, which a kill cuts off from the database and from every service."""

import threading
from contextlib import contextmanager
from unittest.mock import patch

MOST_COMMITS = 2000  # several times what the longest case needs


class KilledError(Exception):
    """Unwinds a dead process. Whatever catches it can reach nothing outside."""


def dying_quietly():
    """A kill also ends the process's other threads, which is no error of theirs."""
    report = threading.excepthook
    return patch.object(
        threading, "excepthook", lambda info: info.exc_type is KilledError or report(info)
    )


class Process:
    def __init__(self, database):
        self.is_dead = False
        self._commits = 0
        self._one_at_a_time = threading.RLock()
        self._is_committing = False
        self._trap_at, self._visits_left, self._spring = None, 0, None

        read, beat = database.read, database.beat
        database.write = self._counted(database.write)
        database.save = self._counted(database.save)
        database.read = lambda work: self._check_alive() or read(work)
        database.beat = lambda work: () if self.is_dead else beat(work)

    @property
    def has_run_away(self):
        return self._commits > MOST_COMMITS

    def kill(self):
        self.is_dead = True

    @contextmanager
    def trap(self, point, nth, spring):
        """Calls `spring` when the process comes to the point for the nth time."""
        self._trap_at, self._visits_left, self._spring = point, nth, spring
        try:
            yield
        finally:
            self._trap_at = None

    @contextmanager
    def reaching_out(self):
        """Only the living get in, and no other thread can die while one is inside."""
        with self._one_at_a_time:
            self._check_alive()
            yield

    def come_to(self, point):
        if point == self._trap_at:
            self._visits_left -= 1
            if self._visits_left == 0:
                self._spring()
        self._check_alive()

    def _check_alive(self):
        if self.is_dead:
            raise KilledError

    def _counted(self, commit):
        def counted(work, **options):
            def work_and_linger(session):
                result = work(session)
                self.come_to("in commit")
                return result

            with self.reaching_out():
                if self._is_committing:  # SQLite's `save` calls `write`
                    return commit(work, **options)
                self._commits += 1
                if self.has_run_away:
                    self.kill()
                self.come_to("before commit")
                self._is_committing = True
                try:
                    result = commit(work_and_linger, **options)
                finally:
                    self._is_committing = False
                self.come_to("after commit")
                return result

        return counted
