"""A model that an Ollama server runs."""

import re
from collections.abc import Sequence
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING

import numpy as np

from knowledge_pipeline.embedding.model import EmbeddingError, Purpose, Vectors, in_background

if TYPE_CHECKING:
    from ollama import Client

DEFAULT_MODEL = "nomic-embed-text"
REQUEST_SECONDS = 120
SHORTEST_CUT = 64
_RETRIEVAL = "Represent this sentence for searching relevant passages: "
# What each family was trained to read before a query, and before a document.
_PREFIXES = {
    "nomic-embed": ("search_query: ", "search_document: "),
    "e5-": ("query: ", "passage: "),
    "embeddinggemma": ("task: search result | query: ", "title: none | text: "),
    "mxbai-embed": (_RETRIEVAL, ""),
    "snowflake-arctic-embed2": ("query: ", ""),
    "snowflake-arctic-embed": (_RETRIEVAL, ""),
}


class OllamaModel:
    retry_seconds = 1.0

    def __init__(self, name: str | None, url: str) -> None:
        self.name = (name or DEFAULT_MODEL).removesuffix(":latest")
        self._url = url
        self._server = "Ollama at " + re.sub(r"(?<=//).*@", "", url)

    def embed(self, texts: Sequence[str], purpose: Purpose, seconds: float) -> Vectors:
        prefix = task_prefix(self.name, purpose)
        # The client's own timeout starts again with each byte, so it is no deadline.
        reply = in_background(lambda: self._request([prefix + text for text in texts]))
        try:
            return reply.result(seconds)
        except TimeoutError:
            raise EmbeddingError(f"{self._server} did not answer in {seconds:g} s. Check that it is healthy.") from None

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()  # type: ignore[no-untyped-call]

    @cached_property
    def _client(self) -> "Client":
        from ollama import Client

        return Client(self._url, timeout=REQUEST_SECONDS)

    def _request(self, texts: list[str]) -> Vectors:
        import httpx
        from ollama import ResponseError

        try:
            return np.array(self._client.embed(self.name, texts).embeddings, np.float32)
        except ResponseError as error:
            # Ollama fails to truncate long non-ASCII text, and refuses its whole batch.
            if error.status_code == HTTPStatus.BAD_REQUEST and len(texts) > 1:
                return np.concatenate([self._request([text]) for text in texts])
            if error.status_code == HTTPStatus.BAD_REQUEST and len(texts[0]) > SHORTEST_CUT:
                return self._request([texts[0][: len(texts[0]) // 2]])
            if error.status_code == HTTPStatus.NOT_FOUND:
                message = f"{self._server} has no model `{self.name}`. Run `ollama pull {self.name}`."
            else:
                message = f"{self._server} answered {error.status_code} for `{self.name}`. See its log."
        except (ConnectionError, httpx.HTTPError, httpx.InvalidURL, RuntimeError):
            message = f"{self._server} does not answer. Start it, or check `embedding.url`."
        except (TypeError, ValueError):
            message = f"{self._server} did not answer with vectors. Check `embedding.url`."
        raise EmbeddingError(message)


def task_prefix(model: str, purpose: Purpose) -> str:
    query, note = next((prefixes for family, prefixes in _PREFIXES.items() if family in model.lower()), ("", ""))
    return query if purpose is Purpose.QUERY else note
