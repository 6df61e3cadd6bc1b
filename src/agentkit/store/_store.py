"""A database with the threads that serve it."""

import asyncio
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from agentkit.store._database import Database, T
from agentkit.store._heartbeat import Heartbeat


class Store:
    """A database with the threads that serve it, shared by a checkpointer and its copies."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.heartbeat = Heartbeat(database)
        # Not the loop's default executor, which busy nodes fill.
        self._executor = ThreadPoolExecutor(database.connections + 2, "agentkit-store")
        self.close = weakref.finalize(self, database.close)

    async def offload(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        call = partial(fn, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._executor, call)
