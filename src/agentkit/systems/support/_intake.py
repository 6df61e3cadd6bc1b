"""Receive a message, and see whether it answers a question of ours."""

import re
from dataclasses import dataclass
from typing import Literal

from langgraph.types import Command

from agentkit import Faq, InputError
from agentkit.systems.support._memory import AGAIN, LEAVE, NO, PERSON, WITHDRAW, YES, Memory
from agentkit.systems.support._order_ids import OrderIds
from agentkit.systems.support._reading import Reading
from agentkit.systems.support.state import Held, SupportInput, SupportState, Turn, as_entry

ROUTES = {
    **dict.fromkeys(("faq", "greeting", "no", "contact"), "knowledge_agent"),
    **dict.fromkeys(("order_status", "refund", "cancel", "problem"), "order_agent"),
    **dict.fromkeys(("answer", "yes", "withdraw", "withdrawn"), "order_agent"),
    "human": "escalation",
}
"""By intent: a classifier's label, or what the conversation shows the message to be."""

_BUTTONS = {PERSON: "human", WITHDRAW: "withdraw", LEAVE: "greeting"}
_ORDINALS = ("1|one|first|1st", "2|two|second|2nd", "3|three|third|3rd")
_NONE_OF_THEM = re.compile(r"\W*(?:none|neither|nothing|something else)\b[^?]{0,20}", re.I)


class Arrival(SupportState, SupportInput):
    """The state, and the input, which lasts for one step."""


def check_owner(values: SupportState, turn: Turn) -> Turn:
    """The turn with the thread's identity, which no later message may change."""
    turn = turn.model_copy(update={"owner": turn.owner or turn.customer_id})
    earlier = values.get("turn") or {}
    known = {key: earlier[key] for key in ("customer_id", "owner") if earlier.get(key)}
    if any(getattr(turn, key) not in (None, value) for key, value in known.items()):
        raise InputError("This thread belongs to another customer. Use a new thread id.")
    return turn.model_copy(update=known)


@dataclass(frozen=True)
class Intake:
    faq: Faq
    ids: OrderIds
    has_model: bool

    def receive(
        self, state: Arrival
    ) -> Command[Literal["router", "order_agent", "knowledge_agent", "escalation"]]:
        """Record the message. An answer to our own question needs no classifier."""
        turn = check_owner(state, Turn.checked(state))
        memory = _latest_memory(state, turn).with_message()
        reading = Reading(turn.message, self.ids, memory)
        picked = self._picked(turn.message, reading, memory)
        if reading.has_contact and not memory.contact and "@" in turn.message:
            memory = memory.but(contact="given")
        intent = "withdrawn" if turn.withdrawn else "faq" if picked else _button(turn, memory)
        # A model reads anything longer better than the rules do.
        if not intent and (reading.is_short or not self.has_model):
            intent = _by_context(turn, reading, memory)
        update = SupportState(
            messages=[] if turn.withdrawn else [as_entry(role="customer", content=turn.message)],
            turn=turn.model_dump(),
            memory=memory.model_dump(mode="json"),
            reading=None,
            intent=intent,
            asked=None,
            offered=None,
            change=None,
            withdraws=None,
            route=None,
            reply="",
            source=picked,
            escalated=False,
            trouble="",
        )
        return Command(goto=ROUTES[intent] if intent else "router", update=update)  # type: ignore[arg-type]

    def _picked(self, message: str, reading: Reading, memory: Memory) -> str | None:
        """The FAQ entry that the message chooses among those offered."""
        questions = {entry.id: entry.question for entry in self.faq.entries}
        offered = [each for each in memory.faq_choices if each in questions]
        for entry_id, ordinal in zip(offered, _ORDINALS, strict=False):
            by_number = rf"\W*(?:the |number |option |no )?(?:{ordinal})(?: one)?\W*(?:please)?\W*"
            if message == questions[entry_id] or re.fullmatch(by_number, message, re.I):
                return entry_id
        return offered[0] if len(offered) == 1 and reading.is_yes and not memory.is_asking else None


