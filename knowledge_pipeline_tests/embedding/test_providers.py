import socket
import threading

import numpy as np
import pytest

from knowledge_pipeline.embedding import providers
from knowledge_pipeline.embedding.model import EmbeddingError, Purpose
from knowledge_pipeline.embedding.ollama import task_prefix
from knowledge_pipeline.embedding.providers import Embedder, open_embedder
from knowledge_pipeline.settings import EmbeddingSettings
from knowledge_pipeline_tests.programs import eventually


class Scripted:
    """Counts the calls of whoever made it, and not the watcher's."""

    name, retry_seconds = "scripted", 0.01

    def __init__(self, vectors):
        self.vectors, self.calls, self._thread = vectors, 0, threading.current_thread()

    def embed(self, texts, purpose, seconds):
        self.calls += threading.current_thread() is self._thread
        if self.vectors is None:
            raise EmbeddingError("It is down.")
        return np.array(self.vectors, np.float32)

    def close(self):
        pass


def tried(embedder):
    try:
        return embedder.embed_quickly(["text"], Purpose.QUERY).tolist()
    except EmbeddingError:
        return None


def test_after_a_failure_no_caller_waits_until_the_model_answers_again():
    model = Scripted(None)
    embedder = Embedder("test", model)
    assert ([tried(embedder) for _ in range(5)], model.calls) == ([None] * 5, 1)
    model.vectors = [[0, 2]]
    assert eventually(lambda: tried(embedder)) == [[0, 1]]


@pytest.mark.parametrize("vectors", [[], [[]], [[0, 0]], [[float("nan"), 1]], [[1, 0], [0, 1]]])
def test_an_unusable_vector_is_a_failure(vectors):
    assert "no usable vectors" in Embedder("test", Scripted(vectors)).problem()


def test_a_server_that_never_answers_is_given_up_on_without_showing_its_password(monkeypatch):
    monkeypatch.setattr(providers, "QUICK_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}"
        embedder = open_embedder(EmbeddingSettings(provider="ollama", url=url))
        with pytest.raises(EmbeddingError, match=r"at http://127\.0\.0\.1:\d+ did not answer in"):
            embedder.embed_quickly(["text"], Purpose.QUERY)
        embedder.close()


def test_the_first_caller_waits_for_a_downloaded_model_to_load(monkeypatch):
    assert open_embedder(EmbeddingSettings()).embed_patiently(["download it"]).shape == (1, 384)
    monkeypatch.setattr(providers, "QUICK_SECONDS", 0)
    assert tried(open_embedder(EmbeddingSettings()))


def test_texts_of_any_length_keep_their_order():
    embedder, texts = open_embedder(EmbeddingSettings()), ["refund " * 500, "time zone", "订单金额" * 1000, "cents"]
    together, alone = embedder.embed_patiently(texts), [embedder.embed_patiently([text])[0] for text in texts]
    assert (together * alone).sum(axis=1).min() > 0.97


def test_an_unknown_model_is_named():
    assert "no model `nonesuch`" in open_embedder(EmbeddingSettings(model="nonesuch")).problem()


def test_a_model_gets_the_prefixes_that_it_was_trained_with():
    assert [task_prefix("nomic-embed-text:v1.5", purpose) for purpose in Purpose] == [
        "search_query: ",
        "search_document: ",
    ]
    assert task_prefix("all-minilm", Purpose.QUERY) == ""
