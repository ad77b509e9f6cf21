"""One-time links and browser sessions. They live in the store, so any server can answer any request."""

import base64
import hashlib
import secrets
from datetime import timedelta
from typing import TYPE_CHECKING

from cryptography.fernet import Fernet

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.store.queries import named_queries

if TYPE_CHECKING:
    from knowledge_pipeline.identity.tokens import Authenticator

QUERIES = named_queries("signin")
LINK_MINUTES = 30
SESSION_HOURS = 12


def sign_in_link(runtime: Runtime, caller: Caller) -> str:
    """An address that signs one browser in as `caller`, once, within `LINK_MINUTES`."""
    token = secrets.token_urlsafe(24)
    expires_at = runtime.now() + timedelta(minutes=LINK_MINUTES)
    with runtime.store.transaction() as db:
        link = {"token_hash": _hashed(token), "email": caller.user, "persona": caller.persona}
        db.execute(QUERIES["add_link"], {**link, "expires_at": expires_at})
    return f"{runtime.settings.server.url}/sign-in?link={token}"


def open_by_link(runtime: Runtime, token: str) -> str:
    """Spend a link. Returns the cookie of a new session."""
    with runtime.store.transaction() as db:
        link = db.execute(QUERIES["use_link"], {"token_hash": _hashed(token), "now": runtime.now()}).first()
    if link is None:
        raise KnowledgeError(
            ErrorKind.FORBIDDEN,
            f"That link was already used, or is over {LINK_MINUTES} minutes old. "
            "`knowledge-pipeline sign-in` prints a new one, with KNOWLEDGE_HOME set to this server's home.",
        )
    return _open(runtime, runtime.caller(link.email, link.persona), credential=None)


def open_by_credential(runtime: Runtime, authenticator: "Authenticator", credential: str) -> str:
    """Check an API key or an OIDC token. Returns the cookie of a new session."""
    return _open(runtime, authenticator.authenticate(credential), credential)


def session_caller(runtime: Runtime, authenticator: "Authenticator", cookie: str) -> Caller | None:
    """The key or token is checked again each time, so the session ends when that does."""
    with runtime.store.reading() as db:
        session = db.execute(QUERIES["session"], {"token_hash": _hashed(cookie), "now": runtime.now()}).first()
    if session is None or session.persona not in runtime.settings.persona_names:
        return None
    if session.sealed_credential is None:
        return runtime.caller(session.email, session.persona)
    try:
        return authenticator.authenticate(_seal(cookie).decrypt(session.sealed_credential).decode())
    except KnowledgeError as error:
        if error.kind is ErrorKind.FORBIDDEN:
            return None
        raise


def close_session(runtime: Runtime, cookie: str) -> None:
    with runtime.store.transaction() as db:
        db.execute(QUERIES["close"], {"token_hash": _hashed(cookie)})


def _open(runtime: Runtime, caller: Caller, credential: str | None) -> str:
    cookie = secrets.token_urlsafe(32)
    session = {
        "token_hash": _hashed(cookie),
        "email": caller.user,
        "persona": caller.persona,
        "sealed": _seal(cookie).encrypt(credential.encode()) if credential else None,
        "expires_at": runtime.now() + timedelta(hours=SESSION_HOURS),
    }
    with runtime.store.transaction() as db:
        db.execute(QUERIES["open"], session)
    return cookie


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _seal(cookie: str) -> Fernet:
    """Only the browser holds this key, so a copy of the store gives away no credential."""
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(f"seal {cookie}".encode()).digest()))
