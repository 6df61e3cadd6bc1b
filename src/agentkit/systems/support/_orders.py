"""The order agent: it looks orders up, and proposes only changes that can be made."""

from dataclasses import dataclass
from typing import Any, Literal

from langgraph.types import Command

from agentkit import Order
from agentkit.systems.support._facts import NOUN, PAST, allows, change_of, standing
from agentkit.systems.support._intents import Reading
from agentkit.systems.support._order_ids import OrderIds
from agentkit.systems.support._shop import Shop, ShopError
from agentkit.systems.support.state import Change, SupportState, Turn, replying

_MOST_ORDERS = 5


@dataclass(frozen=True)
class OrderAgent:
    shop: Shop
    ids: OrderIds

    def handle(
        self, state: SupportState
    ) -> Command[Literal["human_approval", "escalation", "__end__"]]:
        turn = Turn(**state["turn"])
        intent = state["intent"] or state["routing"]["label"]
        change: Change | None = intent if intent in ("refund", "cancel") else None  # type: ignore[assignment]
        if change and turn.held:
            return _reply(f"{turn.held.notice} I can take another change once that is settled.")
        named = self.ids.find(turn.message, expected=True)
        order_ids = named or [*filter(None, [state["order_id"]])]
        if not order_ids:
            return _reply("Which order is it? Please send me the order number.", asked=intent)
        if len(order_ids) > (1 if change else _MOST_ORDERS):
            return _reply("I take one order at a time. Which one shall I start with?", asked=intent)
        try:
            orders = [self.shop.find(order_id, turn.customer_id) for order_id in order_ids]
        except ShopError as error:
            return _unavailable(error, order_ids[-1])
        if len(orders) > 1:
            return _reply("\n".join(map(_standing, order_ids, orders)), order_id=None)
        if (order := orders[0]) is None:
            return _reply(_standing(order_ids[0], None), asked=intent, order_id=None)
        if change and allows(order, change):
            return _proposal(order, change, turn)
        if turn.held:
            notice = turn.held.notice if order.id == turn.held.order_id else ""
            return _reply(f"{standing(order)} {notice}".strip(), order_id=order.id)
        return _explanation(order, change or Reading(turn.message, self.ids).asks_about())


def _reply(text: str, **more: Any) -> Command[Any]:
    return Command(update=replying("order_agent", text, **more))


def _standing(order_id: str, order: Order | None) -> str:
    if order is None:
        # Another customer's order gets the same words, so that they reveal nothing.
        return f"I can't find order {order_id}. Could you check the number?"
    return standing(order)


def _explanation(order: Order, change: str | None) -> Command[Any]:
    """The order's standing and, if a change came up, what can be done."""
    text, offered = standing(order), None
    if change and order.status != PAST[change]:
        other = "cancel" if change == "refund" else "refund"
        offered = next((each for each in (change, other) if allows(order, each)), None)
        if offered != change:
            text += f" It cannot be {PAST[change]}."
        if offered:
            instead = "" if offered == change else " instead"
            text += f" It can be {PAST[offered]}{instead}. Shall I ask for that?"
    elif change:
        text = f"Order {order.id} was already {PAST[change]}, so there is nothing more to do."
    return _reply(text, order_id=order.id, offered=offered)


def _proposal(order: Order, action: Change, turn: Turn) -> Command[Any]:
    change = change_of(order, action)
    money = f"{change.amount} {change.currency}"
    what = f"Refund {money} for order" if action == "refund" else "Cancel order"
    proposal = {
        "name": action,
        "args": change.model_dump(mode="json"),
        "description": f"{what} {order.id}{f' ({order.description})' if order.description else ''}",
        "customer_message": turn.message,
        "customer_id": turn.customer_id,
    }
    text = (
        f"I have asked a colleague to approve the {NOUN[action]} of order {order.id} ({money}). "
        "Nothing changes until they do."
    )
    update = replying("order_agent", text, order_id=order.id, change=proposal)
    return Command(goto="human_approval", update=update)


def _unavailable(error: ShopError, order_id: str) -> Command[Any]:
    text = f"I can't reach our order system right now, so I could not look up {order_id}."
    if error.is_transient:
        return _reply(
            f"{text} Nothing was changed. Please try again in a few minutes.", order_id=order_id
        )
    return Command(goto="escalation", update={"reply": text, "trouble": str(error)})
