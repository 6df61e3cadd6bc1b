"""A small shop in the checkpointer's database, with faults that can be switched on."""

import random
import time
from decimal import Decimal
from typing import Literal, get_args

from agentkit.errors import ConfigurationError, OrderRefusedError
from agentkit.store import Checkpointer, Session, open_checkpointer, open_tables

from ._api import Order

Fault = Literal["none", "down", "flaky", "slow", "lost_reply"]

_SLOW_SECONDS = 8
_TABLES = [
    """
    CREATE TABLE agentkit_shop (id TEXT PRIMARY KEY, fault TEXT NOT NULL);
    INSERT INTO agentkit_shop VALUES ('demo', 'none');
    CREATE TABLE agentkit_shop_changes (
        order_id TEXT PRIMARY KEY,
        idempotency_key TEXT NOT NULL,
        status TEXT NOT NULL,
        amount TEXT NOT NULL
    )
    """,
    """
    CREATE TABLE agentkit_shop_entries (
        order_id TEXT NOT NULL,
        idempotency_key TEXT NOT NULL,
        status TEXT NOT NULL,
        amount TEXT NOT NULL,
        PRIMARY KEY (order_id, idempotency_key)
    );
    INSERT INTO agentkit_shop_entries
        SELECT order_id, idempotency_key, status, amount FROM agentkit_shop_changes;
    DROP TABLE agentkit_shop_changes
    """,
]
_ORDERS = {
    row[0]: dict(zip(("id", "customer_id", "status", "total", "description"), row, strict=True))
    for row in [
        ("ORD-1001", "cust-1", "processing", "79.99", "wireless headphones"),
        ("ORD-1002", "cust-1", "delivered", "149.50", "standing desk lamp"),
        ("ORD-1003", "cust-2", "processing", "24.00", "two notebooks"),
        ("ORD-1004", "cust-2", "shipped", "59.00", "canvas backpack"),
    ]
}


class DemoShop:
    """An `OrderApi` with four orders. Its changes and its fault are shared by all processes.

    Args:
        checkpointer: Whose database keeps the shop. By default one in memory.
    """

    def __init__(self, checkpointer: Checkpointer | None = None) -> None:
        self._checkpointer = checkpointer or open_checkpointer("memory")
        self._database = open_tables(self._checkpointer, "shop", _TABLES)

    @property
    def fault(self) -> Fault:
        """What goes wrong with calls. Set it to switch a fault on or off.

        `down` fails every call and `flaky` half of them. `slow` takes 8 seconds. `lost_reply` makes
        a change and then times out.
        """
        (row,) = self._database.read(lambda s: s.execute("SELECT fault FROM agentkit_shop"))
        fault: Fault = row["fault"]
        return fault

    @fault.setter
    def fault(self, fault: Fault) -> None:
        if fault not in get_args(Fault):
            raise ConfigurationError(f"fault must be one of {get_args(Fault)}, not {fault!r}.")
        self._database.write(lambda session: session.update("agentkit_shop", "demo", fault=fault))

    def refunds(self) -> dict[str, Decimal]:
        """What was paid back in all, by order."""
        orders = self._database.read(lambda session: [_read(session, each) for each in _ORDERS])
        return {order.id: order.refunded for order in orders if order.refunded}

    def get(self, order_id: str) -> Order | None:
        """The order, or `None`."""
        self._misbehave()
        return self._database.read(lambda session: _find(session, order_id))

    def refund(self, order_id: str, *, amount: Decimal, idempotency_key: str) -> Order:
        """Refund a delivered order, or a part of what is left of it."""
        return self._change(order_id, "refunded", amount, idempotency_key)

    def cancel(self, order_id: str, *, idempotency_key: str) -> Order:
        """Cancel an order that has not shipped."""
        return self._change(order_id, "cancelled", Decimal(0), idempotency_key)

    def _change(self, order_id: str, status: str, amount: Decimal, key: str) -> Order:
        def change(session: Session) -> tuple[Order, bool]:
            session.execute("SELECT 1 FROM agentkit_shop FOR UPDATE")
            order = _find(session, order_id)
            query = "SELECT 1 FROM agentkit_shop_entries WHERE order_id = :id"
            if order and session.first(f"{query} AND idempotency_key = :key", id=order_id, key=key):
                return order, False
            if not (order and _allows(order, status, amount)):
                raise OrderRefusedError(f"Order {order_id} cannot be {status}.")
            row = {"idempotency_key": key, "status": status, "amount": str(amount)}
            session.insert("agentkit_shop_entries", order_id=order_id, **row)
            return _read(session, order_id), True

        self._misbehave()
        order, is_new = self._database.write(change)
        if is_new and self.fault == "lost_reply":
            raise TimeoutError("The demo shop's reply was lost.")
        return order

    def _misbehave(self) -> None:
        fault = self.fault
        if fault == "down" or (fault == "flaky" and random.random() < 0.5):
            raise ConnectionError("The demo shop is down.")
        if fault == "slow":
            time.sleep(_SLOW_SECONDS)


def _allows(order: Order, status: str, amount: Decimal) -> bool:
    if status == "cancelled":
        return order.can_cancel
    return order.can_refund and 0 < amount <= order.total - (order.refunded or 0)


def _find(session: Session, order_id: str) -> Order | None:
    return _read(session, order_id) if order_id in _ORDERS else None


def _read(session: Session, order_id: str) -> Order:
    query = "SELECT status, amount FROM agentkit_shop_entries WHERE order_id = :id"
    order, entries = _ORDERS[order_id], session.execute(query, id=order_id)
    refunded = sum(Decimal(entry["amount"]) for entry in entries)
    status = entries[0]["status"] if entries else order["status"]
    if 0 < refunded < Decimal(order["total"]):
        status = "partially_refunded"
    return Order.model_validate(order | {"status": status, "refunded": refunded})
