"""Turn a bearer token, an API key or an OIDC token, into a caller."""

from functools import cached_property
from typing import Any

import httpx
import jwt

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.identity.keys import PREFIX, key_holder
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.settings import OidcSettings

MAX_TOKEN_LENGTH = 16_384
PROVIDER_SECONDS = 5
CLOCK_SKEW_SECONDS = 5
# No shared-secret algorithm: with one, the provider's public key could sign.
ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]


class Authenticator:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._oidc = _Oidc(runtime.settings.oidc) if runtime.settings.oidc else None

    def authenticate(self, token: str) -> Caller:
        """Raises FORBIDDEN for a bad token, and UNAVAILABLE if it could not be checked."""
        if len(token) > MAX_TOKEN_LENGTH or not token.isascii():
            raise _refused("The token is malformed.")
        if self._oidc and not token.startswith(PREFIX):
            holder: tuple[str, str] | None = self._oidc.holder(token)
        else:
            holder = key_holder(self._runtime, token)
        if holder is None:
            raise _refused("The key is unknown or revoked. Make one with `knowledge-pipeline keys create`.")
        try:
            return self._runtime.caller(*holder)
        except KnowledgeError as error:
            raise _refused(error.message) from None


class _Oidc:
    def __init__(self, settings: OidcSettings) -> None:
        self._settings = settings

    def holder(self, token: str) -> tuple[str, str]:
        claims = self._verified(token)
        if not isinstance(claims.get("email"), str) or claims.get("email_verified") in (False, "false"):
            raise _refused("The token has no verified `email` claim. Ask for the `email` scope.")
        return claims["email"], self._persona(claims)

    @cached_property
    def _keys(self) -> jwt.PyJWKClient:
        address = f"{self._settings.issuer.rstrip('/')}/.well-known/openid-configuration"
        discovered = httpx.get(address, timeout=PROVIDER_SECONDS, follow_redirects=True).raise_for_status().json()
        return jwt.PyJWKClient(discovered["jwks_uri"], timeout=PROVIDER_SECONDS)

    def _verified(self, token: str) -> dict[str, Any]:
        try:
            key_id = jwt.get_unverified_header(token).get("kid")
            # A provider with a single key may leave its id out.
            key = self._keys.get_signing_key(key_id) if key_id else self._keys.get_signing_keys()[0]
            return jwt.decode(
                token,
                key,
                ALGORITHMS,
                issuer=self._settings.issuer,
                audience=self._settings.audience,
                leeway=CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iss", "aud"]},
            )
        except (httpx.HTTPError, jwt.PyJWKClientConnectionError, KeyError, ValueError):
            message = f"The token could not be checked: {self._settings.issuer} gave no keys. Check `oidc.issuer`."
            raise KnowledgeError(ErrorKind.UNAVAILABLE, message) from None
        except jwt.PyJWKClientError:
            raise _refused("The token was not signed with a key of the provider.") from None
        except jwt.PyJWTError as error:
            raise _refused(f"The token is not valid: {error}. Sign in again.") from None

    def _persona(self, claims: dict[str, Any]) -> str:
        name, mapping = self._settings.persona_claim, self._settings.personas
        found = claims.get(name)
        if found is None:  # a path, as in `realm_access.roles`
            found = claims
            for part in name.split("."):
                found = found.get(part) if isinstance(found, dict) else None
        values = [value for value in (found if isinstance(found, list) else [found]) if isinstance(value, str)]
        personas = [persona for value, persona in mapping.items() if value in values] if mapping else values
        if persona := next(iter(personas), self._settings.default_persona):
            return persona
        raise _refused(f"The token's `{name}` claim maps to no persona. Ask an admin for access.")


def _refused(message: str) -> KnowledgeError:
    return KnowledgeError(ErrorKind.FORBIDDEN, message)
