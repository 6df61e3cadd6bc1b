"""What an order shows of one change, and the report that the ledger keeps of that."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from agentkit import Order
from agentkit.systems.support._facts import PAST, allows, refundable, standing
from agentkit.systems.support.state import OrderChange

Shown = Literal["made", "pending", "failed", "other", "nothing"]
"""`other` is a refund of another amount."""

Finding = Literal[
    "made",
    "pending",
    "accepted",
    "failed",
    "ignored",
    "refused",
    "made_before",
    "pending_before",
    "overtaken",
]
"""How a change ended. Only the first three have had an effect, or may still have one.

`accepted` met no objection, but the order does not show it. `ignored` was answered for good with an
unchanged order. The last three were not sent, because the order had changed by other means.
"""


class Report(BaseModel):
    """The result of carrying a change out.

    Attributes:
        status: The inbox looks for `pending` under this name.
        standing: The order as it was last seen, in words for the customer.
        is_partial: Whether a refund leaves some of the total.
        can_ask_again: Whether the order then allowed a change of this kind.
        is_tracked: Whether the order itself, and not only a reply, has shown it as pending.
    """

    status: Finding
    amount: Decimal
    standing: str = ""
    is_partial: bool = False
    can_ask_again: bool = False
    is_tracked: bool = False

    @classmethod
    def on(cls, change: OrderChange, finding: Finding, order: Order | None) -> Self:
        report = cls(status=finding, amount=change.amount)
        if order:
            report.standing, report.can_ask_again = standing(order), allows(order, change.action)
            report.is_partial = is_partial(change, order)
        return report

    @classmethod
    def read(cls, result: Any) -> Self | None:
        """None for a result that 0.2.0 stored, or that a person gave."""
        try:
            return cls.model_validate(result)
        except ValidationError:
            return None


def shown_by(order: Order, change: OrderChange) -> Shown:
    """The status goes before the sum, in which some shops count a refund that was not paid."""
    if order.status == f"{change.action}_pending":
        return "pending"
    if order.status == f"{change.action}_failed":
        return "failed"
    if change.action == "refund" and (order.refunded or change.already_refunded):
        if paid := paid_since(order, change):
            return "made" if paid == change.amount else "other"
    elif order.status == PAST[change.action]:
        return "made"
    elif change.action == "refund" and order.status == "partially_refunded":
        return "made" if is_partial(change, order) else "other"
    return "nothing"


def paid_since(order: Order, change: OrderChange) -> Decimal:
    """How far the order's sum has moved since a refund was asked for."""
    if change.action == "cancel":
        return Decimal(0)
    return (order.refunded or 0) - change.already_refunded


def is_partial(change: OrderChange, order: Order) -> bool:
    return change.action == "refund" and change.already_refunded + change.amount < order.total


def can_show(order: Order, change: OrderChange) -> bool:
    """Without `refunded`, an order may look the same before and after a partial refund."""
    return order.refunded is not None or not is_partial(change, order)


def is_open_to(order: Order, change: OrderChange) -> bool:
    """Whether the change, as it was approved, is still to be made."""
    if shown_by(order, change) not in ("nothing", "failed") or not allows(order, change.action):
        return False
    is_covered = change.amount <= refundable(order) and change.currency == order.currency
    return change.action == "cancel" or (is_covered and not paid_since(order, change))


def rules_out(order: Order, change: OrderChange) -> bool:
    """Whether a call that is still on its way can no longer succeed."""
    return (
        change.action == "cancel"
        and order.status in ("shipped", "delivered")
        and not order.can_cancel
    )


def order_in(reply: Any, before: Order, change: OrderChange) -> Order | None:
    """The order in the reply to a change. A shop's own class may return anything, or nothing."""
    try:
        return Order.model_validate(reply, from_attributes=True)
    except ValidationError:
        status = reply.get("status") if isinstance(reply, Mapping) else None
    if status in (f"{change.action}_pending", f"{change.action}_failed"):
        return Order.model_validate(before.model_dump(exclude_unset=True) | {"status": status})
    if status == PAST[change.action]:
        paid = change.already_refunded + change.amount if change.action == "refund" else None
        return before.model_copy(update={"status": status, "refunded": paid})
    return None
