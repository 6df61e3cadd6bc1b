"""Read a thread's events from the ledger as they come, whichever process writes them."""

import asyncio
from collections.abc import AsyncIterator, Callable

from agentkit._common.drivers import detached
from agentkit.store import Ledger, Progress, Row

_POLL_SECONDS = 0.05

Poll = asyncio.Task[dict[str, Progress]]


class Follower:
    """A reader holds one page at a time, so a slow one costs no more memory than a quick one."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._next_poll: dict[asyncio.AbstractEventLoop, tuple[set[str], Poll]] = {}

    async def events(
        self, thread_id: str, after: int, check: Callable[[], None]
    ) -> AsyncIterator[tuple[int, Row]]:
        """Up to the end of a run, or until nobody is running the thread, or `check` raises."""
        ledger, is_live = self._ledger, True
        while is_live:
            check()
            last, is_live = await self._progress(thread_id)
            while after < last:
                page = await ledger.offload(ledger.events, thread_id, after)
                if (lost_up_to := page[0][0] - 1 if page else last) > after:
                    page.insert(0, (lost_up_to, {"type": "gap"}))
                for number, event in page:
                    yield number, event
                    if event["type"] == "end":
                        return
                after = page[-1][0]

    async def _progress(self, thread_id: str) -> Progress:
        """All readers share one query."""
        loop = asyncio.get_running_loop()
        if loop not in self._next_poll:
            self._next_poll[loop] = (set(), detached(self._poll(loop)))
        thread_ids, poll = self._next_poll[loop]
        thread_ids.add(thread_id)
        return (await asyncio.shield(poll)).get(thread_id, Progress(0, is_live=False))

    async def _poll(self, loop: asyncio.AbstractEventLoop) -> dict[str, Progress]:
        try:
            await asyncio.sleep(_POLL_SECONDS)
        finally:
            thread_ids, _ = self._next_poll.pop(loop)
        return await self._ledger.offload(self._ledger.progress, [*thread_ids])
