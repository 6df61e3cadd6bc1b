"""Check a signed token, and say why one is refused without repeating any of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jwt
from fastapi import HTTPException

from agentkit._common.text import LONGEST_LABEL, is_printable_line

_CLOCK_SKEW_SECONDS = 30
# PyJWT's own messages can quote the token. A subclass comes before its base.
_REASONS = {
    jwt.ExpiredSignatureError: "The token has expired.",
    jwt.ImmatureSignatureError: "The token is not valid yet. Check the clocks.",
    jwt.InvalidSignatureError: "The token's signature does not match.",
    jwt.InvalidIssuerError: "The token is from another issuer ('iss').",
    jwt.InvalidAudienceError: "The token is for another audience ('aud').",
    jwt.InvalidTokenError: "The token is not valid.",
}


def unauthorized(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def bearer_token(authorization: str | None) -> str:
    """The token in the value of an Authorization header."""
    scheme, _, token = (authorization or "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise unauthorized("Send the token as 'Authorization: Bearer TOKEN'.")
    return token.strip()


def customer_id_in(token: str, secret: str) -> str:
    """The subject of a token that the shop signed with the shared secret."""
    return identifier(checked_claims(token, secret, "HS256")["sub"], "sub")


def checked_header(token: str, algorithm: str) -> dict[str, Any]:
    """The header of a token that claims to be signed with `algorithm`. It proves nothing yet."""
    with _explained():
        header = jwt.get_unverified_header(token)
    if header.get("alg") != algorithm:
        raise unauthorized(f"The token is not signed with {algorithm}.")
    return header


def checked_claims(
    token: str,
    key: jwt.PyJWK | str,
    algorithm: str,
    *,
    issuer: str | None = None,
    audience: Sequence[str] | None = None,
) -> dict[str, Any]:
    """The claims of a token that is signed with `key`, is current, and has a subject."""
    checked_header(token, algorithm)
    with _explained():
        return jwt.decode(
            token,
            key,
            [algorithm],
            # PyJWT would refuse ids that are numbers, as a database's often are.
            {"require": ["sub", "exp"], "verify_sub": False, "verify_jti": False},
            issuer=issuer,
            audience=audience,
            leeway=_CLOCK_SKEW_SECONDS,
        )


def identifier(value: object, claim: str) -> str:
    """A claim that names somebody, as text: 42 and "42" are the same."""
    if value is None:
        raise _lacks(claim)
    text = str(value) if type(value) in (str, int) else ""
    if not (text.strip() and is_printable_line(text)):
        raise unauthorized(f"The token's {claim!r} must be a line of text or a whole number.")
    if len(text) > LONGEST_LABEL:
        raise unauthorized(f"The token's {claim!r} is longer than {LONGEST_LABEL} characters.")
    return text


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except jwt.MissingRequiredClaimError as error:
        raise _lacks(error.claim) from None
    except jwt.InvalidTokenError as error:
        reason = next(text for kind, text in _REASONS.items() if isinstance(error, kind))
        raise unauthorized(reason) from None


def _lacks(claim: str) -> HTTPException:
    return unauthorized(f"The token lacks the claim {claim!r}.")
