"""The order agent: it looks orders up, and proposes changes that are wanted and can be made."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_DOWN, Decimal
from typing import Any, Literal

from langgraph.types import Command

from agentkit import Order
from agentkit.systems.support import _waiting
from agentkit.systems.support._amounts import is_in
from agentkit.systems.support._facts import (
    NOUN,
    PAST,
    allows,
    change_of,
    paid_before,
    refundable,
    standing,
)
from agentkit.systems.support._knowledge import Knowledge, numbered
from agentkit.systems.support._memory import PERSON, Memory, Wish, choices_for
from agentkit.systems.support._order_ids import PLACEHOLDER
from agentkit.systems.support._reading import Reading
from agentkit.systems.support._shop import Shop, ShopError
from agentkit.systems.support._wishes import may_mean_a_part, orders_meant, wish_after, with_money
from agentkit.systems.support.state import Change, SupportState, Turn

_MOST_ORDERS = 5
_MOST_CHOICES = 3
_MONEY_IS_RETURNING = ("refund_pending", "cancelled", "cancel_pending")
_OF_MINE = re.compile(r"\b(?:my|our|order|status)\b", re.I)
_WHICH = "Which order is it? Please send me the order number."
_TO_REVIEWER = "If you reject this with a reason, the customer reads that reason."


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
            return self._reply(text, _without_order(wish).but(queued=queued), queued)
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
        wish = wish.but(order_id=found.id)
        if wish.change:
            return self._change(wish, wish.change, found)
        return self._problem(wish, found) if wish.action == "problem" else self._status(wish, found)

    def _find(self, order_id: str) -> Order | None:
        """A shop's own pattern matches in any case, and its look-up may not."""
        spellings = dict.fromkeys([order_id, order_id.upper()])
        found = (self.shop.find(each, self.turn.customer_id) for each in spellings)
        return next(filter(None, found), None)

    def _ask_which(self, wish: Wish) -> Command[Any]:
        if wish.question:
            return self._reply(_WHICH, _without_order(wish))
        # With no order to point at, "Is it waterproof?" is about the shop's goods.
        is_general = wish.action == "order_status" and not _OF_MINE.search(self.turn.message)
        if is_general and self.knowledge.find(self.turn.message).answer:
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
        found = None if self.memory.orders else self.knowledge.find(self.turn.message).answer
        if found:
            text += f"\n\nFrom our FAQ: “{found.question}”\n{found.answer}"
            update = self._reply(text, wish).update
            return Command(update={**(update or {}), "source": found.id})
        faq = self._faq_choices(1 if self.reading.is_plain else _MOST_CHOICES)
        return self._reply(text + faq.pop("text", ""), wish, **faq)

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
        return self._reply(text, _without_order(self._or_open_change(wish)), [PERSON])

    def _status(self, wish: Wish, order: Order) -> Command[Any]:
        reading, text = self.reading, standing(order)
        if held := self.turn.held:
            # "Not confirmed" is out of date once the order shows the change.
            is_unchanged = not order.refunded and order.status in ("processing", "delivered")
            is_told = order.id == held.order_id and (held.request_id or is_unchanged)
            return self._side_reply(f"{text} {held.notice}" if is_told else text)
        if change := reading.asks_about:
            wish = with_money(wish.but(action=change).doubting("action"), reading)
            return (self._change if reading.money else self._explain)(wish, change, order)
        if reading.is_only_status:
            return self._side_reply(text)
        # It says more than the rules can read, and the status may be no answer to that.
        if reading.is_question and (faq := self._faq_choices(_MOST_CHOICES)):
            return self._side_reply(text + faq.pop("text"), **faq, may_remind=False)
        can = "ask for a refund or " if allows(order, "refund") else ""
        text += f" If something is wrong with it, I can {can}pass you to a colleague."
        return self._side_reply(text, choices=[PERSON])

    def _problem(self, wish: Wish, order: Order) -> Command[Any]:
        text = f"I'm sorry to hear that. This is what our records say: {standing(order)}"
        if self.turn.held or not allows(order, "refund"):
            question = "Shall I pass this to a colleague?"
            return self._reply(f"{text} {question}", wish.asking("confirm", offer="human"))
        question = f"Shall I ask for {_in_words('refund', order, None)}?"
        wish = wish.but(action="refund").doubting("action").asking("confirm", question, "refund")
        return self._reply(f"{text} {question} I can also pass you to a colleague.", wish, [PERSON])

    def _change(self, wish: Wish, change: Change, order: Order) -> Command[Any]:
        if not allows(order, change):
            return self._explain(wish, change, order)
        most = refundable(order)
        amount = _amount_of(wish, order) if change == "refund" else None
        wish = wish.but(amount=amount, share=None)
        if change == "refund" and (wish.needs_amount or not is_in(wish.currency, order.currency)):
            return self._ask_amount(wish, order, f"I can ask for up to {most} {order.currency}.")
        if amount is not None and not 0 < amount <= most:
            return self._ask_amount(wish, order, f"I can ask for at most {most} {order.currency}.")
        is_part = may_mean_a_part(wish, order.id, self.memory)
        if not (wish.doubts - {"amount" if amount == most else ""} or is_part):
            return self._propose(wish, change, order)
        question = f"Shall I ask for {_in_words(change, order, amount)}?"
        other = (
            " For a part of it, tell me the amount." if change == "refund" and not amount else ""
        )
        return self._reply(
            f"{standing(order)} {question}{other}", wish.asking("confirm", question, change)
        )

    def _ask_amount(self, wish: Wish, order: Order, limit: str) -> Command[Any]:
        question = f"How much of order {order.id} do you want refunded?"
        wish = wish.but(amount=None, currency=None, needs_amount=True).asking("amount", question)
        return self._reply(f"{limit} {question}", wish)

    def _explain(self, wish: Wish, change: Change, order: Order) -> Command[Any]:
        """The order's standing, and what can be done. The wish waits for a corrected number."""
        other: Change = "cancel" if change == "refund" else "refund"
        offered = next((each for each in (change, other) if allows(order, each)), None)
        text = standing(order)
        if order.status == PAST[change] and not offered:
            text = f"Order {order.id} was already {PAST[change]}, so there is nothing more to do."
        elif offered != change and order.status not in _MONEY_IS_RETURNING:
            text += f" It cannot be {PAST[change]}."
        if not offered:
            return self._reply(text, wish.but(order_id=None).asking("order"), [PERSON])
        instead = "" if offered == change else " instead"
        question = f"Shall I ask for {_in_words(offered, order, None)}?"
        text += f" It can be {PAST[offered]}{instead}. {question}"
        return self._reply(text, wish.asking("confirm", question, offered))

    def _propose(self, wish: Wish, action: Change, order: Order) -> Command[Any]:
        change = change_of(order, action, wish.amount)
        money = f"{change.amount} {change.currency}"
        warning = paid_before(order) if action == "refund" else ""
        further = "a further " if warning else ""
        what = f"Refund {further}{money} for order" if action == "refund" else "Cancel order"
        said = dict.fromkeys(filter(None, (wish.message, self.turn.message)))
        proposal = {
            "name": action,
            "args": change.model_dump(mode="json"),
            "description": f"{what} {order.id}"
            + (f" ({order.description})" if order.description else "")
            + (f". {warning.removesuffix('.')}" if warning else ""),
            "customer_message": "\n".join(said),
            "customer_id": self.turn.customer_id,
            "note_to_reviewer": _TO_REVIEWER,
        }
        text = (
            f"I have asked a colleague to approve the {NOUN[action]} of order {order.id} "
            f"({money}). Nothing changes until they do."
        )
        if warning:
            text += f" Please note: {warning} If you did not mean that, withdraw this request."
        rest = [each for each in wish.queued if each.upper() != order.id.upper()]
        later = (
            _waiting.for_later(Wish(action=action, order_id=rest[0], queued=rest)) if rest else None
        )
        update = self.memory.reply("order_agent", text, later, is_on_order=True, is_asking=False)
        return Command(goto="human_approval", update=update | {"change": proposal})

    def _unavailable(self, error: ShopError, wish: Wish, order_ids: list[str]) -> Command[Any]:
        named = " and ".join(order_ids)
        text = f"I can't reach our order system right now, so I could not look up {named}."
        if not error.is_transient:
            return Command(goto="escalation", update={"reply": text, "trouble": str(error)})
        self.memory = self.memory.but(order_id=order_ids[0])
        wish = wish.asking("retry", f"Shall I try {named} again?")
        text += " Nothing was changed. Please try again in a few minutes."
        return self._reply(text, wish, [PERSON])

    def _reply(
        self, text: str, wish: Wish | None, choices: Sequence[str] = (), **now: Any
    ) -> Command[Any]:
        now |= {"choices": [*choices_for(wish), *choices]}
        now |= {"is_on_order": bool(wish and wish.order_id)}
        return Command(update=self.memory.reply("order_agent", text, wish, **now))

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


def _amount_of(wish: Wish, order: Order) -> Decimal | None:
    if wish.share is None:
        return wish.amount
    return (order.total * min(wish.share, Decimal(2))).quantize(Decimal("0.01"), ROUND_DOWN)


def _in_words(change: Change, order: Order, amount: Decimal | None) -> str:
    if change == "cancel":
        return f"the cancellation of all of order {order.id}"
    money = f"{change_of(order, change, amount).amount} {order.currency}"
    return f"a refund of {money} for order {order.id}"


def _standing(order_id: str, order: Order | None) -> str:
    # Another customer's order gets the same words, so that they reveal nothing.
    return (
        standing(order) if order else f"I can't find order {order_id}. Could you check the number?"
    )
