"""The knowledge agent: the FAQ, small talk, and messages that are not understood."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from langgraph.types import Command

from agentkit import Faq, FaqEntry, FaqResult
from agentkit.systems.support._memory import PERSON, Memory, Wish
from agentkit.systems.support._order_ids import OrderIds
from agentkit.systems.support._reading import Reading
from agentkit.systems.support.state import Change, SupportState, Turn

_OFFER = "I can answer questions about the shop, and check, cancel or refund an order."
_LOST = "Sorry, I did not understand that. If I cannot help, ask to talk to a person."
_MOST_FOR_A_MODEL = 40


@dataclass(frozen=True)
class Knowledge:
    """The FAQ, with the settings by which it answers.

    Attributes:
        least_confidence: Under it, a classifier's label counts for nothing.
        is_by_rules: Whether the rules route, whose doubt is only the FAQ's own.
    """

    faq: Faq
    threshold: float
    ids: OrderIds
    least_confidence: float
    is_by_rules: bool

    def answer(
        self, state: SupportState
    ) -> Command[Literal["order_agent", "escalation", "__end__"]]:
        turn, memory = Turn(**state["turn"]), Memory.of(state)
        intent = state["intent"] or self._label(state)
        if intent == "no":
            return _declined(turn, memory)
        if intent == "contact":
            text = "Thank you. My colleague will see that with the conversation."
            return _side_reply(turn, memory.but(contact="given"), text)
        if intent == "greeting":
            return _greeting(turn, memory)
        answer, choices = (
            self._entries_for(state, may_state=intent == "faq") if intent else (None, ())
        )
        wish, reading = memory.wish, Reading.of(state, self.ids, memory)
        if answer:
            return _stated(turn, memory, answer, reading.asks_about)
        is_asking = wish and wish.reminder and memory.is_asking and not memory.was_lost
        if wish and is_asking and not (reading.is_question and choices):
            if wish.question == "retry":
                return Command(goto="order_agent", update={"intent": "answer"})
            text = (
                "Please answer Yes or No, or ask for a person."
                if wish.question == "confirm"
                else _LOST
            )
            return _side_reply(turn, memory, text, choices=[PERSON], was_lost=True)
        if choices:
            return _offer(memory, choices)
        if reading.is_courtesy and not (reading.is_question or reading.has_problem):
            return _greeting(turn, memory)
        # A remark in mid-conversation is no reason to call a person. A second one is.
        is_remark = memory.turns > 1 and reading.is_sentence and not reading.is_question
        if intent and is_remark and not (memory.was_lost or reading.has_problem):
            return _side_reply(turn, memory, _LOST, choices=[PERSON], was_lost=True)
        is_faq = intent == "faq" and reading.is_question
        trouble = "No FAQ entry fits the question." if is_faq else "The message was not understood."
        return Command(goto="escalation", update={"trouble": trouble})

    def find(self, message: str) -> FaqResult:
        return self.faq.find(message, threshold=self.threshold)

    def entries_to_read(self, message: str) -> Sequence[FaqEntry]:
        """A small FAQ goes to a model whole, since the message may be in another language."""
        entries = self.faq.entries
        return entries if len(entries) <= _MOST_FOR_A_MODEL else self.find(message).choices

    def _label(self, state: SupportState) -> str | None:
        """`other` may still be offered choices. `None` is a doubt about an order or a person."""
        routing = state["routing"]
        label, is_sure = routing["label"], routing["confidence"] >= self.least_confidence
        if is_sure and (label in ("faq", "greeting") or (label == "no" and state.get("reading"))):
            return label
        if self.is_by_rules or routing["errors"]:
            return "faq"
        return "other" if label in ("faq", "other") else None

    def _entries_for(
        self, state: SupportState, *, may_state: bool
    ) -> tuple[FaqEntry | None, Sequence[FaqEntry]]:
        entries = {entry.id: entry for entry in self.faq.entries}
        if picked := entries.get(state["source"] or ""):
            return picked, ()
        found = self.find(state["turn"]["message"])
        by_model = entries.get((state.get("reading") or {}).get("faq_id") or "")
        if not by_model:
            return found.answer if may_state else None, found.choices
        # A model's choice is stated only where the FAQ's own matching bears it out.
        others = [each for each in found.choices if each.answer != by_model.answer]
        is_borne_out = may_state and len(others) < len(found.choices)
        return by_model if is_borne_out else None, [by_model, *others][:3]


def numbered(entries: Sequence[FaqEntry]) -> str:
    return "\n".join(f"{number}. {entry.question}" for number, entry in enumerate(entries, 1))


def _offer(memory: Memory, entries: Sequence[FaqEntry]) -> Command[Any]:
    which = "one of these" if entries[1:] else "this"
    text = f"Do you mean {which}?\n{numbered(entries)}\nIf not, I can pass you to a colleague."
    update = memory.reply_and_remind(
        "knowledge_agent",
        text,
        may_remind=False,
        choices=[*(entry.question for entry in entries), PERSON],
        faq_choices=[entry.id for entry in entries],
    )
    return Command(update=update)


def _stated(turn: Turn, memory: Memory, entry: FaqEntry, asks_about: Change | None) -> Command[Any]:
    text = f"{entry.answer}\n\nFrom our FAQ: “{entry.question}”"
    if asks_about and not (memory.wish and memory.wish.reminder):
        # An order number that follows "How do I cancel?" is offered that change.
        wish = Wish(action=asks_about, message=turn.message, doubts={"action"}).asking("order")
        reply: Command[Any] = Command(
            update=memory.reply("knowledge_agent", text, wish, is_asking=False)
        )
    else:
        reply = _side_reply(turn, memory, text)
    return Command(update={**(reply.update or {}), "source": entry.id})


def _greeting(turn: Turn, memory: Memory) -> Command[Any]:
    text = "Glad to help." if memory.wish and memory.wish.reminder else f"Glad to help. {_OFFER}"
    return _side_reply(turn, memory, turn.held.notice if turn.held else text)


def _declined(turn: Turn, memory: Memory) -> Command[Any]:
    wish, text = memory.wish, "All right, I have changed nothing."
    # The order was only our guess, so the next message may name the right one.
    kept = wish if wish and wish.change and "order" in wish.doubts else None
    if turn.held:
        text += f" {turn.held.notice}"
    elif kept:
        text += " If you mean another order, please send me its number."
    else:
        text += " Is there anything else?"
    if kept:
        kept = kept.but(order_id=None).asking("order")
    elif wish and wish.offer == "refund":  # Or it may name a smaller amount.
        kept = wish.but(action="refund").doubting("action").asking("amount")
    return Command(update=memory.reply("knowledge_agent", text, kept, is_asking=False))


def _side_reply(turn: Turn, memory: Memory, text: str, **more: Any) -> Command[Any]:
    # A change cannot be offered until the one that waits is settled.
    may_remind = not (turn.held and memory.wish and memory.wish.change)
    update = memory.reply_and_remind("knowledge_agent", text, may_remind=may_remind, **more)
    return Command(update=update)
