"""The billing system, as an MCP server over stdio. Its one argument is its database file.

It trusts its client, the app, to say whose account a call is for.
"""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from pydantic import Field

SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (
    tenant TEXT, number INTEGER, customer TEXT, item TEXT, paid INTEGER,
    PRIMARY KEY (tenant, number)
);
CREATE TABLE IF NOT EXISTS credits (
    idempotency_key TEXT PRIMARY KEY, tenant TEXT, number INTEGER, amount INTEGER
);
INSERT OR IGNORE INTO orders VALUES
    ('bookshop', 1001, 'customer', 'atlas', 60),
    ('bookshop', 1002, 'customer', 'dictionary', 35),
    ('bikeshop', 1001, 'customer', 'helmet', 90);
"""
ORDERS = """
SELECT number, item, paid, coalesce(sum(amount), 0) AS credited
FROM orders LEFT JOIN credits USING (tenant, number)
WHERE tenant = ? AND customer = ? GROUP BY number
"""

server = FastMCP("billing")


@server.tool
def list_orders(context: Context) -> str:
    """List the customer's orders, with what was paid and what has been credited."""
    with transaction() as db:
        orders = db.execute(ORDERS, account_of(context)).fetchall()
    line = "Order {number} ({item}): ${paid} paid, ${credited} credited."
    return "\n".join(line.format_map(order) for order in orders) or "There are no orders."


@server.tool
def issue_credit(
    order: int,
    amount: Annotated[int, Field(gt=0, description="In whole dollars")],
    idempotency_key: str,  # agentkit fills this in, and hides it from the model.
    context: Context,
) -> str:
    """Credit the customer for one of their orders."""
    tenant, customer = account_of(context)
    with transaction() as db:
        found = {row["number"]: row for row in db.execute(ORDERS, (tenant, customer))}.get(order)
        if not found:
            raise ToolError(f"The customer has no order {order}.")
        seen = db.execute("SELECT 1 FROM credits WHERE idempotency_key = ?", (idempotency_key,))
        if not seen.fetchone():
            if amount > (left := found["paid"] - found["credited"]):
                raise ToolError(f"At most ${left} can be credited on order {order}.")
            credit = (idempotency_key, tenant, order, amount)
            db.execute("INSERT INTO credits VALUES (?, ?, ?, ?)", credit)
    return f"Credited ${amount} on order {order} ({found['item']})."


def account_of(context: Context) -> tuple[str, str]:
    """From the request's `_meta`, which is in no tool's schema."""
    meta = (context.request_context and context.request_context.meta) or {}
    if not (meta.get("tenant") and meta.get("customer")):
        raise ToolError("Name the tenant and the customer in the request's _meta.")
    return meta["tenant"], meta["customer"]


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(sys.argv[1])) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("BEGIN IMMEDIATE")
        yield db


if __name__ == "__main__":
    Path(sys.argv[1]).parent.mkdir(exist_ok=True)
    with transaction() as db:
        db.executescript(SCHEMA)
    server.run(show_banner=False, log_level="WARNING")
