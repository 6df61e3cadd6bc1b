"""Somebody's own app with the API in it, and a client's view of its streams."""

import json
from contextlib import asynccontextmanager, contextmanager
from typing import Annotated

import httpx
from fastapi import FastAPI, Header, HTTPException

from agentkit.serve import Caller, make_api, sweeping
from tests.support.web import serving


def identify(x_user: Annotated[str, Header()] = ""):
    """`name@tenant`. A name that begins with `customer` is no reviewer."""
    if not x_user:
        raise HTTPException(401)
    name, _, tenant = x_user.partition("@")
    return Caller(
        name,
        tenant=tenant or None,
        is_reviewer=not name.startswith("customer"),
        all_tenants=name == "operator",
    )


def host_app(runner, is_mounted=False, **options):
    @asynccontextmanager
    async def lifespan(app):
        async with sweeping(runner, seconds=0.2):
            yield

    app = FastAPI(lifespan=None if "workers" in options else lifespan)
    api = make_api(runner, **{"identify": identify, **options})
    if is_mounted:
        app.mount("/a", inner := FastAPI())
        inner.include_router(api, prefix="/gent")
    else:
        app.include_router(api, prefix="/a/gent")
    return app


class Client(httpx.Client):
    def start(self, input, thread_id="t", path="/runs", headers=None, **more):
        return self.post(
            path, json={"input": input, "thread_id": thread_id, **more}, headers=headers
        )

    def answer(self, request, answer="approve", **options):
        return self.post(f"/inbox/{request['id']}", json={"answer": answer}, **options)

    @contextmanager
    def following(self, path, body=None, **options):
        with self.stream("POST" if body else "GET", path, json=body, **options) as response:
            assert response.status_code == 200, response.read()
            yield events_in(response)


@contextmanager
def hosting(runner, **options):
    """Gives a maker of clients."""
    with serving(host_app(runner, **options)) as url:
        made = []

        def client(user="lead"):
            made.append(Client(base_url=f"{url}/a/gent", headers={"X-User": user}, timeout=60))
            return made[-1]

        client.url = f"{url}/a/gent"
        try:
            yield client
        finally:
            for each in made:
                each.close()


def events_in(response):
    number = None
    for line in response.iter_lines():
        field, _, value = line.partition(": ")
        if field == "id":
            number = int(value)
        elif field == "data":
            yield json.loads(value) | {"id": number}
            number = None


def text_of(events):
    return "".join(event["text"] for event in events if event["type"] == "token")
