"""Turn a bearer token, an API key or an OIDC token, into a caller."""

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.identity.keys import PREFIX, key_holder
from knowledge_pipeline.identity.oidc import OidcProvider, refused
from knowledge_pipeline.memory.callers import Caller

MAX_TOKEN_LENGTH = 16_384


class Authenticator:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.oidc = OidcProvider(runtime.settings.oidc) if runtime.settings.oidc else None

    def authenticate(self, token: str) -> Caller:
        """Raises FORBIDDEN for a bad token, and UNAVAILABLE if it could not be checked."""
        if len(token) > MAX_TOKEN_LENGTH or not token.isascii():
            raise refused("The token is malformed.")
        if self.oidc and not token.startswith(PREFIX):
            holder: tuple[str, str] | None = self.oidc.holder(token)
        else:
            holder = key_holder(self._runtime, token)
        if holder is None:
            raise refused("The key is unknown or revoked. Make one with `knowledge-pipeline keys create`.")
        try:
            return self._runtime.caller(*holder)
        except KnowledgeError as error:
            raise refused(error.message) from None
