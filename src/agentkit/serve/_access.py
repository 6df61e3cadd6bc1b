"""Who is calling: a reviewer, a customer, a guest, or anyone at all in the demo."""

import os
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

import jwt
from fastapi import HTTPException, Request, Response
from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

from agentkit._common.files import read_rows
from agentkit._common.text import is_printable_line
from agentkit.errors import ConfigurationError

_SHORTEST_TOKEN = 16
_SHORTEST_SECRET = 32
_GUEST_COOKIE = "agentkit_guest"
_GUEST_SECONDS = 90 * 24 * 3600


class Reviewer(BaseModel):
    """A person who may answer requests.

    Attributes:
        name: What the audit calls them.
        token: Their bearer token, of at least 16 characters.
        roles: For a gate's policy.
    """

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True)

    name: str = Field(min_length=1, max_length=200)
    token: SecretStr
    roles: tuple[str, ...] = ()

    @field_validator("name")
    @classmethod
    def _fits_the_audit(cls, name: str) -> str:
        if not is_printable_line(name):
            raise ValueError("use printable characters on one line")
        return name

    @field_validator("token")
    @classmethod
    def _is_strong(cls, token: SecretStr) -> SecretStr:
        if not re.fullmatch(f"[!-~]{{{_SHORTEST_TOKEN},}}", token.get_secret_value()):
            raise ValueError(f"use at least {_SHORTEST_TOKEN} ASCII characters, with no spaces")
        return token

    @field_validator("roles", mode="before")
    @classmethod
    def _split(cls, roles: object) -> object:
        return re.findall(r"[^\s,;|]+", roles) if isinstance(roles, str) else roles


def load_reviewers(path: str | os.PathLike[str]) -> list[Reviewer]:
    """The reviewers of a CSV or JSON Lines file with `name`, `token` and optionally `roles`."""
    return [row.parsed(Reviewer) for row in read_rows(path, ("name", "token"), {"roles": ["role"]})]


@dataclass(frozen=True)
class Caller:
    """Staff reach every thread. Anyone else has an `owner`, and reaches only that one's."""

    name: str | None = None
    roles: tuple[str, ...] = ()
    owner: str | None = None
    customer_id: str | None = None

    @property
    def is_staff(self) -> bool:
        return self.owner is None

    def as_staff(self) -> Self:
        if self.customer_id and self.name:
            raise HTTPException(403, "This needs a reviewer's token.")
        if not self.is_staff:
            raise _unauthorized("This needs a reviewer's token.")
        return self


class Access:
    def __init__(self, reviewers: Iterable[Reviewer] | None, customer_secret: str | None) -> None:
        self.is_demo = reviewers is None
        known = list(reviewers or ())
        # By digest, so that the time of a look-up says nothing about a token.
        self._reviewers = {_digest(each.token.get_secret_value()): each for each in known}
        self._customer_secret = customer_secret
        if not self.is_demo and not known:
            raise ConfigurationError("reviewers is empty. Name one, or pass None for the demo.")
        if len(self._reviewers) < len(known):
            raise ConfigurationError("Two reviewers share a token. Give each their own.")
        if customer_secret is not None and (
            self.is_demo or len(customer_secret) < _SHORTEST_SECRET
        ):
            raise ConfigurationError(
                f"A customer secret needs reviewers too, and {_SHORTEST_SECRET} or more characters."
            )

    def caller(self, request: Request, response: Response) -> Caller:
        if self.is_demo:
            return Caller(name="demo")
        if not (header := request.headers.get("Authorization")):
            return self._guest(request, response)
        scheme, _, token = header.partition(" ")
        if scheme.lower() != "bearer":
            raise _unauthorized("Send the token as 'Authorization: Bearer TOKEN'.")
        if reviewer := self._reviewers.get(_digest(token.strip())):
            return Caller(name=reviewer.name, roles=reviewer.roles)
        return self._customer(token.strip())

    def _customer(self, token: str) -> Caller:
        if self._customer_secret is None:
            raise _unauthorized("The token is not valid.")
        try:
            claims = jwt.decode(
                token, self._customer_secret, ["HS256"], {"require": ["sub", "exp"]}, leeway=30
            )
        except jwt.InvalidTokenError:
            raise _unauthorized("The token is not valid, or has expired.") from None
        return Caller(name=claims["sub"], owner=claims["sub"], customer_id=claims["sub"])

    def _guest(self, request: Request, response: Response) -> Caller:
        if not (cookie := request.cookies.get(_GUEST_COOKIE)):
            response.set_cookie(
                _GUEST_COOKIE,
                cookie := secrets.token_urlsafe(),
                max_age=_GUEST_SECONDS,
                httponly=True,
                samesite="lax",
                secure=request.url.scheme == "https",
            )
        guest = f"guest-{_digest(cookie)[:32]}"
        # Where customers can sign in, a guest is a customer with no orders.
        return Caller(owner=guest, customer_id=guest if self._customer_secret else None)


def _digest(token: str) -> str:
    return sha256(token.encode()).hexdigest()


def _unauthorized(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
