import pytest

from knowledge_pipeline.embedding.providers import open_embedder
from knowledge_pipeline.recall.index import index_missing
from knowledge_pipeline.recall.search import SearchRequest, search
from knowledge_pipeline.recall.vectors import embed_missing
from knowledge_pipeline.settings import EmbeddingSettings
from knowledge_pipeline_tests.homes import ANALYST


@pytest.fixture(scope="session")
def minilm():
    return open_embedder(EmbeddingSettings())


@pytest.fixture(params=["hybrid", "lexical"])
def embedder(request, minilm):
    return minilm if request.param == "hybrid" else None


@pytest.fixture
def find(runtime):
    """Bring the indexes up to date, and give the notes that a search finds."""

    def found(query=None, embedder=None, persona="analyst", subject=None, **options):
        index_missing(runtime.store, recount=True)
        embed_missing(runtime.store, embedder)
        resolved = subject and runtime.directory.resolve(subject, runtime.settings.connections)
        request = SearchRequest(query=query, subject=resolved, **options)
        caller, blend = runtime.caller(ANALYST, persona), runtime.settings.recall.semantic_weight
        return [hit.note for hit in search(runtime.store, embedder, caller, request, blend).hits]

    return found
