"""Every call to the order API, behind one breaker."""

import operator
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from agentkit import (
    AgentKitError,
    CircuitBreaker,
    ConfigurationError,
    HttpOrderApi,
    Order,
    OrderApi,
    is_transient,
    resilient,
    safe_message,
)
from agentkit.systems.support.state import OrderChange

_Result = TypeVar("_Result")

_LONGEST_RETRY_WAIT = 3
_BRIEF_PAUSES = (0.5, 1, 1.5, 2)
_WATCH_PAUSES = (*_BRIEF_PAUSES, 3, 3, 4)


class ShopError(AgentKitError):
    def __init__(self, cause: Exception) -> None:
        super().__init__(f"The order API failed. {type(cause).__name__}: {safe_message(cause)}")
        self.is_transient = is_transient(cause)


class Shop:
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
        self._sleep = sleep or time.sleep
        self._patiently: Any = partial(resilient, max_wait=_LONGEST_RETRY_WAIT, sleep=sleep)
        guarded: Any = partial(self._patiently, breaker=breaker, timeout=timeout)
        # The wait for a connection is outside the timeout and the breaker: a queue is no outage.
        # In an outage the breaker opens, which empties the queue at once.
        limit = orders.max_connections if isinstance(orders, HttpOrderApi) else None
        in_turn: Any = resilient(operator.call, attempts=1, max_concurrency=limit)
        self._get = partial(in_turn, guarded(orders.get))
        self._get_once, self._refund, self._cancel = (
            partial(in_turn, guarded(call, attempts=1))
            for call in (orders.get, orders.refund, orders.cancel)
        )

    def find(self, order_id: str, customer_id: str | None) -> Order | None:
        """The order, if this customer may see it."""
        try:
            found = self._get(order_id)
            order = None if found is None else Order.model_validate(found, from_attributes=True)
        except Exception as error:
            raise ShopError(error) from error
        return order if order and customer_id in (None, order.customer_id) else None

    def glance(self, order_id: str) -> Order | None:
        """The order, if one request gets it."""
        try:
            return Order.model_validate(self._get_once(order_id), from_attributes=True)
        except Exception:
            return None

    def watch(self, order_id: str, *, briefly: bool = False) -> Iterator[Order]:
        """The order now and after each pause, for as long as a slow change is waited for."""
        pauses = _BRIEF_PAUSES if briefly else _WATCH_PAUSES
        deadline = time.monotonic() + sum(pauses)
        for pause in (0, *pauses):
            if time.monotonic() > deadline:
                return
            if pause:
                self._sleep(pause)
            if order := self.glance(order_id):
                yield order

    def send(self, change: OrderChange, idempotency_key: str) -> Any:
        """Ask for the change with one request, and give the reply as it came."""
        if change.action == "cancel":
            return self._cancel(change.order_id, idempotency_key=idempotency_key)
        return self._refund(change.order_id, amount=change.amount, idempotency_key=idempotency_key)

    def with_retries(self, attempt: Callable[[], _Result]) -> _Result:
        result: _Result = self._patiently(attempt)()
        return result