def _latest_memory(state: Arrival, turn: Turn) -> Memory:
    own, given = Memory.of(state), state.get("remembered")
    memory = max([own, *([Memory.model_validate(given)] if given else [])], key=lambda m: m.turns)
    if turn.held and turn.held.order_id and not memory.order_id:
        return memory.about(turn.held.order_id, None)
    return memory


def _button(turn: Turn, memory: Memory) -> str | None:
    answers = {YES: "yes", NO: "no", AGAIN: "answer"} if memory.wish and memory.is_asking else {}
    intent = (_BUTTONS | answers).get(turn.message)
    return _agreeing(memory) if intent == "yes" else intent


def _agreeing(memory: Memory) -> str:
    return "human" if memory.wish and memory.wish.offer == "human" else "yes"


def _by_context(turn: Turn, reading: Reading, memory: Memory) -> str | None:
    """What the message is in the light of the conversation, if that tells."""
    wish, held = memory.wish, turn.held
    if reading.label == "human":
        return None
    if wish and wish.offer == "withdraw" and memory.is_asking and reading.is_no:
        return "no"
    if held and held.request_id and (intent := _about_the_request(held, reading)):
        return intent
    if reading.withdraws:
        return "no" if wish and wish.reminder else "withdraw"
    if reading.label in ("refund", "cancel"):
        return None
    if reading.has_contact and memory.contact == "asked" and not reading.order_ids:
        return "contact"
    if intent := _as_an_answer(reading, memory):
        return intent
    if memory.faq_choices and (reading.is_no or _NONE_OF_THEM.fullmatch(turn.message)):
        return "human"
    # "My password does not work" is no more about the last order than it would be without one.
    described = memory.described().get(str(memory.order_id), set())
    is_in_it = memory.is_on_order and (not reading.owned or reading.owned & described)
    return (
        "problem" if reading.has_problem and (reading.label == "order_status" or is_in_it) else None
    )


def _about_the_request(held: Held, reading: Reading) -> str | None:
    """A message that takes back or corrects the request that waits for approval."""
    is_request = reading.label in ("refund", "cancel")
    is_other = {*reading.order_ids} - {held.order_id} or reading.money.amount
    if reading.is_correction and not is_request and is_other:
        return held.action
    # With a refund waiting, "cancel that" is more likely about the request than the order.
    cancels_it = held.action == "refund" and reading.label == "cancel" and reading.points_at_it
    may_be = reading.withdraws or (reading.regrets and not is_request)
    return "withdraw" if may_be or cancels_it or reading.refuses == held.action else None


def _as_an_answer(reading: Reading, memory: Memory) -> str | None:
    if not (wish := memory.wish):
        return None
    if reading.refuses == wish.action:
        return "no"
    names_order = reading.order_ids or reading.guessed_ids
    if wish.question == "amount" and not wish.reminder:
        return "answer" if reading.money.amount and not names_order else None
    is_on_its_own = reading.asks_about or (reading.asks_status and reading.is_question)
    if wish.change and (is_on_its_own or (reading.asks_status and not reading.has_problem)):
        return None
    if names_order or reading.points_at_another:
        return "answer" if wish.action not in ("withdraw", "human") else None
    if not memory.is_asking:
        return None
    if wish.action == "refund" and reading.money and (reading.is_short or not reading.is_question):
        return "answer"
    if (reading.is_no or (reading.is_again and reading.is_negative)) and not reading.has_problem:
        return "no"
    if wish.question == "confirm":
        return _agreeing(memory) if reading.is_yes else None
    if wish.question == "retry":
        return (
            "answer"
            if reading.is_again or reading.is_yes or reading.label == "order_status"
            else None
        )
    describes_one = any(reading.words & described for described in memory.described().values())
    is_pointing = reading.points_at_it or (describes_one and not reading.is_question)
    return "answer" if wish.question == "order" and is_pointing else None
