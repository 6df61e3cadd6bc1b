"""Let Ctrl-C and SIGTERM wait for the running nodes, where the program does not handle them."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langgraph.runtime import RunControl

_DEFAULT_HANDLERS: dict[int, Any] = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGTERM: signal.SIG_DFL,
}


class _Deferral:
    """Holds the first signal back until the main thread's runs have drained."""

    def __init__(self) -> None:
        self._controls: list[RunControl] = []
        self._held: int | None = None

    @contextmanager
    def draining(self, control: RunControl) -> Iterator[None]:
        if not _on_main_thread():
            yield
            return
        if self._held:
            control.request_drain()
        elif not self._controls:
            for number, default in _DEFAULT_HANDLERS.items():
                if signal.getsignal(number) == default:
                    signal.signal(number, self._hold)
        self._controls.append(control)
        try:
            yield
        finally:
            self._controls.remove(control)
            if not self._controls and _on_main_thread():
                self._let_through()

    def _hold(self, number: int, frame: Any) -> None:
        self._held = number
        for control in self._controls:
            control.request_drain(signal.Signals(number).name)
        if self._controls:
            self._restore()  # so that a second signal acts at once
        else:
            self._let_through()

    def _let_through(self) -> None:
        self._restore()
        held, self._held = self._held, None
        if held:
            signal.raise_signal(held)

    def _restore(self) -> None:
        for number, default in _DEFAULT_HANDLERS.items():
            if signal.getsignal(number) == self._hold:
                signal.signal(number, default)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


draining_on_signal = _Deferral().draining
