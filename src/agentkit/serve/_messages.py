"""A thread as a chat: what its customer wrote and was shown, and their next message."""

from typing import Any
from uuid import uuid4

from pydantic import BaseModel, ConfigDict

from agentkit.errors import InputError, NotPendingError
from agentkit.runner import Chat, message_id, messages_in
from agentkit.serve import _jobs
from agentkit.serve._idempotency import Key, Once
from agentkit.serve._inputs import graph_input
from agentkit.serve._responses import Json
from agentkit.serve._routing import new_router
from agentkit.serve._shown import chat_message_of, standing_of
from agentkit.serve._site import Anyone

router = new_router()


class NewMessage(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str
    withdraw: str | None = None
    tenant: str | None = None


@router.get("/threads/{thread_id:path}/messages")
def messages(visit: Anyone, thread_id: str) -> Json:
    """All that the customer wrote and was shown, oldest first, and how the thread stands."""
    with visit.runner_for(thread_id) as runner:
        # In this order, so that a client which stops at `done` has the reply.
        run, said = runner.get(thread_id), Chat(runner).history(thread_id)
    shown = [chat_message_of(each, visit.caller) for each in said]
    return Json(standing_of(run, visit.caller) | {"messages": shown})


@router.post("/threads/{thread_id:path}/messages")
async def send_message(visit: Anyone, thread_id: str, body: NewMessage, key: Key) -> Json:
    """Answer a customer's message, also while the thread waits, or keep it for a person."""
    visit.check_tenant(body.tenant)
    if not body.text.strip():
        raise InputError("A message must not be empty.")
    once = Once(visit, key, f"threads/{thread_id}/messages", body)

    async def call() -> Any:
        # The message's id comes from its key, and the host's `to_input` is to see that id.
        own_key = once.id or uuid4().hex
        said = {"role": "user", "content": body.text, "id": message_id(thread_id, own_key)}
        input = await graph_input(visit, {"messages": [said]}, is_users_text=True)
        # What is kept for a person reaches the graph later, so it is kept as `to_input` left it.
        text = next((m.text for m in messages_in(input)[::-1] if m.role == "user"), body.text)
        options = {"idempotency_key": own_key, "tenant": body.tenant}
        try:
            turn = await _jobs.send(visit, thread_id, text, input, body.withdraw, **options)
        except NotPendingError as error:
            if visit.caller.is_reviewer:
                raise
            # The Runner's words say who decided what.
            why = "That request can no longer be withdrawn, so the message was not sent."
            raise NotPendingError(why, outcome=error.outcome) from None
        return standing_of(turn.run, visit.caller) | {"reply": turn.reply}

    return Json(await once.reply(call, thread_id))
