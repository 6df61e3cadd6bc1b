"""An OpenID Connect provider on loopback, which can rotate its keys, stall and fail."""

import asyncio
import time
from contextlib import contextmanager
from functools import cache

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from fastapi import FastAPI, Response
from jwt.algorithms import RSAAlgorithm

from tests.support.web import serving

AUDIENCE = "agent-api"


@cache
def private_key(name):
    return rsa.generate_private_key(65537, 2048)


def public_jwk(name, **fields):
    jwk = RSAAlgorithm.to_jwk(private_key(name).public_key(), as_dict=True)
    return jwk | {"kid": name, "use": "sig", "alg": "RS256"} | fields


class IdentityProvider:
    """It publishes `keys`, or answers with `reply`. `asked` has each document that was wanted."""

    def __init__(self):
        self.issuer, self.discovery = None, {}
        self.keys, self.reply, self.is_stalled = [public_jwk("first")], None, False
        self.asked = []
        self.app = FastAPI()

        @self.app.get("/realm/.well-known/openid-configuration")
        async def discover():
            self.asked.append("discovery")
            return {"issuer": self.issuer, "jwks_uri": self.jwks_url} | self.discovery

        @self.app.get("/certs")
        async def publish():
            self.asked.append("keys")
            while self.is_stalled:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            return self.reply or {"keys": self.keys}

    def fail(self):
        self.reply = Response(status_code=500)

    def token(self, sub="user-1", *, key="first", header=None, **claims):
        """A claim that is `None` is left out."""
        usual = {"iss": self.issuer, "aud": AUDIENCE, "sub": sub, "exp": time.time() + 3600}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        header = {"kid": key} if header is None else header
        return jwt.encode(claims, private_key(key), "RS256", header)

    def headers(self, sub="user-1", **claims):
        return {"Authorization": f"Bearer {self.token(sub, **claims)}"}


@contextmanager
def identity_provider():
    provider = IdentityProvider()
    with serving(provider.app) as url:
        provider.issuer, provider.jwks_url = f"{url}/realm", f"{url}/certs"
        try:
            yield provider
        finally:
            provider.is_stalled = False
