"""Lend each request in flight a connection of its own.

httpx's pool goes through all its connections for each idle one, under one lock, at every request.
With 200 of them, that alone takes seconds. So each client here only ever has one.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from http.cookiejar import CookieJar
from typing import Any

import httpx

from agentkit._common import forks

_MOST_IDLE = 20


class Connections:
    """With a `limit`, a request waits its turn, and its timeout starts when that has come."""

    def __init__(self, limit: int | None, **settings: Any) -> None:
        self._limit = limit
        # Loading the certificates is what makes a new client slow.
        shared: dict[str, Any] = {"verify": httpx.create_ssl_context(), "cookies": CookieJar()}
        self._open = partial(httpx.Client, **shared, **settings)
        self._is_closed = False
        self._start_afresh()
        # On a socket that it shares with its parent, a child could read the parent's reply.
        forks.in_child(self._start_afresh)

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._turn = threading.Semaphore(self._limit) if self._limit else nullcontext()
        self._idle: list[httpx.Client] = []

    @contextmanager
    def lend(self) -> Iterator[httpx.Client]:
        with self._turn:
            client = self._take_idle() or self._open()
            try:
                yield client
            finally:
                self._give_back(client)

    def close(self) -> None:
        """Those that are lent are closed as they come back."""
        with self._lock:
            self._is_closed = True
            while self._idle:
                self._idle.pop().close()

    def _take_idle(self) -> httpx.Client | None:
        with self._lock:
            if self._is_closed:
                raise RuntimeError("This HttpOrderApi has been closed. Make a new one.")
            return self._idle.pop() if self._idle else None

    def _give_back(self, client: httpx.Client) -> None:
        with self._lock:
            if not self._is_closed and len(self._idle) < _MOST_IDLE:
                self._idle.append(client)
                return
        client.close()
