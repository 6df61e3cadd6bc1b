"""Loopback HTTP servers: any ASGI app, a shop's order API, and a webhook's receiver."""

import socket
import threading
from contextlib import contextmanager
from decimal import Decimal

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response

from agentkit import OrderRefusedError
from tests.support.servers import wait_until


@contextmanager
def serving(app):
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield url
        finally:
            server.should_exit = True
            thread.join()


def order_api(shop, token):
    """The documented contract over a `DemoShop`. `state.replies` are given first."""
    app = FastAPI()
    app.state.seen, app.state.replies = [], []

    @app.api_route("/v1/orders/{order_id}", methods=["GET"])
    @app.api_route("/v1/orders/{order_id}/{action}", methods=["POST"])
    async def handle(request: Request, order_id: str, action: str = ""):
        key = request.headers.get("Idempotency-Key")
        app.state.seen.append({"action": action, "key": key, "port": request.client.port})
        if request.headers.get("Authorization") != f"Bearer {token}":
            raise HTTPException(401)
        if app.state.replies:
            return app.state.replies.pop(0)
        try:
            if action == "refund":
                amount = Decimal((await request.json())["amount"])
                return shop.refund(order_id, amount=amount, idempotency_key=key)
            order = shop.cancel(order_id, idempotency_key=key) if action else shop.get(order_id)
        except OrderRefusedError:
            raise HTTPException(409) from None
        except OSError:
            raise HTTPException(503) from None
        return order or Response(status_code=404)

    return app


def receiver(*statuses):
    """Keeps each post's key and body in `state.posts`, and answers with `statuses` first."""
    app, statuses = FastAPI(), list(statuses)
    app.state.posts = []

    @app.post("/{path:path}")
    async def receive(request: Request):
        app.state.posts.append((request.headers.get("Idempotency-Key"), await request.json()))
        return Response(status_code=statuses.pop(0) if statuses else 204)

    return app
