"""The routes of one thread."""

from typing import Annotated, Any

from fastapi import Header, Query, Response
from pydantic import BaseModel, ConfigDict

from agentkit.runner import with_untold
from agentkit.serve import _jobs
from agentkit.serve._idempotency import Key, Once
from agentkit.serve._jobs import Place
from agentkit.serve._responses import Json
from agentkit.serve._routing import new_router
from agentkit.serve._shown import messages_of, not_begun, standing_of
from agentkit.serve._site import Anyone, AsReviewer
from agentkit.serve._streams import event_stream
from agentkit.store import Ledger, Thread

router = new_router()


class Signal(BaseModel):
    model_config = ConfigDict(extra="forbid")

    event: str
    payload: Any = None


@router.post("/threads/{thread_id:path}/signal")
async def signal(visit: AsReviewer, thread_id: str, body: Signal, key: Key) -> Json:
    """Send a thread an event, and run on if it waits for that. It need not have begun."""
    once = Once(visit, key, f"threads/{thread_id}/signal", body)

    async def call() -> Any:
        run = await _jobs.signal(visit, thread_id, body.event, body.payload, once.id).result()
        return standing_of(run, visit.caller) if run else not_begun(thread_id)

    return Json(await once.reply(call))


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
        is_past = (
            thread and run.status != "running" and await ledger.offload(_was_kept, ledger, thread)
        )
        return event_stream(visit, Place(thread_id, None if is_past else before_run))
    if seen >= last and run.status != "running":
        return Response(status_code=204)  # This tells an EventSource not to connect again.
    return event_stream(visit, Place(thread_id, min(seen, last)))


def _was_kept(ledger: Ledger, thread: Thread) -> bool:
    """Whether the latest message went to a person. The latest run's words are no reply to it."""
    beside = ledger.side_messages(thread.id) if thread.side_turn == thread.turn else []
    return any(m.turn == thread.turn and m.role == "user" and not m.is_aside for m in beside)


@router.get("/threads/{thread_id:path}/history")
def history(visit: Anyone, thread_id: str) -> Json:
    """The thread's `messages`, and how it stands."""
    with visit.runner_for(thread_id) as runner:
        run = with_untold(visit.site.ledger, runner.get(thread_id))
    return Json(standing_of(run, visit.caller) | {"messages": messages_of(run, visit.caller)})


@router.get("/threads/{thread_id:path}/trace")
def trace(visit: Anyone, thread_id: str) -> Json:
    """Each node's timing, and each wait for a person, an event or a time."""
    with visit.runner_for(thread_id) as runner:
        return Json(runner.trace(thread_id))


@router.get("/threads/{thread_id:path}/audit")
def audit(visit: AsReviewer, thread_id: str) -> Json:
    """Who decided what, and what then ran."""
    with visit.runner_for(thread_id) as runner:
        return Json(runner.audit(thread_id))
