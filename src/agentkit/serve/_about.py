"""The routes that tell of the caller, the graph and its figures."""

from typing import Any

from fastapi.responses import PlainTextResponse

from agentkit.serve._routing import new_router
from agentkit.serve._site import Anyone, AsReviewer

router = new_router()


@router.get("/whoami")
def whoami(visit: Anyone) -> dict[str, Any]:
    """What the pages need to know of the caller."""
    caller = visit.caller
    reviewer = caller.name if caller.is_reviewer else None
    return {"reviewer": reviewer, "roles": caller.roles, "tenant": caller.tenant}


@router.get("/graph/diagram", response_class=PlainTextResponse)
def diagram(visit: Anyone) -> str:
    """The compiled graph, in Mermaid."""
    return visit.runner.graph.get_graph().draw_mermaid()


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(visit: AsReviewer) -> PlainTextResponse:
    """The figures of the caller's tenant, for every graph in the database, for Prometheus."""
    figures = visit.site.monitor.metrics(tenant=visit.scope.tenant)
    return PlainTextResponse(figures, media_type="text/plain; version=0.0.4")
