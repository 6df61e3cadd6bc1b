"""Take a wish for a change of one order as far as it can go: to a question, or to a request."""

from dataclasses import dataclass
from decimal import ROUND_DOWN, Decimal
from typing import Any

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
from agentkit.systems.support._memory import PERSON, Memory, Wish
from agentkit.systems.support._wishes import may_mean_a_part
from agentkit.systems.support.state import Change, Turn

_MONEY_IS_RETURNING = ("refund_pending", "cancelled", "cancel_pending")
_TO_REVIEWER = "If you reject this with a reason, the customer reads that reason."


@dataclass(frozen=True)
class Proposing:
    turn: Turn
    memory: Memory

    def problem(self, wish: Wish, order: Order) -> Command[Any]:
        text = f"I'm sorry to hear that. This is what our records say: {standing(order)}"
        if self.turn.held or not allows(order, "refund"):
            question = "Shall I pass this to a colleague?"
            return self.memory.ask(f"{text} {question}", wish.asking("confirm", offer="human"))
        question = f"Shall I ask for {_in_words('refund', order, None)}?"
        wish = wish.but(action="refund").doubting("action").asking("confirm", question, "refund")
        return self.memory.ask(
            f"{text} {question} I can also pass you to a colleague.", wish, [PERSON]
        )

    def change(self, wish: Wish, change: Change, order: Order) -> Command[Any]:
        if not allows(order, change):
            return self.explain(wish, change, order)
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
        return self.memory.ask(
            f"{standing(order)} {question}{other}", wish.asking("confirm", question, change)
        )

    def _ask_amount(self, wish: Wish, order: Order, limit: str) -> Command[Any]:
        question = f"How much of order {order.id} do you want refunded?"
        wish = wish.but(amount=None, currency=None, needs_amount=True).asking("amount", question)
        return self.memory.ask(f"{limit} {question}", wish)

    def explain(self, wish: Wish, change: Change, order: Order) -> Command[Any]:
        """The order's standing, and what can be done. The wish waits for a corrected number."""
        other: Change = "cancel" if change == "refund" else "refund"
        offered = next((each for each in (change, other) if allows(order, each)), None)
        text = standing(order)
        if order.status == PAST[change] and not offered:
            text = f"Order {order.id} was already {PAST[change]}, so there is nothing more to do."
        elif offered != change and order.status not in _MONEY_IS_RETURNING:
            text += f" It cannot be {PAST[change]}."
        if not offered:
            return self.memory.ask(text, wish.but(order_id=None).asking("order"), [PERSON])
        instead = "" if offered == change else " instead"
        question = f"Shall I ask for {_in_words(offered, order, None)}?"
        text += f" It can be {PAST[offered]}{instead}. {question}"
        return self.memory.ask(text, wish.asking("confirm", question, offered))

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


def _amount_of(wish: Wish, order: Order) -> Decimal | None:
    if wish.share is None:
        return wish.amount
    return (order.total * min(wish.share, Decimal(2))).quantize(Decimal("0.01"), ROUND_DOWN)


def _in_words(change: Change, order: Order, amount: Decimal | None) -> str:
    if change == "cancel":
        return f"the cancellation of all of order {order.id}"
    money = f"{change_of(order, change, amount).amount} {order.currency}"
    return f"a refund of {money} for order {order.id}"
