"""Against oidc-provider-mock, on loopback."""

from contextlib import contextmanager
from datetime import timedelta

import httpx
import jwt
import pytest
from oidc_provider_mock import run_server_in_thread

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.identity.tokens import Authenticator
from knowledge_pipeline_tests.homes import ANALYST, call, texts
from knowledge_pipeline_tests.programs import free_port
from knowledge_pipeline_tests.serving import http_agent, key_of, served
from knowledge_pipeline_tests.web.visits import stranger, words

AUDIENCE = "knowledge"


@contextmanager
def provider(**options):
    with run_server_in_thread(**options) as server:
        yield f"http://localhost:{server.server_port}"


@pytest.fixture(scope="module")
def issuer():
    with provider() as url:
        yield url


def token(issuer, audience=AUDIENCE, **claims):
    httpx.put(f"{issuer}/users/someone", json={"email": ANALYST, "persona": "analyst", **claims}).raise_for_status()
    client = {"client_id": audience, "redirect_uri": "http://localhost/done"}
    asked = {**client, "response_type": "code", "scope": "openid email"}
    sent_back = httpx.post(f"{issuer}/oauth2/authorize", params=asked, data={"sub": "someone"}).headers["location"]
    grant = {**client, "grant_type": "authorization_code", "code": httpx.URL(sent_back).params["code"]}
    return httpx.post(f"{issuer}/oauth2/token", data=grant, auth=(audience, "secret")).json()["id_token"]


def authenticate(home, issuer, bearer, **settings):
    home.configure(oidc={"issuer": issuer, "audience": AUDIENCE, **settings})
    return Authenticator(home.runtime()).authenticate(bearer)


@pytest.mark.anyio
async def test_a_token_and_a_key_of_one_email_own_the_same_notes(home, issuer):
    home.configure(oidc={"issuer": issuer, "audience": AUDIENCE})
    with served(home) as url:
        async with http_agent(url, token(issuer, email="Analyst@Example.com")) as agent:
            await call(agent, "memory_write", text="The amount is in cents.")
        async with http_agent(url, key_of(home)) as agent:
            own = await call(agent, "memory_manage", command="list")
        metadata = httpx.get(f"{url}/.well-known/oauth-protected-resource/mcp").json()
    assert texts(own["memories"]) == ["The amount is in cents."]
    assert metadata["authorization_servers"] == [issuer]


def test_a_token_signs_in_to_the_pages_as_its_email_and_persona(home, issuer):
    home.configure(oidc={"issuer": issuer, "audience": AUDIENCE})
    browser = stranger(home.runtime())

    assert browser.post("/sign-in", data={"credential": token(issuer, "another audience")}).status_code == 403
    page = browser.post("/sign-in", data={"credential": token(issuer, email="Analyst@Example.com")})

    assert f"{ANALYST} analyst" in words(page)
    assert browser.get("/queue").status_code == 403


def test_a_claim_maps_to_the_persona_and_no_other_value_does(home, issuer):
    mapped = {"persona_claim": "groups", "personas": {"stewards": "admin", "data": "analyst"}}
    assert authenticate(home, issuer, token(issuer, groups=["data", "stewards"]), **mapped).persona == "admin"
    with pytest.raises(KnowledgeError, match="maps to no persona"):
        authenticate(home, issuer, token(issuer, groups=["admin"]), **mapped)
    assert authenticate(home, issuer, token(issuer, groups=["admin"]), default_persona="viewer").persona == "viewer"


def test_a_token_for_another_audience_from_another_issuer_unsigned_or_unverified_is_refused(home, issuer):
    claims = jwt.decode(token(issuer), options={"verify_signature": False})
    with provider() as other:
        foreign = token(other)
    renamed = token(issuer.replace("localhost", "127.0.0.1"))  # the same key, under another issuer's name
    unsigned = jwt.encode(claims, None, "none")
    for bearer in (token(issuer, "other"), foreign, renamed, unsigned, token(issuer, email_verified=False), "x.y.z"):
        with pytest.raises(KnowledgeError) as refused:
            authenticate(home, issuer, bearer)
        assert refused.value.kind is ErrorKind.FORBIDDEN


def test_an_expired_token_is_refused(home):
    with provider(access_token_max_age=timedelta(minutes=-5)) as issuer, pytest.raises(KnowledgeError, match="expired"):
        authenticate(home, issuer, token(issuer))


def test_a_provider_that_is_down_is_an_outage_and_not_a_bad_token(home, issuer):
    with pytest.raises(KnowledgeError) as refused:
        authenticate(home, f"http://127.0.0.1:{free_port()}", token(issuer))
    assert refused.value.kind is ErrorKind.UNAVAILABLE
