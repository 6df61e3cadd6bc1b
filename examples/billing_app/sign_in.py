"""The app's own sign-in, which knows nothing of agentkit. Yours takes its place.

It asks for no password, so anyone who reaches the app can be any of its users.
"""

import os
import secrets
import time
from dataclasses import dataclass
from typing import Annotated

import jwt
from fastapi import APIRouter, Body, Cookie, Depends, HTTPException, Request, Response

SECRET = os.environ.get("BILLING_SECRET") or secrets.token_urlsafe()
SESSION_SECONDS = 8 * 3600


@dataclass(frozen=True)
class User:
    shop: str
    login: str
    is_staff: bool


USERS = {
    "bookshop/customer": User("bookshop", "customer", is_staff=False),
    "bookshop/reviewer": User("bookshop", "reviewer", is_staff=True),
    "bikeshop/customer": User("bikeshop", "customer", is_staff=False),
    "bikeshop/reviewer": User("bikeshop", "reviewer", is_staff=True),
}

router = APIRouter(prefix="/session")


async def current_user(billing_session: Annotated[str, Cookie()] = "") -> User:
    try:
        return USERS[jwt.decode(billing_session, SECRET, ["HS256"])["sub"]]
    except (jwt.InvalidTokenError, KeyError):
        raise HTTPException(401, "Sign in on the app's front page first.") from None


SignedIn = Annotated[User, Depends(current_user)]


@router.get("")
async def who(user: SignedIn) -> User:
    return user


@router.post("")
async def sign_in(
    user: Annotated[str, Body(embed=True)], request: Request, response: Response
) -> User:
    if user not in USERS:
        raise HTTPException(401, f"There is no such user. Choose one of {', '.join(USERS)}.")
    session = jwt.encode({"sub": user, "exp": int(time.time()) + SESSION_SECONDS}, SECRET, "HS256")
    is_https = request.url.scheme == "https"
    response.set_cookie("billing_session", session, httponly=True, samesite="lax", secure=is_https)
    return USERS[user]


@router.delete("", status_code=204)
async def sign_out(response: Response) -> None:
    response.delete_cookie("billing_session")
