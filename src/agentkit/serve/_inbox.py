"""The routes that list and answer requests."""

from typing import Annotated, Any

from fastapi import HTTPException, Query, Response
from pydantic import BaseModel, ConfigDict

from agentkit.errors import NotPendingError
from agentkit.serve import _jobs
from agentkit.serve._idempotency import Key, Once
from agentkit.serve._jobs import Place
from agentkit.serve._responses import Json
from agentkit.serve._routing import new_router
from agentkit.serve._shown import standing_of
from agentkit.serve._site import AsReviewer
from agentkit.serve._streams import event_stream

router = new_router()


class Answer(BaseModel):
    model_config = ConfigDict(extra="forbid")

    answer: Any


@router.get("/inbox")
def inbox(
    visit: AsReviewer,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
    after: str | None = None,
    thread_id: str | None = None,
    name: str | None = None,
) -> Json:
    """The requests that wait for an answer, oldest first."""
    everything = visit.site.find_runner is not None
    return Json(
        visit.runner.inbox(
            limit=limit, after=after, thread_id=thread_id, name=name, all_graphs=everything
        )
    )


@router.get("/inbox/{request_id}")
def request(visit: AsReviewer, request_id: str) -> Json:
    """One request that waits for an answer."""
    try:
        with visit.runner_for(request_id) as runner:
            return Json(runner.request(request_id))
    except NotPendingError as error:
        if error.outcome == "unknown":
            raise HTTPException(404, "There is no such request.") from None
        raise


@router.post("/inbox/{request_id}")
async def answer(visit: AsReviewer, request_id: str, body: Answer, key: Key) -> Json:
    """Answer a request, and run on."""

    async def call() -> Any:
        job = _jobs.answer(visit, request_id, body.answer, is_recorded=False)
        return standing_of(await job.result(), visit.caller)

    return Json(await Once(visit, key, f"inbox/{request_id}", body).reply(call))


@router.post("/inbox/{request_id}/stream")
async def stream_answer(visit: AsReviewer, request_id: str, body: Answer, key: Key) -> Response:
    """Answer a request, and follow the run as server-sent events."""

    async def call() -> Place:
        return await _jobs.answer(visit, request_id, body.answer, is_recorded=True).place()

    once = Once(visit, key, f"inbox/{request_id}/stream", body)
    return event_stream(visit, Place(*await once.reply(call)))
