"""The configured model, behind a breaker that spares callers the wait for one that has failed."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait

import numpy as np

from knowledge_pipeline.embedding.builtin import BuiltinModel
from knowledge_pipeline.embedding.model import EmbeddingError, Model, Purpose, Vectors, in_background
from knowledge_pipeline.embedding.ollama import OllamaModel
from knowledge_pipeline.settings import EmbeddingSettings

QUICK_SECONDS = 2.0  # leaves a search a second for the rest
PROBE_SECONDS = 20.0
PATIENT_SECONDS = 120.0


class Embedder:
    """Gives vectors of length 1, or raises `EmbeddingError`. Safe to share among threads."""

    def __init__(self, provider: str, model: Model) -> None:
        self.provider = provider
        self.model = model.name
        self._model = model
        self._failure: str | None = None
        self._watching = threading.Lock()
        self._closed = threading.Event()
        self._warming: list[Future[str | None]] = []

    def warm(self) -> None:
        """Load the model in the background."""
        self._warming = [in_background(self.problem)]

    def problem(self, seconds: float = PROBE_SECONDS) -> str | None:
        """Probe the model, and say what is wrong with it."""
        try:
            self._embed(["probe"], Purpose.QUERY, seconds)
        except EmbeddingError as error:
            return error.message
        return None

    def embed_quickly(self, texts: Sequence[str], purpose: Purpose) -> Vectors:
        """For a caller who is waiting. After a failure it fails at once, until the model answers again."""
        if failure := self._failure:
            raise EmbeddingError(failure)
        try:
            return self._embed(texts, purpose, QUICK_SECONDS)
        except EmbeddingError as error:
            self._failure = error.message
            if self._watching.acquire(blocking=False):
                in_background(self._watch)
            raise

    def embed_patiently(self, texts: Sequence[str]) -> Vectors:
        return self._embed(texts, Purpose.NOTE, PATIENT_SECONDS)

    def close(self) -> None:
        self._closed.set()
        wait(self._warming, QUICK_SECONDS)  # the runtime aborts if the process ends while it loads a model
        self._model.close()

    def _embed(self, texts: Sequence[str], purpose: Purpose, seconds: float) -> Vectors:
        vectors = self._model.embed(texts, purpose, seconds)
        lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.all(np.isfinite(lengths) & (lengths > 0)):
            raise EmbeddingError(
                f"`{self.model}` gave no usable vectors. Name an embedding model in `embedding.model`."
            )
        return np.asarray(vectors / lengths, np.float32)

    def _watch(self) -> None:
        """A model may be slow once, as it loads. It is back when it then answers quickly."""
        while problem := self.problem() or self.problem(QUICK_SECONDS):
            self._failure = problem
            if self._closed.wait(self._model.retry_seconds):
                break
        self._watching.release()
        self._failure = None  # a failure just before the release would be left with no watcher


def open_embedder(settings: EmbeddingSettings) -> Embedder | None:
    """Loads and contacts nothing."""
    if settings.provider == "none":
        return None
    if settings.provider == "ollama":
        return Embedder(settings.provider, OllamaModel(settings.model, settings.url))
    return Embedder(settings.provider, BuiltinModel(settings.model))
