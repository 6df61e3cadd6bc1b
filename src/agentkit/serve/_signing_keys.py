"""An identity provider's public keys, kept current without holding up a request.

PyJWT's own client blocks, fetches under the lock that known keys need too, and asks a provider
that is down again for every token.
"""

import asyncio
import logging
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import httpx
import jwt
from fastapi import HTTPException

from agentkit._common import forks
from agentkit._common.secrets import describe
from agentkit.errors import ConfigurationError

from ._tokens import unauthorized

logger = logging.getLogger("agentkit")

ALGORITHM = "RS256"

_SECONDS_BETWEEN_FETCHES = 10
_FRESH_SECONDS = 5 * 60
_TRUSTED_SECONDS = 24 * 3600

_Keys = dict[str | None, jwt.PyJWK]


class SigningKeys:
    """One fetch runs at a time, in a thread of its own, so any event loop can wait for it."""

    def __init__(
        self, issuer: str, jwks_url: str | None, timeout: float, clock: Callable[[], float]
    ) -> None:
        self._issuer, self._jwks_url, self._timeout, self._clock = issuer, jwks_url, timeout, clock
        self._keys: _Keys = {}
        self._fetched_at = -math.inf
        self._forget_fetch()
        forks.in_child(self._forget_fetch)

    def _forget_fetch(self) -> None:
        self._lock = threading.Lock()
        self._tried_at = -math.inf
        self._fetch: Future[bool] = Future()
        self._fetch.set_result(False)

    async def get(self, key_id: str | None) -> jwt.PyJWK:
        if key := self._known(key_id):
            if self._clock() - self._fetched_at >= _FRESH_SECONDS:
                self._latest_fetch()
            return key
        has_answered = await asyncio.wrap_future(self._latest_fetch())
        if key := self._known(key_id):
            return key
        if has_answered:
            raise unauthorized("The token is signed with a key that the issuer does not publish.")
        raise HTTPException(
            503,
            "The identity provider's keys could not be read. Try again.",
            {"Retry-After": str(_SECONDS_BETWEEN_FETCHES)},
        )

    def _known(self, key_id: str | None) -> jwt.PyJWK | None:
        if self._clock() - self._fetched_at >= _TRUSTED_SECONDS:
            return None
        keys = self._keys
        # A provider with one key need not name it.
        return next(iter(keys.values())) if key_id is None and len(keys) == 1 else keys.get(key_id)

    def _latest_fetch(self) -> Future[bool]:
        """Whether it succeeds. A new one starts unless the last is running or recent."""
        with self._lock:
            if self._fetch.done() and self._clock() - self._tried_at >= _SECONDS_BETWEEN_FETCHES:
                fetch: Future[bool] = Future()
                # A caller who hangs up must not cancel it for the others.
                fetch.set_running_or_notify_cancel()
                threading.Thread(
                    target=lambda: asyncio.run(self._refresh(fetch)),
                    name="agentkit-oidc",
                    daemon=True,
                ).start()
                self._fetch, self._tried_at = fetch, self._clock()
            return self._fetch

    async def _refresh(self, fetch: Future[bool]) -> None:
        try:
            # One deadline for it all: httpx's own would start again with every byte.
            async with httpx.AsyncClient(timeout=None) as client, asyncio.timeout(self._timeout):
                url = self._jwks_url or await _discover(client, self._issuer)
                self._keys = _signing_keys(await _get_object(client, url))
        except Exception as error:
            late = f"It did not answer within {self._timeout:g} s."
            cause = late if isinstance(error, TimeoutError) else describe(error)
            logger.error("The identity provider's keys could not be read. %s", cause)
            fetch.set_result(False)
        else:
            self._fetched_at = self._clock()
            fetch.set_result(True)


async def _discover(client: httpx.AsyncClient, issuer: str) -> str:
    found = await _get_object(client, f"{issuer.rstrip('/')}/.well-known/openid-configuration")
    if found.get("issuer") != issuer:
        raise ConfigurationError(
            f"The provider calls itself {found.get('issuer')!r}. Pass exactly that as issuer."
        )
    url = found.get("jwks_uri")
    schemes = ("https://",) if httpx.URL(issuer).scheme == "https" else ("https://", "http://")
    if not (isinstance(url, str) and url.startswith(schemes)):
        raise ConfigurationError("The provider names no HTTPS address as jwks_uri. Pass jwks_url.")
    return url


async def _get_object(client: httpx.AsyncClient, url: str) -> dict[str, Any]:
    response = (await client.get(url)).raise_for_status()
    try:
        return {**response.json()}
    except (ValueError, TypeError):
        raise ConfigurationError(
            f"{response.url.path} is no JSON object. Check issuer and jwks_url."
        ) from None


def _signing_keys(jwks: dict[str, Any]) -> _Keys:
    if jwks.get("keys") == []:  # All are withdrawn, which PyJWT would take for an error.
        return {}
    return {
        key.key_id: key
        for key in jwt.PyJWKSet.from_dict(jwks)
        if key.algorithm_name == ALGORITHM and key.public_key_use in ("sig", None)
    }
