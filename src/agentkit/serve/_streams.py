"""A run as a stream of events."""

import json
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from fastapi import HTTPException
from sse_starlette import EventSourceResponse, ServerSentEvent

from agentkit._common.json_data import jsonable
from agentkit.errors import UnknownThreadError
from agentkit.serve import _jobs
from agentkit.serve._jobs import Place
from agentkit.serve._responses import failure_of
from agentkit.serve._shown import standing_of
from agentkit.serve._site import Visit
from agentkit.store import Row

_SEND_SECONDS = 60
_FAREWELL_SECONDS = 1


async def events_from(visit: Visit, place: Place) -> AsyncIterator[tuple[int | None, Row]]:
    """Each with its number, if it has one. The last has the type `end`, and holds the `run`."""
    site, last, status = visit.site, None, None

    def check() -> None:
        if visit.stopping.is_set():
            raise HTTPException(503, "This server is stopping. The run goes on, so connect again.")

    # The place may come from a kept reply, and the thread's id have gone to another since.
    thread = await site.ledger.offload(site.ledger.thread, place.thread_id)
    if thread and not visit.scope.admits(thread.tenant, thread.started_by):
        raise UnknownThreadError(place.thread_id)
    if place.after is not None:
        async for number, event in site.follower.events(place.thread_id, place.after, check):
            if event["type"] == "end":
                last, status = number, event["status"]
            else:
                yield number, event
    run = await _jobs.standing(visit, place.thread_id)
    if status not in (None, run.status):  # A later run has moved the thread on.
        run = replace(run, status=status, pending=[], waits=[])
    yield last, {"type": "end", "run": run}


def event_stream(visit: Visit, place: Place) -> EventSourceResponse:
    async def encoded() -> AsyncIterator[ServerSentEvent]:
        try:
            async for number, event in events_from(visit, place):
                yield _encoded(number, _shown(visit, place, event))
        except Exception as error:
            yield _encoded(None, {"type": "unavailable", **failure_of(error).body})

    return streamed(visit, encoded())


def streamed(visit: Visit, events: AsyncIterator[Any], **options: Any) -> EventSourceResponse:
    return EventSourceResponse(
        events,
        sep="\n",
        send_timeout=_SEND_SECONDS,
        shutdown_event=visit.stopping,
        shutdown_grace_period=_FAREWELL_SECONDS,
        **options,
    )


def _shown(visit: Visit, place: Place, event: Row) -> Row:
    if event["type"] == "end":
        return {"type": "end", **standing_of(event["run"], visit.caller)}
    return event | ({"thread_id": place.thread_id} if event["type"] == "start" else {})


def _encoded(number: int | None, event: Row) -> ServerSentEvent:
    data = json.dumps(jsonable(event))
    return ServerSentEvent(data, event=event["type"], id=None if number is None else str(number))
