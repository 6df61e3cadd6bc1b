"""What an order says: in words for the customer, and about the changes that it allows."""

from decimal import Decimal

from agentkit import Order
from agentkit.systems.support.state import Change, OrderChange

NOUN = {"refund": "refund", "cancel": "cancellation"}
PAST = {"refund": "refunded", "cancel": "cancelled"}

_STATUS = {
    "processing": "is being prepared and has not shipped yet",
    "shipped": "has shipped and is on its way",
    "delivered": "was delivered",
    "cancelled": "was cancelled",
    "cancel_pending": "has a cancellation pending",
    "cancel_failed": "had a cancellation that failed",
    "refunded": "was refunded",
    "partially_refunded": "was partly refunded",
    "refund_pending": "has a refund pending, which has not been paid yet",
    "refund_failed": "had a refund that failed",
}


def standing(order: Order) -> str:
    """The order's status, what was paid back of it, and its tracking."""
    what = f" ({order.description})" if order.description else ""
    is_partial = bool(order.refunded and order.refunded < order.total)
    status = "partially_refunded" if is_partial and order.status == "refunded" else order.status
    words = _STATUS.get(status, f"has the status “{status}”")
    sentences = [f"Order {order.id}{what} {words}."]
    # Some shops count a refund from the moment that it is asked for, and even after it has failed.
    if status == "refund_failed":
        sentences += [_counted(order)] if is_partial else []
    elif order.refunded and status not in ("refunded", "refund_pending"):
        share = f"{order.refunded} of" if is_partial else "All"
        sentences.append(f"{share} {order.total} {order.currency} has been refunded.")
    if order.tracking:
        sentences.append(f"Tracking: {order.tracking}")
    return " ".join(sentences)


def paid_before(order: Order) -> str:
    """A warning to go with a further refund, which may be the last one asked for again."""
    if not order.refunded:
        return ""
    paid = f"{order.refunded} of {order.total} {order.currency} has already been refunded."
    return f"{_counted(order) if order.status == 'refund_failed' else paid} This one comes on top."


def _counted(order: Order) -> str:
    money = f"{order.refunded} of {order.total} {order.currency}"
    return f"{money} is listed as refunded, which may include the refund that failed."


def refundable(order: Order) -> Decimal:
    """What is left to pay back. Nothing, if the order shows a refund and not its amount."""
    if not order.refunded and order.status == "refunded":
        return Decimal(0)
    if order.refunded is None and order.status == "partially_refunded":
        return Decimal(0)
    return max(order.total - (order.refunded or 0), Decimal(0))


def allows(order: Order, change: str) -> bool:
    """Whether the change can be asked for now. While one is pending, a second cannot."""
    if change == "refund":
        return order.can_refund and order.status != "refund_pending" and refundable(order) > 0
    return order.can_cancel and order.status not in ("cancel_pending", "cancelled")


def change_of(order: Order, action: Change, amount: Decimal | None = None) -> OrderChange:
    """The change to approve. A refund is of all that is left, unless `amount` is less.

    Raises:
        ValueError: The amount of a refund is not above zero, or is more than `refundable`.
    """
    about = {"action": action, "order_id": order.id, "currency": order.currency}
    if action == "cancel":
        return OrderChange.model_validate(about | {"amount": order.total})
    left = refundable(order)
    if amount is not None and not 0 < amount <= left:
        raise ValueError(f"{amount} cannot be refunded of order {order.id}, which has {left} left.")
    # The sum has the total's decimal places, so that 20 and 20.00 are the same change.
    amount = left if amount is None else amount.normalize() + left * 0
    return OrderChange.model_validate(
        about | {"amount": amount, "already_refunded": order.refunded or 0}
    )
