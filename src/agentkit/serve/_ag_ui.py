"""The AG-UI endpoint: new messages are input, requests are interrupts, and hanging up is Stop."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from ag_ui import core as ag
from ag_ui.encoder import EventEncoder
from fastapi import APIRouter, Response

from agentkit._common.text import is_printable_line
from agentkit.errors import AgentKitError, InputError, NotPendingError, UnknownThreadError
from agentkit.runner import Pending, Run, message_id
from agentkit.serve import _jobs
from agentkit.serve._ag_ui_events import Translator
from agentkit.serve._guards import Limits
from agentkit.serve._inputs import graph_input
from agentkit.serve._jobs import Place
from agentkit.serve._responses import failure_of
from agentkit.serve._routing import new_router
from agentkit.serve._shown import state_of
from agentkit.serve._site import Anyone, Visit
from agentkit.serve._streams import events_from, streamed

# A client sends the whole conversation each time, though only its end is used.
_BODIES_A_CONVERSATION = 16
_MOST_NEW_MESSAGES = 50


def ag_ui_routes(limits: Limits) -> APIRouter:
    router = new_router()

    @router.post("/ag-ui", max_body_size=_BODIES_A_CONVERSATION * limits.body_bytes)
    async def ag_ui(visit: Anyone, body: ag.RunAgentInput) -> Response:
        """Run the graph for a client of the AG-UI protocol."""
        if not all(map(is_printable_line, (body.thread_id, body.run_id))):
            raise InputError("threadId and runId must be printable, and on one line.")
        if any(entry.status == "resolved" for entry in body.resume or ()):
            visit.check_reviewer()
        call = _Call(visit, body)
        encoded = (EventEncoder().encode(event).encode() async for event in call.events())
        return streamed(visit, encoded, client_close_handler_callable=call.hang_up)

    return router


class _Call:
    """One AG-UI run. It may be several of the Runner's: one for each answer, and one for input."""

    def __init__(self, visit: Visit, body: ag.RunAgentInput) -> None:
        self._visit, self._body, self._thread_id = visit, body, body.thread_id
        self._translator = Translator(message.id for message in body.messages)
        self._run: Run | None = None
        self._turn: asyncio.Task[Place] | None = None

    async def events(self) -> AsyncIterator[ag.BaseEvent]:
        ids: dict[str, Any] = {"thread_id": self._thread_id, "run_id": self._body.run_id}
        yield ag.RunStartedEvent(**ids)
        try:
            async for event in self._work():
                yield event
            assert self._run
            run = await _jobs.as_heard(self._visit, self._run)
            for event in self._translator.closing(run, self._visit.caller, **ids):
                yield event
        except Exception as error:
            failure = failure_of(error)
            yield ag.RunErrorEvent(message=failure.body["detail"], code=str(failure.status))

    async def hang_up(self, message: object) -> None:
        """Work that follows an answer goes on, or a dropped connection would lose the approval."""
        if turn := self._turn:
            self._visit.site.background.begin(self._stop(turn))

    async def _stop(self, turn: "asyncio.Task[Place]") -> None:
        with suppress(AgentKitError):
            # A slow client may hang up when its run has long ended, and another has begun.
            if (place := await turn).after is not None and place == await self._run_in_progress():
                await _jobs.cancel(self._visit, self._thread_id)

    async def _work(self) -> AsyncIterator[ag.BaseEvent]:
        visit, begin = self._visit, self._visit.site.background.begin
        with suppress(UnknownThreadError):
            self._run = await _jobs.standing(visit, self._thread_id)
        for entry in self._body.resume or ():
            try:
                place = await self._answer(entry)
            except NotPendingError as error:
                if error.outcome == "unknown":
                    raise
                # Not an error, since the client can send nothing else until a run has finished.
                value = {"id": entry.interrupt_id, "outcome": error.outcome}
                yield ag.CustomEvent(name="agentkit.not_pending", value=value)
                continue
            async for event in self._follow(place):
                yield event
        if messages := await visit.site.ledger.offload(self._new_messages):
            self._turn = begin(self._start(messages))
            place = await asyncio.shield(self._turn)
        else:
            place = await self._run_in_progress()
        async for event in self._follow(place):
            yield event

    async def _follow(self, place: Place) -> AsyncIterator[ag.BaseEvent]:
        async for _, event in events_from(self._visit, place):
            if event["type"] == "end":
                self._run = event["run"]
            for translated in self._translator.of(event):
                yield translated

    async def _answer(self, entry: ag.ResumeEntry) -> Place:
        visit = self._visit
        if not self._run:
            raise UnknownThreadError(self._thread_id)
        pending = await visit.runner.arequest(entry.interrupt_id)
        if pending.thread_id != self._thread_id:
            raise NotPendingError(f"There is no request {entry.interrupt_id!r} on this thread.")
        if entry.status == "resolved":
            answer = _answer_in(entry.payload, pending)
        elif "reject" in pending.choices and visit.caller.is_reviewer:
            answer = "reject"
        else:
            await _jobs.cancel(visit, self._thread_id)
            return Place(self._thread_id, None)
        return await _jobs.answer(visit, pending.id, answer, is_recorded=True).place()

    async def _start(self, messages: list[ag.UserMessage]) -> Place:
        visit = self._visit
        texts = [{"role": "user", "content": _text_of(each), "id": each.id} for each in messages]
        if sum(len(each["content"]) for each in texts) > (most := visit.site.limits.body_bytes):
            raise InputError(f"The new messages have more than {most:,} characters.")
        input = await graph_input(visit, {"messages": texts}, is_users_text=True)
        return await _jobs.start(
            visit, self._thread_id, input, idempotency_key=messages[-1].id
        ).place()

    def _new_messages(self) -> list[ag.UserMessage]:
        """The user's last words. The thread has its own record of the rest, which counts."""
        had = state_of(self._run).get("messages") if self._run else None
        known = {getattr(each, "id", None) for each in had} if isinstance(had, list) else set()
        beside = self._visit.site.ledger.side_messages(self._thread_id) if self._run else []
        kept = {each.id for each in beside}
        new: list[ag.UserMessage] = []
        for message in reversed(self._body.messages):
            if not isinstance(message, ag.UserMessage) or message.id in known:
                break
            if len(new) == _MOST_NEW_MESSAGES or not is_printable_line(message.id):
                raise InputError(
                    f"Send at most {_MOST_NEW_MESSAGES} new messages, each with an id."
                )
            # One that was kept for a person has an id of its own, which a snapshot hands out.
            if kept & {message.id, message_id(self._thread_id, message.id)}:
                break
            # A state may keep no messages, so an input's last id is also its idempotency key.
            if self._run and self._visit.site.ledger.turn_started_with(self._thread_id, message.id):
                break
            new.insert(0, message)
        return new

    async def _run_in_progress(self) -> Place:
        ledger = self._visit.site.ledger
        thread = await ledger.offload(ledger.thread, self._thread_id)
        is_running = thread and thread.status == "running"
        return Place(self._thread_id, thread.events_before_run if thread and is_running else None)


def _text_of(message: ag.UserMessage) -> str:
    if isinstance(message.content, str):
        return message.content
    if not all(isinstance(part, ag.TextPart) for part in message.content):
        raise InputError("A message can hold only text. Send a link to the file.")
    return "\n".join(part.text for part in message.content if isinstance(part, ag.TextPart))


def _answer_in(payload: Any, pending: Pending) -> Any:
    """The answer as the schema has it, also where the client used AG-UI's usual `approved`."""
    if {"approve", "reject"} & {*pending.choices}:
        match payload:
            case {"approved": True, "editedArgs": dict(args)}:
                return {"type": "edit", "edited_action": {"args": args}}
            case {"approved": True, **rest} if not rest:
                return "approve"
            case {"approved": False}:
                return "reject"
    return payload
