"""Store a vector for each live note. Other models' vectors are kept, in case the model is changed back."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
from pgvector import HalfVector
from sqlalchemy import Connection, TextClause, exc, text

from knowledge_pipeline.embedding.model import EmbeddingError, Purpose, Vectors
from knowledge_pipeline.embedding.providers import Embedder
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.memory.notes import Note
from knowledge_pipeline.search.index import notes_by_id
from knowledge_pipeline.search.statistics import Floats
from knowledge_pipeline.search.terms import spaced
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queries import fetch, named_queries

QUERIES = named_queries("vectors")
BATCH = 128
BULK = 1000  # past this, and past the vectors held, building the index anew is quicker than growing it
SAMPLE, LOST_SHARE = 50, 0.1  # a sound index misses a vector now and then too
MAX_INDEXED_DIMENSIONS = 4000  # pgvector's limit; larger vectors are compared one by one


@dataclass(frozen=True)
class Space:
    """One model's vectors."""

    id: int
    dimensions: int


NO_SPACE = Space(0, 0)


@dataclass(frozen=True)
class Meaning:
    """A text's vector, and the model's vectors that it can be compared with."""

    space: Space
    vector: HalfVector

    @property
    def parameters(self) -> dict[str, object]:
        return {"model": self.space.id, "vector": self.vector}

    def cosines(self, stored: Sequence[bytes | None]) -> Floats:
        """With vectors as `halfvec_send` gives them. NaN for one that is missing, or is of another size."""
        own = self.vector.to_numpy().astype(np.float32)
        layout = np.dtype([("header", "V4"), ("values", ">f2", own.shape)])
        usable = {at: one for at, one in enumerate(stored) if one and len(one) == layout.itemsize}
        values = np.frombuffer(b"".join(usable.values()), layout)["values"].astype(np.float32)
        cosines = np.full(len(stored), np.nan)
        cosines[[*usable]] = np.einsum("ij,j->i", values, own)  # `@` would wake BLAS's threads
        return cosines


@dataclass(frozen=True)
class Embedded:
    embedded: int = 0
    missing: int = 0
    problem: str | None = None  # why some are still missing
    refused: tuple[int, ...] = ()  # those of them whose text the embedder would not take, though it answers


def embed_now(store: Store, embedder: Embedder | None, notes: Sequence[Note]) -> None:
    """Embed notes while their writer waits. If that fails or is slow, `embed_missing` does it later."""
    if embedder and notes:
        with suppress(KnowledgeError, exc.InternalError):  # the latter from a damaged index
            vectors = embedder.embed_quickly([passage(note) for note in notes], Purpose.NOTE)
            with store.transaction() as db:
                db.execute(QUERIES["impatient"])
                _store(db, embedder, notes, vectors)


def embed_missing(
    store: Store, embedder: Embedder | None, report: Callable[[int, int], None] | None = None, *, rebuild: bool = False
) -> Embedded:
    """Embed the notes that have no vector, saving each batch. If the embedder fails, stop and return why.

    A text that it refuses holds up no other, and an index that has been damaged is built anew.
    """
    if embedder is None:
        return Embedded()
    with store.exclusive("embedding"):
        with store.reading() as db:
            space = None if rebuild else find_space(db, embedder)
            ids = _missing(db, space)
            is_bulk = space and len(ids) > max(BULK, db.scalar(QUERIES["count"], {"model": space.id}))
            if space and (is_bulk or _is_damaged(store, space)):
                db.execute(in_space(QUERIES["drop_index"], space))
        done, problem = 0, None
        refused: dict[int, str] = {}
        try:
            while batch := ids[done : done + BATCH]:
                with store.reading() as db:
                    notes = notes_by_id(db, batch)
                refused |= _embed(store, embedder, notes)
                done += len(batch)
                if report:
                    report(done, len(ids))
        except EmbeddingError as error:
            problem = error.message
        _ensure_index(store, embedder)
    embedded = done - len(refused)
    return Embedded(embedded, len(ids) - embedded, problem or next(iter(refused.values()), None), tuple(refused))


def count_missing(store: Store, embedder: Embedder | None) -> int:
    return len(without_vector(store, embedder))


def without_vector(store: Store, embedder: Embedder | None) -> Sequence[int]:
    """Ids of the live notes that have no vector. Of notes with the same content, only one is listed."""
    if embedder is None:
        return ()
    with store.reading() as db:
        return _missing(db, find_space(db, embedder))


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


def space_of(db: Connection, embedder: Embedder, dimensions: int | None = None) -> Space:
    """The model's space, which is an empty one until a note's vector has been stored."""
    model = embedder.provider, embedder.model
    known: Space | None = db.info.get(model)  # a model's row never changes, so a connection looks it up once
    if not known or dimensions not in (None, known.dimensions):
        known = db.info[model] = find_space(db, embedder, dimensions)
    return known or Space(0, dimensions or 0)


def meaning_of(db: Connection, embedder: Embedder, vector: Vectors) -> Meaning:
    return Meaning(space_of(db, embedder, len(vector)), HalfVector(vector))


def stored_meaning(db: Connection, embedder: Embedder, note: Note) -> Meaning | None:
    space = find_space(db, embedder)
    vector = space and db.scalar(QUERIES["vector"], {"model": space.id, "content_hash": note.content_hash})
    return Meaning(space, vector) if space and vector else None


@cache
def in_space(query: TextClause, space: Space) -> TextClause:
    return text(query.text.replace("{model}", f"{space.id:d}").replace("{dimensions}", f"{space.dimensions:d}"))


def _missing(db: Connection, space: Space | None) -> Sequence[int]:
    return db.scalars(QUERIES["missing"], {"model": space.id if space else 0}).all()


def _embed(store: Store, embedder: Embedder, notes: Sequence[Note]) -> dict[int, str]:
    """Returns why each refused note was. They are found by halving the batch, while the embedder answers a probe."""
    try:
        vectors = embedder.embed_patiently([passage(note) for note in notes])
    except EmbeddingError as error:
        if embedder.problem():
            raise
        if not (half := len(notes) // 2):
            return {note.id: error.message for note in notes}
        return _embed(store, embedder, notes[:half]) | _embed(store, embedder, notes[half:])
    try:
        with store.transaction() as db:
            _store(db, embedder, notes, vectors)
    except exc.InternalError:  # a damaged index refuses rows
        with store.transaction() as db:
            if space := find_space(db, embedder):
                db.execute(in_space(QUERIES["drop_index"], space))
            _store(db, embedder, notes, vectors)
    return {}


def _is_damaged(store: Store, space: Space) -> bool:
    """Whether the index fails, or has lost vectors. Before pgvector 0.8.4, a vacuum can do either to it."""
    try:
        with store.transaction() as db:
            if not db.scalar(QUERIES["is_indexed"], {"model": space.id}):
                return False
            sample = db.scalars(QUERIES["sample"], {"model": space.id, "size": SAMPLE}).all()
            db.execute(QUERIES["prefer_index"])
            lost: int = db.scalar(in_space(QUERIES["lost_by_index"], space), {"hashes": sample})
    except exc.InternalError:
        return True
    return lost > LOST_SHARE * len(sample)


def _store(db: Connection, embedder: Embedder, notes: Sequence[Note], vectors: Vectors) -> None:
    dimensions = vectors.shape[1]
    while (space := find_space(db, embedder, dimensions)) is None:
        model = {"provider": embedder.provider, "name": embedder.model, "dimensions": dimensions}
        db.execute(QUERIES["add_model"], model)
    rows = {"ids": [note.id for note in notes], "embeddings": [HalfVector(vector) for vector in vectors]}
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
