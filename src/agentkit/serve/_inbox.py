"""The routes that work for any graph."""

from functools import partial
from typing import Annotated, Any

from anyio import from_thread
from fastapi import APIRouter, Query
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, ConfigDict

from agentkit.runner import Run
from agentkit.serve._chat import shown
from agentkit.serve._responses import Json
from agentkit.serve._site import Anyone, Staff, TheSite

router = APIRouter()

_CANCEL_SECONDS = 5


class Answer(BaseModel):
    model_config = ConfigDict(extra="forbid")

    answer: Any


@router.get("/whoami")
def whoami(site: TheSite, caller: Anyone) -> dict[str, Any]:
    """What the pages need to know of the server and the caller."""
    return {
        "demo": site.access.is_demo,
        "chat": site.chat is not None,
        "reviewer": caller.name if caller.is_staff else None,
        "roles": caller.roles,
    }


@router.get("/graph/diagram", response_class=PlainTextResponse)
def diagram(site: TheSite) -> str:
    """The compiled graph, in Mermaid."""
    return site.runner.graph.get_graph().draw_mermaid()


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(site: TheSite, _: Staff) -> PlainTextResponse:
    """The figures of every graph in the database, for Prometheus."""
    return PlainTextResponse(site.monitor.metrics(), media_type="text/plain; version=0.0.4")


@router.get("/inbox")
def inbox(
    site: TheSite,
    _: Staff,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
    after: str | None = None,
    thread_id: str | None = None,
    name: str | None = None,
) -> Json:
    """The requests that wait for an answer, oldest first."""
    everything = site.find_runner is not None
    return Json(
        site.runner.inbox(
            limit=limit, after=after, thread_id=thread_id, name=name, all_graphs=everything
        )
    )


@router.post("/inbox/{request_id}")
def answer(site: TheSite, caller: Staff, request_id: str, body: Answer) -> Json:
    """Answer a request, and run on."""
    options: dict[str, Any] = {"by": caller.name, "roles": caller.roles, "control": site.control}
    with site.runner_for(request_id) as runner:
        if workers := site.workers_for(runner):
            run = workers.resume(runner, request_id, body.answer, **options)
        else:
            # On the server's loop, since a graph may have async nodes.
            run = from_thread.run(partial(runner.aresume, request_id, body.answer, **options))
            if run.status == "stalled" and site.control.drain_requested:
                run = runner.recover(run.thread_id, defer=True)  # for the next server's sweep
    return _standing(run)


@router.post("/threads/{thread_id:path}/cancel")
def cancel(site: TheSite, caller: Staff, thread_id: str) -> Json:
    """Stop a thread for good. One that is still `running` stops when its running nodes end."""
    with site.runner_for(thread_id) as runner:
        run = runner.cancel(thread_id, by=caller.name, wait=_CANCEL_SECONDS)
    return _standing(run)


def _standing(run: Run) -> Json:
    return Json({"thread_id": run.thread_id, "status": run.status, "pending": run.pending})


@router.get("/threads/{thread_id:path}/history")
def history(site: TheSite, caller: Anyone, thread_id: str) -> Json:
    """The thread's `messages`, and how it stands."""
    site.check_may_read(caller, thread_id)
    with site.runner_for(thread_id) as runner:
        if site.chat and runner is site.runner:
            return Json(
                shown(site.chat.get(thread_id)) | {"messages": site.chat.history(thread_id)}
            )
        run = runner.get(thread_id)
    messages = run.values.get("messages", []) if isinstance(run.values, dict) else []
    return Json({"thread_id": thread_id, "status": run.status, "messages": messages})


@router.get("/threads/{thread_id:path}/trace")
def trace(site: TheSite, caller: Anyone, thread_id: str) -> Json:
    """Each node's timing, and each wait for a person."""
    site.check_may_read(caller, thread_id)
    with site.runner_for(thread_id) as runner:
        return Json((site.chat if site.chat and runner is site.runner else runner).trace(thread_id))


@router.get("/threads/{thread_id:path}/audit")
def audit(site: TheSite, _: Staff, thread_id: str) -> Json:
    """Who decided what, and what then ran."""
    with site.runner_for(thread_id) as runner:
        return Json(runner.audit(thread_id))
