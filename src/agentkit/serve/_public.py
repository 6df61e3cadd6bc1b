"""The routes that need no caller: the pages, which hold no data, and the health check."""

import asyncio
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from agentkit.errors import StoreError
from agentkit.runner import Runner
from agentkit.serve._responses import Json
from agentkit.serve._routing import new_router

_PAGES = Path(__file__).with_name("pages")
_HEALTH_SECONDS = 3


def page(name: str) -> FileResponse:
    return FileResponse(_PAGES / f"{name}.html")


def public_routes(runner: Runner) -> APIRouter:
    router, files = new_router(), StaticFiles(directory=_PAGES)

    @router.get("/health")
    async def health() -> Json:
        """Whether the server and its database answer."""
        try:
            await asyncio.wait_for(runner.ainbox(limit=1), _HEALTH_SECONDS)
        except (StoreError, TimeoutError):
            return Json({"status": "unavailable", "database": "unavailable"}, 503)
        return Json({"status": "ok", "database": "ok"})

    @router.api_route("/review", methods=["GET", "HEAD"], include_in_schema=False)
    async def review() -> Response:
        return page("review")

    @router.api_route("/static/{name:path}", methods=["GET", "HEAD"], include_in_schema=False)
    async def static(request: Request, name: str) -> Response:
        return await files.get_response(name, request.scope)

    return router
