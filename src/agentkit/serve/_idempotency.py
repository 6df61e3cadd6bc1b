"""The Idempotency-Key header, as the IETF's draft has it."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from hashlib import sha256
from typing import Annotated, Any
from uuid import NAMESPACE_OID, uuid4, uuid5

from fastapi import Depends, Header, HTTPException
from pydantic import BaseModel

from agentkit._common.json_data import jsonable
from agentkit._common.text import LONGEST_LABEL, is_label
from agentkit.errors import StoreError
from agentkit.serve._responses import status_of
from agentkit.serve._site import Visit
from agentkit.store import KeyedCall

_HELD_SECONDS = 15


async def _key(idempotency_key: Annotated[str | None, Header()] = None) -> str | None:
    """The draft puts the key in quotes, and most clients do not."""
    if (key := idempotency_key) is None:
        return None
    if quoted := re.fullmatch(r'"(.*)"', key):
        key = re.sub(r'\\(["\\])', r"\1", quoted[1])
    if not is_label(key):
        raise HTTPException(
            400, f"An Idempotency-Key has 1 to {LONGEST_LABEL} printable characters."
        )
    return key


Key = Annotated[str | None, Depends(_key)]


class Once:
    """One call, which a repeat of its key does not make again.

    Args:
        route: With the body, it is what a repeat must match.
        whose: Who shares keys; by default the caller has their own.

    Attributes:
        id: The key, made unique across callers. None if there is no key.
        new_thread_id: For a call that names no thread. A repeat gets the same.
    """

    def __init__(
        self, visit: Visit, key: str | None, route: str, body: BaseModel, whose: str | None = None
    ) -> None:
        self._site, caller = visit.site, visit.caller
        owner = [self._site.runner.name, caller.tenant, caller.is_reviewer, whose or caller.name]
        self.id = key and _digest([*owner, key])
        self.new_thread_id = str(uuid5(NAMESPACE_OID, self.id) if self.id else uuid4())
        self._fingerprint = _digest([route, body.model_dump(exclude_none=True)])

    async def reply(self, call: Callable[[], Awaitable[Any]], thread_id: str = "") -> Any:
        """What the first call with this key gave, as JSON data.

        Args:
            thread_id: The key stays taken for as long as this thread is kept, or else for a day.
        """
        return await self._site.background.finish(self._reply(thread_id, call))

    async def _reply(self, thread_id: str, call: Callable[[], Awaitable[Any]]) -> Any:
        if not self.id:
            return jsonable(await call())
        ledger = self._site.ledger
        keyed = KeyedCall(self.id, self._fingerprint, thread_id, uuid4().hex, _HELD_SECONDS)
        use = await ledger.offload(ledger.claim_key, keyed)
        if use.fingerprint != keyed.fingerprint:
            raise HTTPException(
                422, "This Idempotency-Key came with another request. Use a new one."
            )
        if use.reply is not None:
            return use.reply
        if use.attempt != keyed.attempt:
            advice = "The first request with this Idempotency-Key is still running. Try again."
            raise HTTPException(409, advice, {"Retry-After": "1"})
        try:
            reply = jsonable(await self._keeping(keyed, call()))
        except Exception as error:
            with suppress(StoreError):
                if status_of(error) < 500:  # Nothing was done, so the key is unused.
                    await ledger.offload(ledger.forget_key, keyed)
                else:
                    await ledger.offload(ledger.finish_key, keyed, None)
            raise
        await ledger.offload(ledger.finish_key, keyed, reply)
        return reply

    async def _keeping(self, keyed: KeyedCall, work: Awaitable[Any]) -> Any:
        task, ledger = asyncio.ensure_future(work), self._site.ledger
        while not (await asyncio.wait([task], timeout=_HELD_SECONDS / 3))[0]:
            with suppress(StoreError):
                await ledger.offload(ledger.claim_key, keyed)
        return task.result()


def _digest(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
