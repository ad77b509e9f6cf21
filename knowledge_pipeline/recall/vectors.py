"""Give each live claim a vector of the configured model. Other models' vectors stay, for a change back."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from sqlalchemy import Connection, TextClause, text

from knowledge_pipeline.embedding.model import EmbeddingError, Purpose, Vectors
from knowledge_pipeline.embedding.providers import Embedder
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.memory.notes import Note
from knowledge_pipeline.recall.index import notes_by_id
from knowledge_pipeline.recall.terms import spaced
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queries import fetch, named_queries

QUERIES = named_queries("vectors")
BATCH = 128
BULK = 1000  # past this, and past the vectors held, building the index anew is quicker than growing it
MAX_INDEXED_DIMENSIONS = 4000  # pgvector's limit; larger vectors are compared one by one


@dataclass(frozen=True)
class Space:
    """One model's vectors."""

    id: int
    dimensions: int


@dataclass(frozen=True)
class Meaning:
    space: Space
    vector: str


@dataclass(frozen=True)
class Embedded:
    embedded: int = 0
    missing: int = 0
    problem: str | None = None  # why some are still missing


def embed_now(store: Store, embedder: Embedder | None, notes: Sequence[Note]) -> None:
    """A quick try for a writer who is waiting. What it misses, `embed_missing` does later."""
    if embedder and notes:
        with suppress(KnowledgeError):
            vectors = embedder.embed_quickly([passage(note) for note in notes], Purpose.NOTE)
            with store.transaction() as db:
                db.execute(QUERIES["impatient"])
                _store(db, embedder, notes, vectors)


def embed_missing(
    store: Store, embedder: Embedder | None, report: Callable[[int, int], None] | None = None, *, rebuild: bool = False
) -> Embedded:
    """Each batch is kept as it is done. A fault of the embedder ends the work, and is returned."""
    if embedder is None:
        return Embedded()
    with store.exclusive("embedding"):
        with store.reading() as db:
            space = None if rebuild else find_space(db, embedder)
            ids = _missing(db, space)
            if space and len(ids) > max(BULK, db.scalar(QUERIES["count"], {"model": space.id})):
                db.execute(in_space(QUERIES["drop_index"], space))
        done, problem = 0, None
        try:
            while batch := ids[done : done + BATCH]:
                with store.reading() as db:
                    notes = notes_by_id(db, batch)
                vectors = embedder.embed_patiently([passage(note) for note in notes])
                with store.transaction() as db:
                    _store(db, embedder, notes, vectors)
                done += len(batch)
                if report:
                    report(done, len(ids))
        except EmbeddingError as error:
            problem = error.message
        _ensure_index(store, embedder)
    return Embedded(done, len(ids) - done, problem)


def count_missing(store: Store, embedder: Embedder | None) -> int:
    if embedder is None:
        return 0
    with store.reading() as db:
        return len(_missing(db, find_space(db, embedder)))


def passage(note: Note) -> str:
    return passage_of(note.subjects, note.text)


def passage_of(subjects: Sequence[str], words: str) -> str:
    """What is embedded. "Stored in cents" means little without the name of its subject."""
    names = dict.fromkeys(name for subject in subjects[:4] for name in subject.split("."))
    return spaced(f"{' '.join(names)}: {words}" if names else words)


def find_space(db: Connection, embedder: Embedder, dimensions: int | None = None) -> Space | None:
    """None until the model's first vector is stored."""
    model = {"provider": embedder.provider, "name": embedder.model, "dimensions": dimensions}
    return next((Space(*row) for row in fetch(db, QUERIES["model"], model)), None)


def meaning_of(db: Connection, embedder: Embedder, vector: Vectors) -> Meaning:
    """Before the model's first vector is stored, it is in a space that holds no other."""
    return Meaning(find_space(db, embedder, len(vector)) or Space(0, len(vector)), vector_text(vector))


def stored_meaning(db: Connection, embedder: Embedder, note: Note) -> Meaning | None:
    space = find_space(db, embedder)
    vector = space and db.scalar(QUERIES["vector"], {"model": space.id, "content_hash": note.content_hash})
    return Meaning(space, vector) if space and vector else None


@cache
def in_space(query: TextClause, space: Space) -> TextClause:
    return text(query.text.replace("{model}", f"{space.id:d}").replace("{dimensions}", f"{space.dimensions:d}"))


def vector_text(vector: Vectors) -> str:
    return "[" + ("%.5f," * len(vector) % tuple(vector.tolist()))[:-1] + "]"


def _missing(db: Connection, space: Space | None) -> Sequence[int]:
    return db.scalars(QUERIES["missing"], {"model": space.id if space else 0}).all()


def _store(db: Connection, embedder: Embedder, notes: Sequence[Note], vectors: Vectors) -> None:
    dimensions = vectors.shape[1]
    while (space := find_space(db, embedder, dimensions)) is None:
        model = {"provider": embedder.provider, "name": embedder.model, "dimensions": dimensions}
        db.execute(QUERIES["add_model"], model)
    rows = {"ids": [note.id for note in notes], "embeddings": [vector_text(vector) for vector in vectors]}
    db.execute(QUERIES["store"], {"model": space.id, **rows})


def _ensure_index(store: Store, embedder: Embedder) -> None:
    with store.transaction() as db:
        space = find_space(db, embedder)
        if not space or space.dimensions > MAX_INDEXED_DIMENSIONS:
            return
        if not db.scalar(QUERIES["is_indexed"], {"model": space.id}):
            db.execute(QUERIES["room_to_index"])
            db.execute(in_space(QUERIES["create_index"], space))
            db.execute(named_queries("search_index")["analyze"])
