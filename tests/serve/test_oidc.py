"""`oidc_identify` as a dependency of a served app, against a provider on loopback."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Annotated

import httpx
import jwt
import pytest
from fastapi import Depends, FastAPI, HTTPException, Request, Response

from agentkit import ConfigurationError
from agentkit.serve import oidc_identify
from agentkit.serve._tokens import customer_id_in
from tests.support.identity import AUDIENCE, identity_provider, public_jwk
from tests.support.servers import wait_until
from tests.support.web import serving

SECRET = "a secret that is long enough for HS256"


@pytest.fixture
def provider():
    with identity_provider() as provider:
        yield provider


@pytest.fixture
def clock():
    return SimpleNamespace(now=0)


@pytest.fixture
def serve(provider, clock):
    """Gives a function that asks the app who the bearer of a token is."""

    def serve(**settings):
        usual = {"issuer": provider.issuer, "audience": AUDIENCE, "timeout": 60}
        identify, app = oidc_identify(**usual | settings, clock=lambda: clock.now), FastAPI()

        @app.get("/")
        async def who(caller: Annotated[object, Depends(identify)]):
            return caller

        client = stack.enter_context(httpx.Client(base_url=stack.enter_context(serving(app))))
        return lambda token, scheme="Bearer": client.get(
            "/", headers={"Authorization": f"{scheme} {token}"} if token else {}, timeout=60
        )

    with ExitStack() as stack:
        yield serve
        provider.is_stalled = False


def test_a_token_gives_its_caller_and_the_keys_are_fetched_once(provider, serve):
    ask = serve(reviewer_roles=["finance", "support"], tenant_claim="org")
    assert ask(provider.token(42, roles=["finance", "x"], org=7, jti=1)).json() == {
        "name": "42",
        "roles": ["finance", "x"],
        "tenant": "7",
        "is_reviewer": True,
        "all_tenants": False,
    }
    for roles in (None, [], ["fin"], "finance-intern", ["finance support"]):
        assert ask(provider.token(roles=roles, org=0), "bearer").json()["is_reviewer"] is False
    assert provider.asked == ["discovery", "keys"]


def test_nobody_is_a_reviewer_by_default_and_given_keys_need_no_discovery(provider, serve):
    ask = serve(issuer="shop", jwks_url=provider.jwks_url, audience=["a", "b"], name_claim="email")
    token = provider.token(iss="shop", aud=["b", "c"], email="a@example.org", roles=["admin"])
    caller = ask(token).json()
    assert (caller["name"], caller["tenant"]) == ("a@example.org", None)
    assert not caller["is_reviewer"]
    assert provider.asked == ["keys"]


@pytest.mark.parametrize(
    ("path", "holding"),
    [
        ("scope", lambda value: {"scope": " ".join(value)}),
        ("realm_access.roles", lambda value: {"realm_access": {"roles": value}}),
        ("https://example.org/roles", lambda value: {"https://example.org/roles": value}),
        ("access.my.app.roles", lambda value: {"access": {"my": 1, "my.app": {"roles": value}}}),
    ],
)
def test_roles_and_tenant_are_found_where_providers_put_them(provider, serve, path, holding):
    caller = serve(roles_claim=path, reviewer_roles="pay")(provider.token(**holding(["a", "pay"])))
    assert (caller.json()["roles"], caller.json()["is_reviewer"]) == (["a", "pay"], True)
    assert serve(tenant_claim=path)(provider.token(**holding(["acme"]))).json()["tenant"] == "acme"


def test_a_refused_token_is_told_why_and_is_not_repeated(provider, serve):
    def token(**claims):
        return provider.token(**{"org": "acme"} | claims)

    provider.keys.append(public_jwk("second", use="enc"))
    good = jwt.decode(token(), options={"verify_signature": False})
    refused = [
        (None, "Authorization: Bearer"),
        ("MARK", "not valid"),
        (token(header={"kid": "first", "crit": ["MARK"]}), "not valid"),
        (token(exp="MARK"), "not valid"),
        (token(exp=time.time() - 3600), "expired"),
        (token(nbf=time.time() + 3600), "not valid yet"),
        (token(iss=f"{provider.issuer}/MARK"), "another issuer"),
        (token(aud="MARK"), "another audience"),
        *((token(**{name: None}), f"lacks the claim '{name}'") for name in good),
        *((token(sub=sub), "'sub' must be") for sub in ("", True, 1.5, ["MARK"], "MARK\x1b[2J")),
        *((token(org=org), "'org' must be") for org in ("", " ", False, {"MARK": {}})),
        *((token(org=org), "exactly one tenant") for org in ([], ["MARK", "acme"])),
        *((token(roles=roles), "list of roles") for roles in ({"MARK": 1}, [["MARK"]], 0)),
        (token(key="second", header={"kid": "first"}), "signature does not match"),
        (token(key="second"), "does not publish"),
        (token(header={"kid": "MARK"}), "does not publish"),
        (jwt.encode(good, SECRET, "HS256", {"kid": "first"}), "not signed with RS256"),
        (jwt.encode(good, None, "none", {"kid": "first"}), "not signed with RS256"),
    ]
    ask = serve(tenant_claim="org")
    for sent, reason in refused:
        response = ask(sent)
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert reason in response.json()["detail"]
        assert "MARK" not in response.text
        assert "eyJ" not in response.text
    assert ask(token(), "Basic").status_code == 401
    assert ask(token(header={})).status_code == 200


def test_a_new_key_is_fetched_but_unknown_ones_cannot_force_fetches(provider, serve, clock):
    ask = serve()
    for round_ in (1, 2):
        clock.now += 10
        unknown = (provider.token(header={"kid": str(n)}) for n in range(20))
        assert {ask(token).status_code for token in unknown} == {401}
        assert provider.asked.count("keys") == round_
    provider.keys.append(public_jwk("second"))
    clock.now += 10
    assert ask(provider.token(key="second")).status_code == 200


def test_a_name_that_the_audit_cannot_hold_is_refused_with_the_reason(provider, serve):
    assert "longer than 255" in serve()(provider.token("x" * 256)).text


@pytest.mark.parametrize("left", [["second"], []])
def test_a_withdrawn_key_stops_working(provider, serve, clock, left):
    ask, token = serve(), provider.token()
    assert ask(token).status_code == 200
    provider.keys = [*map(public_jwk, left)]
    clock.now += 300
    wait_until(lambda: ask(token).status_code == 401)
    assert provider.asked.count("keys") == 2


def test_a_stalled_provider_holds_up_only_those_with_a_new_key(provider, serve, clock):
    ask, known, new = serve(), provider.token(), provider.token(key="second")
    ask(known)
    provider.is_stalled, clock.now = True, 300
    provider.keys.append(public_jwk("second"))
    # More than FastAPI has threads.
    with ThreadPoolExecutor(50) as pool:
        waiting = [pool.submit(ask, new) for _ in range(50)]
        wait_until(lambda: provider.asked.count("keys") == 2)
        clock.now += 100
        assert ask(known).status_code == 200
        assert not any(each.done() for each in waiting)
        provider.is_stalled = False
    assert {each.result().status_code for each in waiting} == {200}
    assert provider.asked.count("keys") == 2


def test_a_caller_who_gives_up_leaves_the_fetch_to_others(provider):
    identify = oidc_identify(issuer=provider.issuer, audience=AUDIENCE, timeout=60)
    headers = [(b"authorization", f"Bearer {provider.token()}".encode())]
    request = Request({"type": "http", "headers": headers})
    provider.is_stalled = True
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(identify(request), 0.01))
    provider.is_stalled = False
    assert asyncio.run(identify(request)).name == "user-1"


def test_known_keys_outlast_an_outage_for_a_day(provider, serve, clock):
    ask, known = serve(), provider.token()
    ask(known)
    provider.fail()
    clock.now = 23 * 3600
    for _ in range(5):
        assert ask(provider.token(key="second")).status_code == 503
        assert ask(known).status_code == 200
    assert provider.asked.count("keys") == 2
    clock.now = 24 * 3600
    assert ask(known).status_code == 503
    provider.reply, clock.now = None, clock.now + 10
    assert ask(known).status_code == 200


@pytest.mark.parametrize(
    ("fault", "logged"),
    [
        ({"is_stalled": True}, "within 0.2 s"),
        ({"reply": Response(status_code=404)}, "404"),
        ({"reply": Response(status_code=302, headers={"Location": "/certs"})}, "302"),
        ({"reply": Response("<html>")}, "/certs is no JSON object"),
        ({"keys": "none"}, "JWK Set"),
        ({"discovery": {"issuer": "other"}}, "calls itself 'other'"),
        ({"discovery": {"jwks_uri": None}}, "Pass jwks_url"),
    ],
)
def test_keys_that_cannot_be_read_give_503_and_a_log_line(provider, serve, caplog, fault, logged):
    vars(provider).update(fault)
    response = serve(timeout=0.2 if provider.is_stalled else 60)(provider.token())
    assert (response.status_code, response.headers["Retry-After"]) == (503, "10")
    assert logged in caplog.text


def test_a_provider_that_has_stopped_gives_503(serve):
    with identity_provider() as stopped:
        pass
    assert serve(issuer=stopped.issuer)(stopped.token()).status_code == 503


@pytest.mark.parametrize(
    "setting",
    [
        {"issuer": "login.example.org"},
        {"issuer": None},
        {"audience": None},
        {"audience": []},
        {"audience": ""},
        {"jwks_url": "keys.json"},
        {"tenant_claim": ""},
        {"reviewer_roles": None},
        {"timeout": 0},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ConfigurationError, match=next(iter(setting))):
        oidc_identify(**{"issuer": "https://login.example.org", "audience": "api"} | setting)


def test_a_customers_token_may_have_a_number_as_subject():
    assert customer_id_in(jwt.encode({"sub": 7, "exp": time.time() + 3600}, SECRET), SECRET) == "7"
    with pytest.raises(HTTPException, match="401: The token has expired"):
        customer_id_in(jwt.encode({"sub": 7, "exp": 1}, SECRET), SECRET)
