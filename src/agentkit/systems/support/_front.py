"""The nodes that receive a message, answer it from the FAQ, or hand it to a person."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from agentkit import Faq, InputError
from agentkit.systems.support._intents import Reading
from agentkit.systems.support._order_ids import OrderIds
from agentkit.systems.support.state import (
    Escalation,
    Message,
    SupportInput,
    SupportState,
    Turn,
    replying,
)

logger = logging.getLogger("agentkit")

ASIDE = "#aside"
"""Ends the id of the thread that takes a conversation's messages while that one waits."""

_SUMMARY_MESSAGES = 6
_SUMMARY_CHARS = 600
_OFFER = "I can answer questions about the shop, and check, cancel or refund an order."


class Arrival(SupportState, SupportInput):
    """The state, and the input, which lasts for one step."""


def check_owner(values: Any, turn: Turn) -> Turn:
    """The turn with the thread's identity, which no later message may change."""
    turn = turn.model_copy(update={"owner": turn.owner or turn.customer_id})
    earlier = values.get("turn") or {}
    known = {key: earlier[key] for key in ("customer_id", "owner") if earlier.get(key)}
    if any(getattr(turn, key) not in (None, value) for key, value in known.items()):
        raise InputError("This thread belongs to another customer. Use a new thread id.")
    return turn.model_copy(update=known)


@dataclass(frozen=True)
class Front:
    faq: Faq
    threshold: float
    ids: OrderIds
    on_escalation: Callable[[Escalation], object] | None

    def intake(
        self, state: Arrival
    ) -> Command[Literal["router", "order_agent", "knowledge_agent"]]:
        """Record the message. An answer to our own question needs no classifier."""
        turn = check_owner(state, Turn.checked(state))
        intent = self._answer_to_our_question(state, turn.message)
        is_newly_held = turn.held and turn.held.model_dump() != state.get("turn", {}).get("held")
        update = SupportState(
            messages=[Message(role="customer", content=turn.message).model_dump(mode="json")],
            turn=turn.model_dump(),
            intent=intent,
            order_id=turn.held.order_id if turn.held and is_newly_held else state.get("order_id"),
            asked=None,
            offered=None,
            change=None,
            route=None,
            reply="",
            source=None,
            escalated=False,
            trouble="",
        )
        if intent is None:
            return Command(goto="router", update=update)
        return Command(goto="knowledge_agent" if intent == "no" else "order_agent", update=update)

    def _answer_to_our_question(self, state: SupportState, message: str) -> str | None:
        asked, offered = state.get("asked"), state.get("offered")
        if not (asked or offered):
            return None
        reading = Reading(message, self.ids)
        if asked and reading.is_only_an_id() and self.ids.find(message, expected=True):
            return asked
        if offered and reading.is_yes():
            return offered
        return "no" if reading.is_no() else None

    def answer(self, state: SupportState) -> Command[Literal["escalation", "__end__"]]:
        """The knowledge agent."""
        turn = Turn(**state["turn"])
        if state["intent"] == "no":
            return _reply("All right, I have changed nothing. Is there anything else?")
        if state["routing"]["label"] == "greeting":
            return _reply(turn.held.notice if turn.held else f"Glad to help. {_OFFER}")
        entry, overlap = self.faq.match(turn.message)
        if overlap < self.threshold:
            return Command(goto="escalation", update={"trouble": "No FAQ entry fits the question."})
        return _reply(f"{entry.answer}\n\nFrom our FAQ: “{entry.question}”", source=entry.id)

    def notify(self, state: SupportState, config: RunnableConfig) -> dict[str, Any]:
        """After the escalation: tell a person, and tell the customer only what is true."""
        turn, record = Turn(**state["turn"]), state["escalations"][-1]
        thread_id = config["configurable"].get("thread_id")
        escalation = Escalation(
            id=record["id"],
            thread_id=thread_id and str(thread_id).removesuffix(ASIDE),
            customer_id=turn.customer_id,
            reason=record["reason"],
            summary=record["summary"],
        )
        outcome = "I have passed this conversation to a colleague, who will follow up."
        try:
            if self.on_escalation:
                self.on_escalation(escalation)
        except Exception as error:
            logger.error("Escalation %s was not passed on: %s", record["id"], type(error).__name__)
            outcome = "I could not reach a colleague just now, so please try again later."
        wanted = not state["trouble"] and state["routing"]["label"] == "human"
        opening = state["reply"] or (
            "Of course." if wanted else "I'm not sure how to help with that."
        )
        text = " ".join([opening, outcome, *([turn.held.notice] if turn.held else [])])
        return replying("escalation", text, escalated=True)


def _reply(text: str, **more: Any) -> Command[Any]:
    return Command(update=replying("knowledge_agent", text, **more))


def reason(state: SupportState) -> str:
    if not state["trouble"] and state["routing"]["label"] == "human":
        return "The customer asked for a person."
    return state["trouble"] or f"The message was not understood. {state['routing']['reason']}"


def summary(state: SupportState) -> str:
    latest = state["messages"][-_SUMMARY_MESSAGES:]
    # One line each, so that a customer's text cannot pose as the agent's.
    return "\n".join(
        f"{m['role']}: {' '.join(m['content'].split())[:_SUMMARY_CHARS]}" for m in latest
    )
