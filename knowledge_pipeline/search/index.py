"""Keep the keyword index in step with the notes."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from knowledge_pipeline.memory.notes import Note
from knowledge_pipeline.search.natures import nature_of
from knowledge_pipeline.search.profiles import profile_of
from knowledge_pipeline.search.terms import VERSION
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queries import array, fetch, named_queries

QUERIES = named_queries("search_index")
BATCH = 2000
MAX_DRIFT = 0.1  # the share by which the store may grow or shrink before an import counts its terms again


def index_notes(db: Connection, notes: Sequence[Note]) -> None:
    """Store the notes' terms. Call it in the writer's transaction, so that a note is found as soon as it exists."""
    for start in range(0, len(notes), BATCH):
        batch = notes[start : start + BATCH]
        profiles = [profile_of(": ".join((*note.terms, note.text)), note.subjects) for note in batch]
        columns = {
            "ids": [note.id for note in batch],
            "keys": [array(profile.keys) for profile in profiles],
            "weights": [profile.weights for profile in profiles],
            "profiles": [profile.packed for profile in profiles],
            "natures": [str(nature_of(note)) for note in batch],
        }
        db.execute(QUERIES["index"], {"version": VERSION, **columns})


def unindexed(db: Connection) -> Sequence[int]:
    return db.scalars(QUERIES["unindexed"], {"version": VERSION}).all()


def notes_by_id(db: Connection, ids: Collection[int]) -> list[Note]:
    return [Note.from_row(row) for row in fetch(db, QUERIES["notes"], {"ids": array(ids)})]


def index_missing(store: Store, *, recount: bool = False, rebuild: bool = False) -> int:
    """Index the notes that lack it, and return how many. Recounts terms if asked, or if the store changed much."""
    with store.reading() as db:
        if rebuild:
            db.execute(QUERIES["outdate"])
        ids = unindexed(db)
    for start in range(0, len(ids), BATCH):
        with store.transaction() as db:
            index_notes(db, notes_by_id(db, ids[start : start + BATCH]))
    with store.reading() as db:
        live = db.execute(QUERIES["live_notes"]).one()
        drifted = abs(live.now - live.counted) > MAX_DRIFT * live.counted
        if drifted:
            db.execute(QUERIES["analyze"])
        if drifted or recount:
            db.execute(QUERIES["count_terms"])
    return len(ids)


def erase(db: Connection, note_ids: Collection[int]) -> None:
    """Remove the notes' terms and vectors. Needs the owner's role."""
    db.execute(QUERIES["erase"], {"ids": list(note_ids)})
