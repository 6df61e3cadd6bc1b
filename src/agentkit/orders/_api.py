"""What the support system needs from a shop."""

from decimal import Decimal
from typing import Protocol, runtime_checkable

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

_CANCELLABLE = ("processing", "cancel_failed")
_REFUNDABLE = ("delivered", "partially_refunded", "refund_failed")


class Order(BaseModel):
    """An order, as the shop reports it.

    Attributes:
        id: The order number.
        status: `processing`, `shipped`, `delivered`, `cancelled`, `refunded`,
            `partially_refunded`, `refund_pending`, `refund_failed`, `cancel_pending`,
            `cancel_failed`, or the shop's own.
        total: What was paid, and so the most that refunds pay back.
        refunded: What has been paid back so far. Without it, an order gets one refund at most.
        currency: The currency of the total.
        customer_id: Whose it is.
        description: What was ordered.
        tracking: A tracking number or link.
        can_cancel: By default, while it is `processing`, and after a cancellation that failed.
        can_refund: By default, once it is `delivered`, and after a partial or failed refund.
        is_provisional: In the reply to a change: the shop has only accepted it, as with HTTP 202,
            and may make it later.
    """

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: str
    status: str
    total: Decimal = Field(ge=0)
    refunded: Decimal | None = Field(default=None, ge=0)
    currency: str = "USD"
    customer_id: str | None = None
    description: str | None = None
    tracking: str | None = None
    can_cancel: bool = Field(default_factory=lambda given: given["status"] in _CANCELLABLE)
    can_refund: bool = Field(default_factory=lambda given: given["status"] in _REFUNDABLE)
    is_provisional: bool = False

    @field_validator("refunded", mode="wrap")
    @classmethod
    def _only_a_sum(cls, value: object, check: ValidatorFunctionWrapHandler) -> object:
        # Some shops have a flag or a date of this name.
        try:
            return check(value)
        except ValidationError:
            return None

    @field_validator("status")
    @classmethod
    def _one_spelling(cls, status: str) -> str:
        return status.strip().lower().replace("canceled", "cancelled")


@runtime_checkable
class OrderApi(Protocol):
    """A shop's orders.

    A change that repeats an `idempotency_key` must not take effect again. One that the order does
    not allow raises `OrderRefusedError`. An outage raises an error that `is_transient` knows.
    Once a change has been made or is pending, `get` must show that.
    """

    def get(self, order_id: str) -> Order | None:
        """The order, or `None` if there is no such order."""

    def refund(self, order_id: str, *, amount: Decimal, idempotency_key: str) -> Order:
        """Pay the amount back, and return the order as it then stands."""

    def cancel(self, order_id: str, *, idempotency_key: str) -> Order:
        """Cancel the order, and return it as it then stands."""
