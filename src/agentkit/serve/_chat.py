"""The routes of the support chat."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any
from uuid import uuid4

from fastapi import APIRouter, Header, HTTPException
from pydantic import BaseModel, Field, StrictBool

from agentkit.errors import UnknownThreadError
from agentkit.evals import Evaluation
from agentkit.serve._site import Anyone, Staff, TheSite
from agentkit.systems.support import ChatReply, SupportChat

ThreadId = Annotated[str, Field(pattern=r"^[\w.:@-]+$", max_length=200)]


class ChatRequest(BaseModel):
    thread_id: ThreadId = Field(default_factory=lambda: str(uuid4()))
    message: str
    customer_id: str | None = None


class Decision(BaseModel):
    thread_id: ThreadId
    approved: StrictBool
    approval_id: str | None = None


def shown(reply: ChatReply) -> dict[str, Any]:
    """A reply as a customer may see it: without who must approve, and who has."""
    pending = reply.approval
    approval = pending and {
        "id": pending.id,
        **{key: pending.value[key] for key in ("name", "args", "description")},
        "expires_at": pending.expires_at,
    }
    return vars(reply) | {"approval": approval}


def chat_routes(chat: SupportChat, evaluate: Callable[[], Evaluation]) -> APIRouter:
    router = APIRouter()
    evaluating = threading.Lock()

    @router.post("/chat")
    def send(
        site: TheSite,
        caller: Anyone,
        body: ChatRequest,
        idempotency_key: Annotated[str | None, Header()] = None,
    ) -> dict[str, Any]:
        """Answer a customer's message."""
        if not caller.is_staff:
            if body.customer_id not in (None, caller.customer_id):
                raise HTTPException(403, "customer_id comes from the customer's token.")
            with suppress(UnknownThreadError):
                if chat.owner(body.thread_id) != caller.owner:
                    raise HTTPException(403, "This thread is not yours. Use a new thread id.")
        site.guards.count_message(body.thread_id)
        reply = chat.send(
            body.thread_id,
            body.message,
            customer_id=body.customer_id if caller.is_staff else caller.customer_id,
            owner=caller.owner,
            idempotency_key=idempotency_key,
        )
        return shown(reply)

    @router.post("/chat/resume")
    def decide(site: TheSite, caller: Staff, body: Decision) -> dict[str, Any]:
        """Approve or reject what a conversation waits on."""
        if body.approval_id is None and not site.access.is_demo:
            raise HTTPException(422, "approval_id: name the request that you have read.")
        return shown(chat.decide(**body.model_dump(), by=caller.name, roles=caller.roles))

    @router.get("/eval/run")
    def run_evaluation(_: Staff) -> Evaluation:
        """Run the scenarios on a fresh graph and shop."""
        if not evaluating.acquire(blocking=False):
            raise HTTPException(429, "An evaluation is already running.", {"Retry-After": "5"})
        try:
            return evaluate()
        finally:
            evaluating.release()

    return router
