"""The order agent: it finds the order that a message is about, and says how it stands."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from langgraph.types import Command

from agentkit import FaqEntry, Order
from agentkit.systems.support import _waiting
from agentkit.systems.support._facts import (
    NOUN,
    allows,
    standing,
)
from agentkit.systems.support._knowledge import Knowledge, numbered
from agentkit.systems.support._memory import PERSON, Memory, Wish
from agentkit.systems.support._order_ids import PLACEHOLDER
from agentkit.systems.support._proposing import Proposing
from agentkit.systems.support._reading import Reading
from agentkit.systems.support._shop import Shop, ShopError
from agentkit.systems.support._wishes import orders_meant, wish_after, with_money
from agentkit.systems.support.state import SupportState, Turn

_MOST_ORDERS = 5
_MOST_CHOICES = 3

_OF_MINE = re.compile(r"\b(?:my|our|order|status)\b", re.I)
_WHICH = "Which order is it? Please send me the order number."


@dataclass(frozen=True)
class OrderAgent:
    shop: Shop
    knowledge: Knowledge

    def handle(
        self, state: SupportState
    ) -> Command[Literal["human_approval", "knowledge_agent", "escalation", "__end__"]]:
        turn, memory = Turn(**state["turn"]), Memory.of(state)
        reading = Reading.of(state, self.knowledge.ids, memory)
        intent = state["intent"] or str(state["routing"]["label"])
        offered = memory.wish.offer if memory.wish and intent == "yes" else None
        if offered == "human":
            return Command(goto="escalation")
        if intent == "withdraw" or offered == "withdraw":
            return Command(update=_waiting.withdraw(intent, turn, reading, memory))
        order_turn = _OrderTurn(self.shop, self.knowledge, turn, reading, memory)
        if not turn.withdrawn:
            return order_turn.answer(wish_after(intent, turn.message, reading, memory))
        text, wish = _waiting.withdrawn(turn.withdrawn), memory.wish
        if wish and wish.question == "retry":  # It is to take the place of that request.
            return _opening_with(text, order_turn.answer(wish))
        return Command(update=memory.reply_and_remind("order_agent", text, is_on_order=True))


@dataclass
class _OrderTurn:
    shop: Shop
    knowledge: Knowledge
    turn: Turn
    reading: Reading
    memory: Memory

    def answer(self, wish: Wish) -> Command[Any]:
        if self.turn.must_sign_in:
            return self._ask_with_faq("Please sign in first, so that I can see your orders.", None)
        order_ids, is_said = orders_meant(wish, self.reading, self.memory)
        if (held := self.turn.held) and wish.change:
            wish = wish.but(order_id=order_ids[0] if len(order_ids) == 1 else None)
            return Command(update=_waiting.put_off(held, wish, self.reading, self.memory))
        if not order_ids:
            return self._ask_which(wish)
        if len(order_ids) > (1 if wish.change else _MOST_ORDERS):
            text = "I take one order at a time. Which one shall I start with?"
            queued = order_ids[:_MOST_ORDERS] if wish.change else []
            return self.memory.ask(text, _without_order(wish).but(queued=queued), queued)
        wish = wish.but(order_id=order_ids[0], more_ids=order_ids[1:]).doubting(
            "order", not is_said
        )
        try:
            orders = [*map(self._find, order_ids)]
        except ShopError as error:
            return self._unavailable(error, wish, order_ids)
        for order in filter(None, orders):
            self.memory = self.memory.about(order.id, order.description)
        if len(orders) > 1:
            self.memory = self.memory.but(order_id=None)
            return self._side_reply("\n".join(map(_standing, order_ids, orders)))
        if (found := orders[0]) is None:
            return self._not_found(wish, order_ids[0], is_said)
        wish, proposing = wish.but(order_id=found.id), Proposing(self.turn, self.memory)
        if wish.change:
            return proposing.change(wish, wish.change, found)
        return (
            proposing.problem(wish, found)
            if wish.action == "problem"
            else self._status(wish, found)
        )

    @cached_property
    def _faq_answer(self) -> FaqEntry | None:
        return self.knowledge.find(self.turn.message).answer

    def _find(self, order_id: str) -> Order | None:
        """A shop's own pattern matches in any case, and its look-up may not."""
        spellings = dict.fromkeys([order_id, order_id.upper()])
        found = (self.shop.find(each, self.turn.customer_id) for each in spellings)
        return next(filter(None, found), None)

    def _ask_which(self, wish: Wish) -> Command[Any]:
        if wish.question:
            return self.memory.ask(_WHICH, _without_order(wish))
        # With no order to point at, "Is it waterproof?" is about the shop's goods.
        is_general = wish.action == "order_status" and not _OF_MINE.search(self.turn.message)
        if is_general and self._faq_answer:
            return Command(goto="knowledge_agent", update={"intent": "faq"})
        if wish.change and "action" in wish.doubts:
            text = f"{_WHICH} Then I can ask for its {NOUN[wish.change]}."
            return self._ask_with_faq(text, _without_order(wish).but(names_change=True))
        return self._ask_with_faq(_WHICH, _without_order(self._or_open_change(wish)))

    def _or_open_change(self, wish: Wish) -> Wish:
        """The number that comes next may be for the look-up, so the change is in doubt."""
        earlier = self.memory.wish
        is_open = earlier and earlier.change and earlier.reminder and not wish.change
        return earlier.doubting("action") if earlier and is_open else wish

    def _ask_with_faq(self, text: str, wish: Wish | None) -> Command[Any]:
        """A message that names no order may have been a general question."""
        found = None if self.memory.orders else self._faq_answer
        if found:
            text += f"\n\nFrom our FAQ: “{found.question}”\n{found.answer}"
            update = self.memory.ask(text, wish).update
            return Command(update={**(update or {}), "source": found.id})
        faq = self._faq_choices(1 if self.reading.is_plain else _MOST_CHOICES)
        return self.memory.ask(text + faq.pop("text", ""), wish, **faq)

    def _faq_choices(self, most: int) -> dict[str, Any]:
        message = self.knowledge.ids.masked(self.turn.message).replace(PLACEHOLDER, "it")
        if not (entries := self.knowledge.find(message).choices[:most]):
            return {}
        return {
            "text": f"\n\nOr is it a general question?\n{numbered(entries)}",
            "choices": [each.question for each in entries],
            "faq_choices": [each.id for each in entries],
        }

    def _not_found(self, wish: Wish, order_id: str, is_said: bool) -> Command[Any]:
        self.memory = self.memory.but(order_id=None)
        text = _standing(order_id, None) if is_said else _WHICH
        return self.memory.ask(text, _without_order(self._or_open_change(wish)), [PERSON])

    def _status(self, wish: Wish, order: Order) -> Command[Any]:
        reading, text = self.reading, standing(order)
        if held := self.turn.held:
            # "Not confirmed" is out of date once the order shows the change.
            is_unchanged = not order.refunded and order.status in ("processing", "delivered")
            is_told = order.id == held.order_id and (held.request_id or is_unchanged)
            return self._side_reply(f"{text} {held.notice}" if is_told else text)
        if change := reading.asks_about:
            proposing = Proposing(self.turn, self.memory)
            wish = with_money(wish.but(action=change).doubting("action"), reading)
            return (proposing.change if reading.money else proposing.explain)(wish, change, order)
        if reading.is_only_status:
            return self._side_reply(text)
        # It says more than the rules can read, and the status may be no answer to that.
        if reading.is_question and (faq := self._faq_choices(_MOST_CHOICES)):
            return self._side_reply(text + faq.pop("text"), **faq, may_remind=False)
        can = "ask for a refund or " if allows(order, "refund") else ""
        text += f" If something is wrong with it, I can {can}pass you to a colleague."
        return self._side_reply(text, choices=[PERSON])

    def _unavailable(self, error: ShopError, wish: Wish, order_ids: list[str]) -> Command[Any]:
        named = " and ".join(order_ids)
        text = f"I can't reach our order system right now, so I could not look up {named}."
        if not error.is_transient:
            return Command(goto="escalation", update={"reply": text, "trouble": str(error)})
        self.memory = self.memory.but(order_id=order_ids[0])
        wish = wish.asking("retry", f"Shall I try {named} again?")
        text += " Nothing was changed. Please try again in a few minutes."
        return self.memory.ask(text, wish, [PERSON])

    def _side_reply(self, text: str, **more: Any) -> Command[Any]:
        """A look-up is settled by it, and a change that is still open is not."""
        wish = self.memory.wish
        is_kept = wish and wish.change and self.reading.refuses != wish.action
        memory = self.memory if is_kept else self.memory.but(wish=None)
        more = {"is_on_order": True, "may_remind": not self.turn.held} | more
        return Command(update=memory.reply_and_remind("order_agent", text, **more))


def _opening_with(text: str, command: Command[Any]) -> Command[Any]:
    update = dict(command.update or {})
    update["reply"] = f"{text} {update['reply']}"
    if messages := update.get("messages"):
        update["messages"] = [messages[0] | {"content": update["reply"]}]
    return Command(goto=command.goto, update=update)


def _without_order(wish: Wish) -> Wish:
    what = f"Back to your {NOUN[wish.action]}" if wish.change else "Back to your order"
    return wish.but(order_id=None, more_ids=[]).asking("order", f"{what}: which order is it?")


def _standing(order_id: str, order: Order | None) -> str:
    # Another customer's order gets the same words, so that they reveal nothing.
    return (
        standing(order) if order else f"I can't find order {order_id}. Could you check the number?"
    )
