"""The routes that give a thread its input."""

from typing import Annotated, Any

from fastapi import Response
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from agentkit.serve import _jobs
from agentkit.serve._idempotency import Key, Once
from agentkit.serve._inputs import graph_input
from agentkit.serve._jobs import Job, Place
from agentkit.serve._responses import Json
from agentkit.serve._routing import new_router
from agentkit.serve._shown import outcome_of
from agentkit.serve._site import Anyone, Visit
from agentkit.serve._streams import event_stream

router = new_router()

ThreadId = Annotated[str, Field(pattern=r"^[\w.:@-]+$", max_length=200)]


class Start(BaseModel):
    model_config = ConfigDict(extra="forbid")

    input: Any
    thread_id: ThreadId | None = None
    supersede: StrictBool = False
    tenant: str | None = None


@router.post("/runs")
async def start_run(visit: Anyone, body: Start, key: Key) -> Json:
    """Give a thread its input, and wait until the graph ends or pauses."""
    once = Once(visit, key, "runs", body)
    thread_id = body.thread_id or once.new_thread_id

    async def call() -> Any:
        job = await _start(visit, thread_id, body, once)
        return outcome_of(await _jobs.as_heard(visit, await job.result()), visit.caller)

    return Json(await once.reply(call, thread_id))


@router.post("/runs/stream")
async def stream_run(visit: Anyone, body: Start, key: Key) -> Response:
    """Give a thread its input, and follow the run as server-sent events."""
    once = Once(visit, key, "runs/stream", body)
    thread_id = body.thread_id or once.new_thread_id

    async def call() -> Place:
        return await (await _start(visit, thread_id, body, once)).place()

    return event_stream(visit, Place(*await once.reply(call, thread_id)))


async def _start(visit: Visit, thread_id: str, body: Start, once: Once) -> Job:
    visit.check_tenant(body.tenant)
    input = await graph_input(visit, body.input)
    options = {"idempotency_key": once.id, "supersede": body.supersede, "tenant": body.tenant}
    return _jobs.start(visit, thread_id, input, **options)
