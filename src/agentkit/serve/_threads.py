"""The routes of one thread."""

from typing import Annotated

from fastapi import Header, Query, Response

from agentkit.serve import _jobs
from agentkit.serve._jobs import Place
from agentkit.serve._responses import Json
from agentkit.serve._routing import new_router
from agentkit.serve._shown import messages_of, standing_of
from agentkit.serve._site import Anyone, AsReviewer
from agentkit.serve._streams import event_stream

router = new_router()


@router.post("/threads/{thread_id:path}/cancel")
async def cancel(visit: Anyone, thread_id: str) -> Json:
    """Stop a thread for good. One that is still `running` stops when its running nodes end."""
    return Json(standing_of(await _jobs.cancel(visit, thread_id), visit.caller))


@router.post("/threads/{thread_id:path}/recover")
async def recover(visit: AsReviewer, thread_id: str) -> Json:
    """Continue a failed or stalled thread from its last step."""
    return Json(standing_of(await _jobs.recover(visit, thread_id).result(), visit.caller))


@router.get("/threads/{thread_id:path}/events")
async def events(
    visit: Anyone,
    thread_id: str,
    last_event_id: Annotated[int | None, Header(ge=0)] = None,
    after: Annotated[int | None, Query(ge=0)] = None,
) -> Response:
    """Follow the latest run as server-sent events, or go on after the last one that was seen."""
    run, ledger = await _jobs.standing(visit, thread_id), visit.site.ledger
    thread = await ledger.offload(ledger.thread, thread_id)
    before_run, last = (thread.events_before_run, thread.events) if thread else (0, 0)
    if (seen := after if last_event_id is None else last_event_id) is None:
        return event_stream(visit, Place(thread_id, before_run))
    if seen >= last and run.status != "running":
        return Response(status_code=204)  # This tells an EventSource not to connect again.
    return event_stream(visit, Place(thread_id, min(seen, last)))


@router.get("/threads/{thread_id:path}/history")
def history(visit: Anyone, thread_id: str) -> Json:
    """The thread's `messages`, and how it stands."""
    with visit.runner_for(thread_id) as runner:
        run = runner.get(thread_id)
    return Json(standing_of(run, visit.caller) | {"messages": messages_of(run, visit.caller)})


@router.get("/threads/{thread_id:path}/trace")
def trace(visit: Anyone, thread_id: str) -> Json:
    """Each node's timing, and each wait for a person."""
    with visit.runner_for(thread_id) as runner:
        return Json(runner.trace(thread_id))


@router.get("/threads/{thread_id:path}/audit")
def audit(visit: AsReviewer, thread_id: str) -> Json:
    """Who decided what, and what then ran."""
    with visit.runner_for(thread_id) as runner:
        return Json(runner.audit(thread_id))
