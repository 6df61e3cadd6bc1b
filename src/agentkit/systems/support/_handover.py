"""Hand a conversation to a person, and tell the customer only what is true of that."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig

from agentkit import ConfigurationError, Takeover, request_takeover
from agentkit.systems.support._memory import LEAVE, Memory
from agentkit.systems.support.state import ASIDE, Escalation, SupportState, Turn

logger = logging.getLogger("agentkit")

_SUMMARY_MESSAGES = 6
_SUMMARY_CHARS = 600
_ASKS_CONTACT = "In case you leave, please send an email address or a phone number to reach you at."


@dataclass(frozen=True)
class Handover:
    on_escalation: Callable[[Escalation], object] | None

    def notify(self, state: SupportState, config: RunnableConfig) -> dict[str, Any]:
        """The assistant falls silent only for a customer who has asked for a person."""
        turn, memory, is_wanted = Turn(**state["turn"]), Memory.of(state), _is_wanted(state)
        try:
            takeover = request_takeover(state["escalations"][-1]["reason"], silent=is_wanted)
        except ConfigurationError:
            takeover = None  # Without a Runner there is no inbox.
        is_news = not takeover or takeover.is_new or is_wanted or bool(state["change"])
        was_told = self._tell(state, config) if is_news else None
        opening = "Of course." if is_wanted else "I'm not sure how to help with that."
        parts = [state["reply"] or opening, _outcome(takeover, was_told, is_news)]
        if takeover and turn.is_guest and not memory.contact:
            parts.append(_ASKS_CONTACT)
            memory = memory.but(contact="asked")
        parts += [turn.held.notice] if turn.held else []
        if takeover and takeover.is_silent:
            parts.append(f"To go on with me instead, write “{LEAVE}”.")
        update = memory.reply_and_remind("escalation", " ".join(parts), may_remind=False)
        return update | {"escalated": True}

    def _tell(self, state: SupportState, config: RunnableConfig) -> bool | None:
        """Whether `on_escalation` was reached, if there is one."""
        if not self.on_escalation:
            return None
        record, thread_id = state["escalations"][-1], config["configurable"].get("thread_id")
        escalation = Escalation(
            id=record["id"],
            thread_id=thread_id and str(thread_id).removesuffix(ASIDE),
            customer_id=state["turn"].get("customer_id"),
            reason=record["reason"],
            summary=record["summary"],
        )
        try:
            self.on_escalation(escalation)
        except Exception as error:
            logger.error("Escalation %s was not passed on: %s", record["id"], type(error).__name__)
            return False
        return True


def _outcome(takeover: Takeover | None, was_told: bool | None, is_news: bool) -> str:
    if not takeover and not was_told:
        return "I could not reach a colleague just now, so please try again later."
    if not takeover:
        return "I have passed this conversation to a colleague, who will follow up."
    if was_told is False:
        return "I could not reach a colleague just now, but this conversation is in their inbox."
    if not is_news:
        return "This conversation is already in my colleagues' inbox, and they will see that too."
    return "I have passed this conversation to a colleague, who will answer you here."


def _is_wanted(state: SupportState) -> bool:
    return not state["trouble"]


def reason(state: SupportState) -> str:
    return "The customer asked for a person." if _is_wanted(state) else state["trouble"]


def summary(state: SupportState) -> str:
    latest = state["messages"][-_SUMMARY_MESSAGES:]
    # One line each, so that a customer's text cannot pose as the agent's.
    return "\n".join(
        f"{m['role']}: {' '.join(m['content'].split())[:_SUMMARY_CHARS]}" for m in latest
    )
