"""The routes of the support chat."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, StrictBool

from agentkit._langgraph import structure
from agentkit.errors import UnknownThreadError
from agentkit.evals import Evaluation, load_scenarios, run_scenarios
from agentkit.runner import Runner, hosted
from agentkit.serve import _threads
from agentkit.serve._access import Customer
from agentkit.serve._idempotency import Key, Once
from agentkit.serve._responses import Json
from agentkit.serve._routing import new_router
from agentkit.serve._runs import ThreadId
from agentkit.serve._site import Anyone, AsReviewer, Visit
from agentkit.store import Scope
from agentkit.systems.support import ChatReply, SupportChat, SupportInput

router = new_router()


class ChatRequest(BaseModel):
    thread_id: ThreadId | None = None
    message: str
    customer_id: str | None = None


class Decision(BaseModel):
    thread_id: ThreadId
    approved: StrictBool
    approval_id: str | None = None
    reason: str | None = None


def can_chat(runner: object) -> bool:
    return isinstance(runner, Runner) and structure.input_schema(runner.graph) is SupportInput


@router.post("/chat")
async def send(visit: Anyone, body: ChatRequest, key: Key) -> Json:
    """Answer a customer's message."""
    customer = visit.caller if isinstance(visit.caller, Customer) else None
    if customer and body.customer_id not in (None, customer.customer_id):
        raise HTTPException(403, "customer_id comes from the customer's token.")
    # A guest whose first reply was lost has lost their cookie with it.
    is_new_guest = customer and customer.is_guest and not body.thread_id
    once = Once(visit, key, "chat", body, whose="a new guest" if is_new_guest else None)
    thread_id, chat = body.thread_id or once.new_thread_id, _chat_of(visit)

    def call() -> dict[str, Any]:
        with suppress(UnknownThreadError):
            if customer and chat.owner(thread_id) != customer.name:
                raise HTTPException(403, "This thread is not yours. Use a new thread id.")
        visit.site.guards.count_message(visit.scope.tenant, thread_id)
        reply = chat.send(
            thread_id,
            body.message,
            customer_id=(customer or body).customer_id,
            owner=customer.name if customer else None,
            idempotency_key=key,
            must_sign_in=bool(customer and customer.must_sign_in),
        )
        return _shown(reply)

    return Json(await once.reply(partial(asyncio.to_thread, call), thread_id))


@router.get("/threads/{thread_id:path}/history", include_in_schema=False)
def history(visit: Anyone, thread_id: str) -> Json:
    if not (chat := _chat_with(visit, thread_id)):
        return _threads.history(visit, thread_id)
    return Json(_shown(chat.get(thread_id)) | {"messages": chat.history(thread_id)})


@router.get("/threads/{thread_id:path}/trace", include_in_schema=False)
def trace(visit: Anyone, thread_id: str) -> Json:
    chat = _chat_with(visit, thread_id)
    if not chat:
        return _threads.trace(visit, thread_id)
    # Empty and not refused, so that a customer's client that asks for it still works.
    return Json(chat.trace(thread_id) if visit.caller.is_reviewer else [])


def reviewers_routes(evaluate: Callable[[], Evaluation] | None, *, is_demo: bool) -> APIRouter:
    routes, evaluating = new_router(), threading.Lock()

    @routes.post("/chat/resume")
    async def decide(visit: AsReviewer, body: Decision, key: Key) -> Json:
        """Approve or reject what a conversation waits on."""
        if body.approval_id is None and not is_demo:
            raise HTTPException(422, "approval_id: name the request that you have read.")
        who: dict[str, Any] = {"by": visit.caller.name, "roles": visit.caller.roles}

        def call() -> dict[str, Any]:
            return _shown(_chat_of(visit).decide(**body.model_dump(), **who))

        once = Once(visit, key, "chat/resume", body)
        return Json(await once.reply(partial(asyncio.to_thread, call)))

    @routes.get("/chat/graph", include_in_schema=False)
    def graph(visit: AsReviewer) -> dict[str, Any]:
        """What the page draws its diagram from."""
        drawn = visit.runner.graph.get_graph()
        edges = [
            {"from": edge.source, "to": edge.target, "is_conditional": edge.conditional}
            for edge in drawn.edges
        ]
        # An error handler is a node that no edge touches.
        joined = {node for edge in drawn.edges for node in (edge.source, edge.target)}
        return {"nodes": [node for node in drawn.nodes if node in joined], "edges": edges}

    @routes.get("/eval/run")
    def run_evaluation(_: AsReviewer) -> Evaluation:
        """Run the scenarios on a fresh graph and shop."""
        if not evaluating.acquire(blocking=False):
            raise HTTPException(429, "An evaluation is already running.", {"Retry-After": "5"})
        try:
            return evaluate() if evaluate else run_scenarios(load_scenarios())
        finally:
            evaluating.release()

    return routes


def _chat_of(visit: Visit) -> SupportChat:
    """A conversation names its owner itself, also one that 0.2.0 began."""
    return SupportChat(hosted(visit.site.runner, Scope(visit.scope.tenant)))


def _chat_with(visit: Visit, thread_id: str) -> SupportChat | None:
    """None for another graph's thread. Another customer's looks like one that does not exist."""
    chat = _chat_of(visit)
    if not visit.caller.is_reviewer:
        if chat.owner(thread_id) != visit.caller.name:
            raise UnknownThreadError(thread_id)
        return chat
    thread = visit.site.catalog.thread_of(thread_id)
    return None if thread and thread.graph != chat.runner.name else chat


def _shown(reply: ChatReply) -> dict[str, Any]:
    """A reply as a customer may see it: without its approvers, or why a person was called."""
    pending, called = reply.approval, reply.takeover
    approval = pending and {
        "id": pending.id,
        **{key: pending.value[key] for key in ("name", "args", "description")},
        "expires_at": pending.expires_at,
    }
    takeover = called and {
        "person": called.value["claimed_by"],
        "is_silent": called.value["is_silent"],
    }
    return vars(reply) | {"approval": approval, "takeover": takeover}
