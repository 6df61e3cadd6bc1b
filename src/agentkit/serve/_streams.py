"""A run as a stream of events."""

import json
from collections.abc import AsyncIterator
from dataclasses import replace

from sse_starlette import EventSourceResponse, ServerSentEvent

from agentkit._common.json_data import jsonable
from agentkit.serve import _jobs
from agentkit.serve._jobs import Place
from agentkit.serve._responses import failure_of
from agentkit.serve._shown import standing_of
from agentkit.serve._site import Visit
from agentkit.store import Row

SEND_SECONDS = 60
"""How long a client may take no data before it is dropped."""


async def events_from(visit: Visit, place: Place) -> AsyncIterator[tuple[int | None, Row]]:
    """Each with its number, if it has one. The last has the type `end`, and holds the `run`."""
    last, status = None, None
    if place.after is not None:
        async for number, event in visit.site.follower.events(place.thread_id, place.after):
            if event["type"] == "end":
                last, status = number, event["status"]
            else:
                yield number, event
    run = await _jobs.standing(visit, place.thread_id)
    if status not in (None, run.status):  # A later run has moved the thread on.
        run = replace(run, status=status, pending=[])
    yield last, {"type": "end", "run": run}


def event_stream(visit: Visit, place: Place) -> EventSourceResponse:
    async def encoded() -> AsyncIterator[ServerSentEvent]:
        try:
            async for number, event in events_from(visit, place):
                yield _encoded(number, _shown(visit, place, event))
        except Exception as error:
            yield _encoded(None, {"type": "unavailable", **failure_of(error).body})

    return EventSourceResponse(encoded(), sep="\n", send_timeout=SEND_SECONDS)


def _shown(visit: Visit, place: Place, event: Row) -> Row:
    if event["type"] == "end":
        return {"type": "end", **standing_of(event["run"], visit.caller)}
    return event | ({"thread_id": place.thread_id} if event["type"] == "start" else {})


def _encoded(number: int | None, event: Row) -> ServerSentEvent:
    data = json.dumps(jsonable(event))
    return ServerSentEvent(data, event=event["type"], id=None if number is None else str(number))
