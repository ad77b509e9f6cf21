"""API keys and OIDC tokens, and the callers that they stand for."""
