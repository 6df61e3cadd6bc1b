"""What a worker does with a message. Each is harmless to repeat, since the ledger decides."""

import asyncio
import logging
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any

from langgraph.runtime import RunControl

from agentkit._common.secrets import describe
from agentkit.errors import NotPendingError, StoreError, ThreadBusyError
from agentkit.runner import Catalog, Run, Runner, RunOptions, hosted

logger = logging.getLogger("agentkit")

_LEASE_WAIT_SECONDS = 1.0
_RETRY_SECONDS = 15
_MOST_NODE_THREADS = 256


@dataclass(frozen=True)
class Served:
    """A graph that this worker runs. Without a fixed `runner`, each thread has its own."""

    catalog: Catalog
    open: Callable[[str], AbstractContextManager[Runner]]
    options: Callable[[str], RunOptions] | None = None
    runner: Runner | None = None

    def options_of(self, thread_id: str | None) -> RunOptions:
        return self.options(thread_id) if self.options and thread_id else RunOptions()


class Tasks:
    def __init__(self, app: Any) -> None:
        self.served: dict[str, Served] = {}
        self.control = RunControl()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._lock = threading.Lock()
        for work in (self.start, self.resume, self.signal, self.recover):
            # To give up would drop an input or an answer, and Celery would log all of it.
            name = f"agentkit.{work.__name__}"
            app.task(name=name, bind=True, shared=False, max_retries=None)(_reported(work))

    def start(self, task: Any, graph: str, input: Any, **options: Any) -> None:
        served, thread_id = self.served[graph], options.get("thread_id")
        options["idempotency_key"] = options.get("idempotency_key") or task.request.id
        # The thread's earlier work may have to run first, and needs its config and context.
        options |= {**served.options_of(thread_id), "defer": True, "control": self.control}
        with served.open(thread_id or "") as runner:
            run = self._wait_for(hosted(runner).astart(input, **options))
        self.recover(task, graph, run.thread_id)

    def resume(self, task: Any, graph: str, pending_id: str, answer: Any, **options: Any) -> None:
        served = self.served[graph]
        if not (thread := served.catalog.thread_of(pending_id)):
            raise NotPendingError(f"There is no request {pending_id!r}.")
        options |= {**served.options_of(thread.id), "defer": True, "control": self.control}
        try:
            with served.open(thread.id) as runner:
                hosted(runner).resume(pending_id, answer, **options)
        except NotPendingError as error:
            logger.info("%s", error)
        self.recover(task, graph, thread.id)

    def signal(
        self, task: Any, graph: str, thread_id: str, event: str, payload: Any = None, **options: Any
    ) -> None:
        served = self.served[graph]
        options["idempotency_key"] = options.get("idempotency_key") or task.request.id
        options |= {"defer": True, "control": self.control}
        with served.open(thread_id) as runner:
            has_begun = hosted(runner).signal(thread_id, event, payload, **options)
        if has_begun:
            self.recover(task, graph, thread_id)

    def recover(self, task: Any, graph: str, thread_id: str) -> None:
        served = self.served[graph]
        # If another worker has the thread, or the database is away, a later sweep comes back to it.
        with served.open(thread_id) as runner, suppress(ThreadBusyError):
            options = served.options_of(thread_id)
            options = options | RunOptions(wait=_LEASE_WAIT_SECONDS, control=self.control)
            run = self._wait_for(runner.arecover(thread_id, unattended=True, **options))
            logger.info("Thread %r of %s is %s.", thread_id, graph, run.status)

    def _wait_for(self, call: Coroutine[Any, Any, Run]) -> Run:
        """On one lasting loop, since a graph may have async nodes whose clients are tied to it."""
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self._loop.set_default_executor(ThreadPoolExecutor(_MOST_NODE_THREADS))
                threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return asyncio.run_coroutine_threadsafe(call, self._loop).result()


def _reported(work: Callable[..., None]) -> Callable[..., None]:
    """Celery would log an error's traceback, secrets and all."""

    def run(task: Any, *args: Any, **kwargs: Any) -> None:
        try:
            return work(task, *args, **kwargs)
        except Exception as error:
            logger.error("%s %s failed: %s", task.name, task.request.id, describe(error))
            # The ledger may not have heard of this input or answer yet, so no sweep would know.
            is_unsaved = isinstance(error, StoreError | ThreadBusyError)
        if is_unsaved and task.name != "agentkit.recover":
            raise task.retry(countdown=_RETRY_SECONDS)
        return None

    return run
