"""The app factory."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi import Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from agentkit._common.secrets import describe
from agentkit.errors import ConfigurationError, StoreError
from agentkit.evals import Evaluation, load_scenarios, run_scenarios
from agentkit.monitor import Monitor
from agentkit.runner import Catalog, Runner
from agentkit.serve import _inbox
from agentkit.serve._access import Access, Reviewer
from agentkit.serve._chat import chat_routes
from agentkit.serve._guards import Guards, Limits
from agentkit.serve._responses import Json, SafeResponses, invalid_request
from agentkit.serve._site import FindRunner, Site
from agentkit.systems.support import SupportChat

if TYPE_CHECKING:
    from agentkit.worker import Workers

logger = logging.getLogger("agentkit")

_PAGES = Path(__file__).with_name("pages")
_HEALTH_SECONDS = 3


def create_app(
    runner: Runner,
    *,
    reviewers: Iterable[Reviewer] | None = None,
    customer_secret: str | None = None,
    limits: Limits | None = None,
    evaluate: Callable[[], Evaluation] | None = None,
    find_runner: FindRunner | None = None,
    sweep_seconds: float = 15,
    workers: "Workers | None" = None,
    monitor: Monitor | None = None,
) -> FastAPI:
    """An app with the approval inbox of any Runner, and the chat if it runs the support system.

    Args:
        runner: Whose threads to serve.
        reviewers: Who may answer. With none it is a demo: anyone may, but only from localhost.
        customer_secret: The key of customers' HS256 tokens, whose `sub` is the customer id.
        limits: On size and rate.
        evaluate: What `/eval/run` runs. By default the shipped scenarios, with the rules.
        find_runner: From a thread id to a context manager that gives its Runner. With it, the
            inbox also shows the database's other graphs.
        sweep_seconds: How often `Runner.sweep`, and every fourth time `Monitor.check`, is called.
        workers: They take the work after an answer in the inbox, and the sweep. The support chat
            always runs in the server.
        monitor: What `/metrics` shows. By default the last 24 hours of the Runner's database.
    """
    if not isinstance(runner, Runner):
        raise ConfigurationError("create_app takes a Runner. Pass Runner(graph).")
    limits, access = limits or Limits(), Access(reviewers, customer_secret)
    guards = Guards(limits, is_demo=access.is_demo)
    is_support = {"agentkit", "support"} <= {*(runner.graph.config or {}).get("tags", ())}
    chat = SupportChat(runner) if is_support else None

    checkpointer: Any = runner.graph.checkpointer
    watcher = monitor or Monitor(checkpointer)
    site = Site(runner, Catalog(checkpointer), find_runner, chat, access, guards, workers, watcher)

    @asynccontextmanager
    async def sweeping(app: FastAPI) -> AsyncIterator[None]:
        chores = []
        if not site.workers_for(runner):
            chores.append(_every(sweep_seconds, "sweep", runner.asweep))
        if monitor:
            check = partial(asyncio.to_thread, monitor.check)
            chores.append(_every(4 * sweep_seconds, "alert check", check))
        tasks = [*map(asyncio.create_task, chores)]
        yield
        for task in tasks:
            task.cancel()
            await asyncio.wait([task])

    # Swagger's page would load from a CDN.
    app = FastAPI(
        title="agentkit",
        docs_url=None,
        redoc_url=None,
        lifespan=sweeping,
        max_body_size=limits.body_bytes,
        exception_handlers={RequestValidationError: invalid_request},
    )
    app.state.site = site
    app.add_middleware(SafeResponses)
    admitted = [Depends(guards.admit)]
    app.include_router(_inbox.router, dependencies=admitted)
    if chat:
        evaluate = evaluate or (lambda: run_scenarios(load_scenarios()))
        app.include_router(chat_routes(chat, evaluate), dependencies=admitted)
    app.mount("/static", StaticFiles(directory=_PAGES))

    @app.get("/health")
    async def health() -> Json:
        """Whether the server and its database answer."""
        try:
            await asyncio.wait_for(runner.ainbox(limit=1), _HEALTH_SECONDS)
        except (StoreError, TimeoutError):
            return Json({"status": "unavailable", "database": "unavailable"}, 503)
        return Json({"status": "ok", "database": "ok"})

    for path, page in (("/", "chat" if chat else "inbox"), ("/review", "inbox")):
        app.add_route(path, _serving(_PAGES / f"{page}.html"), include_in_schema=False)
    return app


def _serving(page: Path) -> Callable[[Any], FileResponse]:
    return lambda request: FileResponse(page)


async def _every(seconds: float, name: str, chore: Callable[[], Awaitable[object]]) -> None:
    while True:
        try:
            await chore()
        except Exception as error:
            logger.error("The %s failed: %s", name, describe(error))
        await asyncio.sleep(seconds)
