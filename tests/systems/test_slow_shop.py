"""A slow shop holds up only the conversations that need it, and is not taken for a dead one."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import pytest
from fastapi import FastAPI, Response

from agentkit import CircuitBreaker, HttpOrderApi, Runner, SupportChat, build_support_system
from tests.support.graphs import at_once
from tests.support.servers import wait_until
from tests.support.web import serving

WHERE, DELIVERED = "Where is ORD-1002?", "Order ORD-1002 was delivered."


@contextmanager
def held_shop():
    """It holds every request until `release()`, and then takes `delay` seconds over each."""
    app, released = FastAPI(), asyncio.Event()
    shop = SimpleNamespace(asked=0, busy=0, most_busy=0, delay=0, reply=None, release=lambda: None)

    @app.get("/orders/{order_id}")
    async def get(order_id: str):
        shop.release = partial(asyncio.get_running_loop().call_soon_threadsafe, released.set)
        shop.asked, shop.busy = shop.asked + 1, shop.busy + 1
        shop.most_busy = max(shop.most_busy, shop.busy)
        await released.wait()
        await asyncio.sleep(shop.delay)
        shop.busy -= 1
        return shop.reply or {"id": order_id, "status": "delivered", "total": "1.00"}

    with serving(app) as shop.url, ThreadPoolExecutor(200) as shop.customers:
        try:
            yield shop
        finally:
            shop.release()


def chat_on(saver, orders, timeout=120, **options):
    graph = build_support_system(
        checkpointer=saver, orders=orders, timeout=timeout, sleep=lambda seconds: None, **options
    )
    return SupportChat(Runner(graph))


def ask(shop, chat, customers):
    return [shop.customers.submit(chat.send, f"t{n}", WHERE) for n in range(customers)]


def test_200_chats_reach_the_shop_at_once_and_others_go_on(memory):
    with held_shop() as shop, HttpOrderApi(shop.url, timeout=120, max_connections=None) as orders:
        chat = chat_on(memory, orders)
        asked = ask(shop, chat, 200)
        wait_until(lambda: shop.busy == 200)
        assert chat.send("other", "What are your opening hours?").route == "knowledge_agent"
        assert chat.runner.inbox() == []
        shop.release()
        assert {each.result().reply for each in asked} == {DELIVERED}
    assert shop.asked == 200


@pytest.mark.parametrize("through_chat", [True, False])
def test_the_wait_for_a_connection_counts_against_no_timeout(memory, through_chat):
    with held_shop() as shop, HttpOrderApi(shop.url, timeout=1.5, max_connections=1) as orders:
        chat = chat_on(memory, orders, timeout=1.5, breaker=CircuitBreaker(failure_threshold=1))

        def find(n):
            return chat.send(f"t{n}", WHERE).reply if through_chat else orders.get("1").status

        # Each takes a tenth of the timeout, and the queue as a whole longer than it.
        shop.delay = 0.15
        found = shop.customers.submit(at_once, *(partial(find, n) for n in range(16)))
        wait_until(lambda: shop.busy)
        shop.release()
        assert set(found.result()) == {DELIVERED if through_chat else "delivered"}
    assert (shop.asked, shop.most_busy) == (16, 1)


def test_an_outage_empties_the_queue_without_more_requests(memory):
    with held_shop() as shop, HttpOrderApi(shop.url, timeout=120, max_connections=2) as orders:
        breaker = CircuitBreaker(failure_threshold=1, reset_seconds=600)
        asked = ask(shop, chat_on(memory, orders, breaker=breaker), 10)
        wait_until(lambda: shop.busy == 2)
        shop.reply = Response(status_code=503)
        shop.release()
        assert all("can't reach" in each.result().reply for each in asked)
    assert shop.asked == 2
