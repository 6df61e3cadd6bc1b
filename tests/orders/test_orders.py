from decimal import Decimal
from threading import Barrier

import pytest
from fastapi import FastAPI, Request, Response

from agentkit import (
    AgentKitError,
    DemoShop,
    HttpOrderApi,
    Order,
    OrderRefusedError,
    is_transient,
    open_checkpointer,
)
from agentkit.orders._demo import _TABLES
from agentkit.store import open_tables
from tests.support.graphs import at_once
from tests.support.web import order_api, serving

TOTAL = Decimal("149.50")


@pytest.fixture
def remote():
    app = order_api(DemoShop(), "secret-token")
    with serving(app) as url, HttpOrderApi(f"{url}/v1", token="secret-token\n") as client:
        yield client, app.state


@pytest.fixture(params=["demo", "http"])
def shop(request):
    return DemoShop() if request.param == "demo" else request.getfixturevalue("remote")[0]


def test_a_change_happens_once_and_only_where_the_order_allows(shop):
    assert [shop.get(f"ORD-100{n}").can_cancel for n in (1, 2, 3)] == [True, False, True]
    for _ in range(2):
        assert shop.refund("ORD-1002", amount=TOTAL, idempotency_key="a").status == "refunded"
    assert shop.cancel("ORD-1001", idempotency_key="b").status == "cancelled"
    for order_id in ("ORD-1002", "ORD-1003", "ORD-9"):
        with pytest.raises(OrderRefusedError):
            shop.refund(order_id, amount=TOTAL, idempotency_key="c")


def test_partial_refunds_stop_at_the_total(shop):
    def refund(amount, key):
        order = shop.refund("ORD-1002", amount=Decimal(amount), idempotency_key=key)
        return order.status, order.refunded

    assert [refund("20", key) for key in "aab"] == [("partially_refunded", n) for n in (20, 20, 40)]
    for amount in ("109.51", "0", "-1"):
        with pytest.raises(OrderRefusedError):
            refund(amount, "c")
    assert refund("109.50", "d") == ("refunded", TOTAL)


def test_a_shop_of_an_earlier_release_keeps_its_refunds_and_their_keys(saver):
    row = {"order_id": "ORD-1002", "idempotency_key": "a", "status": "refunded", "amount": "149.50"}
    open_tables(saver, "shop", _TABLES[:1]).write(
        lambda s: s.insert("agentkit_shop_changes", **row)
    )
    shop = DemoShop(saver)
    assert shop.refund("ORD-1002", amount=TOTAL, idempotency_key="a").status == "refunded"
    assert shop.refunds() == {"ORD-1002": TOTAL}


@pytest.mark.parametrize("refunded", [True, False, "2026-01-05", [], -1])
def test_a_refunded_field_that_is_no_sum_is_left_out(refunded):
    assert Order(id="1", status="delivered", total=5, refunded=refunded).refunded is None


@pytest.mark.parametrize("order_id", ["ORD-9", "..", "../orders/ORD-1001", "ORD-1001?x", "' OR 1"])
def test_an_id_is_only_an_id(shop, order_id):
    assert shop.get(order_id) is None


def test_shops_on_one_database_agree_and_pay_once(url):
    with open_checkpointer(url) as one, open_checkpointer(url) as other:
        shops = [DemoShop(one), DemoShop(other)] * 3
        results = at_once(
            *(
                lambda s=s, n=n: s.refund("ORD-1002", amount=TOTAL, idempotency_key=str(n))
                for n, s in enumerate(shops)
            )
        )
        assert sum(isinstance(result, OrderRefusedError) for result in results) == 5
        shops[0].fault = "down"
        with pytest.raises(ConnectionError):
            shops[1].get("ORD-1001")
        assert shops[1].refunds() == {"ORD-1002": TOTAL}


def test_the_client_keeps_its_connection_and_sends_the_key(remote):
    client, server = remote
    client.get("ORD-1001")
    client.cancel("ORD-1001", idempotency_key="k")
    assert [seen["key"] for seen in server.seen] == [None, "k"]
    assert len({seen["port"] for seen in server.seen}) == 1


@pytest.mark.parametrize(
    ("reply", "transient"),
    [
        (Response(status_code=503), True),
        (Response(status_code=409, headers={"Retry-After": "1"}), True),
        (Response('{"title": "A request is outstanding for this Idempotency-Key"}', 409), True),
        (Response(status_code=401), False),
        (Response(status_code=302, headers={"Location": "/v1/orders/ORD-1001"}), False),
    ],
)
def test_a_failure_is_no_refusal(remote, reply, transient):
    client, server = remote
    server.replies.append(reply)
    with pytest.raises(Exception) as raised:  # noqa: PT011
        client.cancel("ORD-1001", idempotency_key="k")
    assert not isinstance(raised.value, OrderRefusedError)
    assert is_transient(raised.value) == transient
    assert "secret-token" not in str(raised.value)


def test_a_reply_that_is_no_order_is_named(remote):
    client, server = remote
    server.replies.append({"id": 1, "status": "Canceled"})
    with pytest.raises(AgentKitError, match="no order: total"):
        client.get("1")


def test_connections_share_cookies_and_none_opens_after_closing():
    app, both = FastAPI(), Barrier(2, timeout=60)

    @app.get("/orders/{order_id}")
    def get(order_id: str, request: Request, response: Response):
        if order_id == "pair":
            both.wait()
        else:
            response.set_cookie("backend", "b7")
        return {"id": request.cookies.get("backend", "none"), "status": "shipped", "total": 1}

    with serving(app) as url, HttpOrderApi(url) as client:
        client.get("first")
        assert [order.id for order in at_once(*[lambda: client.get("pair")] * 2)] == ["b7", "b7"]
    with pytest.raises(RuntimeError, match="closed"):
        client.get("first")
