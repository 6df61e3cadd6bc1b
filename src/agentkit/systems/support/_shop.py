"""Every call to the order API, behind one breaker, and what the customer is told of a change."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from langgraph.errors import NodeError
from langgraph.graph import END
from langgraph.types import Command

from agentkit import (
    AgentKitError,
    Approval,
    CircuitBreaker,
    ConfigurationError,
    HttpOrderApi,
    Order,
    OrderApi,
    OrderRefusedError,
    is_transient,
    make_error_handler,
    resilient,
    safe_message,
)
from agentkit.systems.support._facts import NOUN, PAST
from agentkit.systems.support.state import OrderChange, SupportState, replying

_LONGEST_RETRY_WAIT = 3


class ShopError(AgentKitError):
    def __init__(self, cause: Exception) -> None:
        super().__init__(f"The order API failed. {type(cause).__name__}: {safe_message(cause)}")
        self.is_transient = is_transient(cause)


class Shop:
    """Called with an approved change, it makes that change."""

    def __init__(
        self,
        orders: OrderApi,
        breaker: CircuitBreaker,
        timeout: float,
        sleep: Callable[[float], object] | None,
    ) -> None:
        if not isinstance(orders, OrderApi):
            raise ConfigurationError(
                f"orders needs get, refund and cancel. Got a {type(orders).__name__}; "
                "for a URL, pass HttpOrderApi(url)."
            )
        guarded: Any = partial(
            resilient, breaker=breaker, timeout=timeout, max_wait=_LONGEST_RETRY_WAIT, sleep=sleep
        )
        # The wait for a connection is outside the timeout and the breaker: a queue is no outage.
        # In an outage the breaker opens, which empties the queue at once.
        limit = orders.max_connections if isinstance(orders, HttpOrderApi) else None
        in_turn: Any = resilient(operator.call, attempts=1, max_concurrency=limit)
        self._get, self._refund, self._cancel = (
            partial(in_turn, guarded(call)) for call in (orders.get, orders.refund, orders.cancel)
        )

    def find(self, order_id: str, customer_id: str | None) -> Order | None:
        """The order, if this customer may see it."""
        try:
            found = self._get(order_id)
            order = None if found is None else Order.model_validate(found, from_attributes=True)
        except Exception as error:
            raise ShopError(error) from error
        return order if order and customer_id in (None, order.customer_id) else None

    def __call__(self, idempotency_key: str, **approved: Any) -> None:
        # No fallback here: the ledger would take its result for a change that was made.
        change = OrderChange(**approved)
        if change.action == "refund":
            self._refund(change.order_id, amount=change.amount, idempotency_key=idempotency_key)
        else:
            self._cancel(change.order_id, idempotency_key=idempotency_key)


def after_decision(approval: Approval) -> dict[str, Any]:
    if approval["status"] == "approved":
        return {}
    change = OrderChange(**approval["args"])
    how = "was not approved in time" if approval["status"] == "expired" else "was not approved"
    text = f"I'm sorry, the {NOUN[change.action]} of order {change.order_id} {how}."
    return replying("order_agent", f"{text} Nothing was changed.")


def after_change(approval: Approval) -> dict[str, Any]:
    change = OrderChange(**approval["args"])
    if approval["outcome"] == "duplicate":
        text = (
            f"Order {change.order_id} was already {PAST[change.action]}, so I did not do it again."
        )
    elif change.action == "refund":
        text = (
            f"Order {change.order_id} is refunded: {change.amount} {change.currency} is on its way."
        )
    else:
        text = f"Order {change.order_id} is now cancelled."
    return replying("order_agent", text, escalated=False)


def after_failure(state: SupportState, error: NodeError) -> Command[str]:
    """A refusal ends the matter. After any other failure the approval waits for a retry."""
    if isinstance(error.error, OrderRefusedError):
        change = OrderChange(**(state["change"] or {})["args"])
        text = f"I'm sorry, order {change.order_id} can no longer be {PAST[change.action]}."
        return Command(goto=END, update=replying("order_agent", f"{text} I changed nothing."))
    handler = make_error_handler(
        on_retry="carry_out", on_escalate="follow_up", max_failures=1, update=_promise_follow_up
    )
    return handler(state, error)


def _promise_follow_up(state: SupportState, failure: dict[str, Any]) -> dict[str, Any]:
    change = OrderChange(**(state["change"] or {})["args"])
    text = (
        f"The {NOUN[change.action]} of order {change.order_id} is approved, but our order system "
        "has not confirmed it. A colleague will follow up, and it will not be done twice."
    )
    return replying("order_agent", text, escalated=True)


def unconfirmed(state: SupportState) -> str:
    what = (state["change"] or {})["description"]
    return f"The order API has not confirmed an approved change: {what}. A retry is safe."


def after_giving_up(state: SupportState) -> dict[str, Any]:
    change = OrderChange(**(state["change"] or {})["args"])
    return {
        "reply": f"I could not confirm the {NOUN[change.action]} of order {change.order_id}.",
        "trouble": f"An approved {NOUN[change.action]} of {change.order_id} was given up, and may "
        "or may not have happened.",
    }
