"""A conversation with the support system, which goes on while an approval waits."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from heapq import merge
from typing import Any, Literal

from agentkit import (
    InputError,
    NotPendingError,
    Pending,
    Run,
    Runner,
    Span,
    ThreadWaitingError,
    UnknownThreadError,
)
from agentkit.systems.support._facts import NOUN
from agentkit.systems.support._front import ASIDE, check_owner
from agentkit.systems.support.state import Held, Message, Turn


@dataclass(frozen=True, kw_only=True)
class ChatReply:
    """What to tell the customer.

    Attributes:
        thread_id: The conversation.
        status: `awaiting_approval`; `waiting` for a person to follow up a failure, or for an event
            or a time; else `done`.
        route: The node that answered.
        reply: The text.
        escalated: Whether the message was handed to a person.
        approval: The request that the conversation waits on, with `awaiting_approval`.
    """

    thread_id: str
    status: Literal["done", "awaiting_approval", "waiting"]
    route: str | None
    reply: str
    escalated: bool
    approval: Pending | None


class SupportChat:
    """Sends messages and decisions to a Runner of the support system.

    A waiting thread takes no input, so a message that arrives then runs on a second thread,
    `ID#aside`, where no change can be proposed. `history` and `trace` show the two as one.

    Attributes:
        runner: The Runner.
    """

    def __init__(self, runner: Runner) -> None:
        self.runner = runner

    def send(
        self,
        thread_id: str,
        message: str,
        *,
        customer_id: str | None = None,
        owner: str | None = None,
        idempotency_key: str | None = None,
    ) -> ChatReply:
        """Answer one message. A repeated `idempotency_key` does not send it again.

        Raises:
            InputError: The message is empty or too long, or the thread is another customer's.
        """
        turn = Turn.checked({"message": message, "customer_id": customer_id, "owner": owner})
        if str(thread_id).endswith(ASIDE):
            raise InputError(f"A thread id cannot end in {ASIDE}.")
        with suppress(UnknownThreadError):
            turn = check_owner(self.runner.get(thread_id).values, turn)
        by = turn.owner and f"customer {turn.owner}"
        options: dict[str, Any] = {"by": by, "idempotency_key": idempotency_key}
        try:
            input = turn.model_dump(exclude_none=True)
            return _reply(self.runner.start(input, thread_id=thread_id, **options))
        except ThreadWaitingError:
            waiting = self.runner.get(thread_id)
        turn = check_owner(waiting.values, turn).model_copy(update={"held": _held(waiting)})
        options |= {"thread_id": f"{thread_id}{ASIDE}", "companion_of": thread_id}
        aside = self.runner.start(turn.model_dump(), **options)
        return _reply(waiting, aside.values)

    def decide(
        self,
        thread_id: str,
        approved: bool,
        *,
        approval_id: str | None = None,
        by: str | None = None,
        roles: Collection[str] = (),
    ) -> ChatReply:
        """Approve or reject what the conversation waits on. Name the id, where you have shown one.

        Raises:
            NotPendingError: The conversation waits for no approval, or for another one.
        """
        asked = self.runner.inbox(thread_id=thread_id)
        waiting = [pending.id for pending in asked if pending.kind == "approval"]
        chosen = approval_id if approval_id is not None else next(iter(waiting), None)
        if chosen is None or (chosen not in waiting and not self._was_closed(thread_id, chosen)):
            raise NotPendingError("This conversation is not waiting for that approval.")
        answer = "approve" if approved else "reject"
        return _reply(self.runner.resume(chosen, answer, by=by, roles=roles))

    def get(self, thread_id: str) -> ChatReply:
        """How the conversation stands."""
        return _reply(self.runner.get(thread_id))

    def owner(self, thread_id: str) -> str | None:
        """Whose conversation it is, if its first message said."""
        values = self.runner.get(thread_id).values
        if "turn" not in values:
            raise UnknownThreadError(f"Thread {thread_id!r} has no conversation yet.")
        return Turn(**values["turn"]).owner

    def history(self, thread_id: str) -> list[Message]:
        """The conversation, oldest first."""
        runs = [self.runner.get(thread_id)]
        with suppress(UnknownThreadError):
            runs.append(self.runner.get(f"{thread_id}{ASIDE}"))
        # Merged and not sorted, so that each thread keeps its order whatever the machines' clocks.
        said = (map(Message.model_validate, run.values.get("messages", ())) for run in runs)
        return [*merge(*said, key=lambda message: message.at)]

    def trace(self, thread_id: str) -> list[Span]:
        """Each node's timing and each wait, oldest first."""
        spans = self.runner.trace(thread_id)
        with suppress(UnknownThreadError):
            spans += self.runner.trace(f"{thread_id}{ASIDE}")
        return sorted(spans, key=lambda span: span.started_at)

    def _was_closed(self, thread_id: str, request_id: str) -> bool:
        """If so, the Runner can tell the caller what happened to it."""
        with suppress(UnknownThreadError):
            return any(
                entry.pending_id == request_id and entry.event in ("answered", "expired")
                for entry in self.runner.audit(thread_id)
            )
        return False


def _approval(run: Run) -> Pending | None:
    return next((pending for pending in run.pending if pending.kind == "approval"), None)


def _held(run: Run) -> Held:
    notice, order_id = run.values.get("reply", ""), run.values.get("order_id")
    if (approval := _approval(run)) and (noun := NOUN.get(approval.value["name"])):
        notice = f"The {noun} of order {order_id} is still waiting for approval."
    return Held(notice=notice, order_id=order_id)


def _reply(run: Run, values: Any = None) -> ChatReply:
    values, approval = values or run.values, _approval(run)
    is_waiting = run.pending or run.waits
    return ChatReply(
        thread_id=run.thread_id,
        status="awaiting_approval" if approval else "waiting" if is_waiting else "done",
        route=values.get("route"),
        reply=values.get("reply", ""),
        escalated=bool(values.get("escalated")),
        approval=approval,
    )
