"""A blocking line to the tools, for a program that is no MCP client: in this process, or to a server."""

import re
from pathlib import Path
from typing import Any

import httpx

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.memory.callers import local_user
from knowledge_pipeline.server.calls import Origin, Reply, answer_call
from knowledge_pipeline.settings import FILE_NAME, load_settings
from knowledge_pipeline.store.database import Role
from knowledge_pipeline.warehouse.cancel import Cancel

REVISION = "2025-11-25"
TIMEOUT = httpx.Timeout(600, connect=10)  # the server has the time limit of a query


class HomeLine:
    def __init__(self, home: Path | None, user: str | None, persona: str) -> None:
        settings = load_settings(home)
        if home is not None and not settings.home.is_dir():
            message = f"There is no folder {settings.home}. Pass the one that holds {FILE_NAME}."
            raise KnowledgeError(ErrorKind.NOT_FOUND, message)
        self._runtime = Runtime(settings, Role.SERVER)
        self._origin = Origin(self._runtime.caller(user or local_user(), persona), None)

    def call(self, tool: str, arguments: dict[str, Any]) -> Reply:
        return answer_call(self._runtime, self._origin, tool, arguments, Cancel())

    def close(self) -> None:
        self._runtime.close()


class HttpLine:
    """Our server keeps no session, so a call is one POST. That works inside a notebook's event loop too."""

    def __init__(self, url: str, key: str) -> None:
        if not (re.fullmatch(r"https?://[!-~]+", url) and re.fullmatch(r"[!-~]+", key.strip())):
            message = "`url` is like http://127.0.0.1:8765, and `key` comes from `knowledge-pipeline keys create`."
            raise KnowledgeError(ErrorKind.INVALID, message)
        self._url = url.rstrip("/").removesuffix("/mcp") + "/mcp"
        headers = {"authorization": f"Bearer {key.strip()}", "mcp-protocol-version": REVISION}
        self._http = httpx.Client(headers=headers | {"accept": "application/json, text/event-stream"}, timeout=TIMEOUT)

    def call(self, tool: str, arguments: dict[str, Any]) -> Reply:
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        try:
            response = self._http.post(self._url, json=request)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            message = f"The server does not answer ({type(error).__name__}). Check `url`, and that it is up."
            raise KnowledgeError(ErrorKind.UNAVAILABLE, message) from None
        if response.status_code == httpx.codes.REQUEST_ENTITY_TOO_LARGE:
            raise KnowledgeError(ErrorKind.TOO_LARGE, "The request is too large for the server. Send less.")
        try:
            body = response.json()
            reply: Reply = body if "kind" in body.get("error", ()) else body["result"]["structuredContent"]
        except (ValueError, LookupError, TypeError, AttributeError):
            message = f"The answer (HTTP {response.status_code}) is not a knowledge-pipeline server's. Check `url`."
            raise KnowledgeError(ErrorKind.UNAVAILABLE, message) from None
        return reply

    def close(self) -> None:
        self._http.close()
