"""Keep objects usable across `os.fork`, which copies locks and connections but only one thread."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import MethodType
from typing import Any
from weakref import ref

# One an object. A WeakMethod that its own callback discards prints an error as Python exits.
_Methods = dict[ref[Any], Callable[[Any], None]]

_LONGEST_PAUSE_SECONDS = 1.0

_before: _Methods = {}
_in_child: _Methods = {}


def before_fork(method: Callable[[], None]) -> None:
    """Call the method before each fork, while no thread is in a `postponed` block."""
    _add(_before, method)


def in_child(method: Callable[[], None]) -> None:
    """Call the method in each forked child, for as long as its object lives."""
    _add(_in_child, method)


@contextmanager
def postponed() -> Iterator[None]:
    """Make another thread's fork wait until the block has ended."""
    gate, block = _gate(), object()
    try:
        with gate.changed:
            gate.changed.wait_for(lambda: gate.is_open)
            gate.inside[block] = threading.get_ident()
        yield
    finally:
        with gate.changed:
            gate.inside.pop(block, None)
            if gate.forks_waiting:
                gate.changed.notify_all()


class _Gate:
    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self.changed = threading.Condition()
        self.is_open = True
        self.forks_waiting = 0
        self.inside: dict[object, int] = {}

    def prepare(self) -> None:
        self.changed.acquire()
        self.forks_waiting += 1
        # A thread that forks inside a block, as to run a program, cannot wait for itself.
        if threading.get_ident() not in self.inside.values():
            while not self._empty():
                self._outwait(set(self.inside))
            _call(_before)

    def _empty(self) -> bool:
        self.is_open = False
        return self.changed.wait_for(lambda: not self.inside, _LONGEST_PAUSE_SECONDS)

    def _outwait(self, slow: set[object]) -> None:
        """Let others pass meanwhile, or a long block would hold up a heartbeat."""
        self.is_open = True
        self.changed.notify_all()
        self.changed.wait_for(lambda: slow.isdisjoint(self.inside))

    def resume_parent(self) -> None:
        self.forks_waiting -= 1
        self.is_open = True
        self.changed.notify_all()
        self.changed.release()

    def start_child(self) -> None:
        self._reset()
        _call(_in_child)


_the_gate = _Gate()


@cache
def _gate() -> _Gate:
    """Hooked on first use. Two threads that race here hook it twice, which is harmless."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=_the_gate.prepare,
            after_in_parent=_the_gate.resume_parent,
            after_in_child=_the_gate.start_child,
        )
    return _the_gate


def _add(methods: _Methods, method: Callable[[], None]) -> None:
    assert isinstance(method, MethodType)
    _gate()
    methods[ref(method.__self__, lambda dead: methods.pop(dead, None))] = method.__func__


def _call(methods: _Methods) -> None:
    for reference, function in methods.copy().items():
        if (owner := reference()) is not None:
            function(owner)
