"""What passes from a note to the one that takes its place. `lifecycle` decides when, and records it."""

from dataclasses import dataclass

from sqlalchemy import Connection

from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.notes import EVERYONE, PIPELINE, Kind, Note, Part, Status
from knowledge_pipeline.store.queries import named_queries

QUERIES = named_queries("succession")
_PART_NAMES = {Part.FILTER: "filter", Part.CHECK: "check", Part.TERMS: "terms"}


@dataclass(frozen=True)
class Bequest:
    parts: tuple[Part, ...]
    audience: tuple[str, ...] = ()
    applied: bool = False
    catalog_due: bool = False

    @property
    def listed(self) -> str:
        """What is in it, for the history. Empty if nothing is."""
        standing = {"audience": self.audience, "applied state": self.applied or self.catalog_due}
        return ", ".join([name for name, passed in standing.items() if passed] + [_PART_NAMES[p] for p in self.parts])


def inherit(db: Connection, old: Note, new: Note) -> Bequest:
    """Give `new` the parts that it lacks and did not decline and, if it is reviewed, everyone who had `old`."""
    past = db.execute(QUERIES["predecessor"], {"id": old.id}).one()
    fits = {
        Part.FILTER: bool(set(old.anchor_ids) & set(new.anchor_ids)),
        Part.CHECK: old.connections == new.connections and not past.check_failed,
        Part.TERMS: True,
    }
    parts = tuple(p for p in Part if fits[p] and getattr(old, p) and not getattr(new, p) and p not in new.declined)
    bequest = Bequest(parts)
    if new.reviewed and new.kind is not Kind.PREFERENCE:  # which is its owner's alone, or everyone's
        applied = past.applied and new.status is Status.APPROVED
        due = past.applied or past.journalled or old.catalog_due
        bequest = Bequest(parts, _newcomers(old, new, past.applied and new.kind is not Kind.INSIGHT), applied, due)
    if bequest.listed:
        given = {"parts": [*map(str, parts)], "audience": list(bequest.audience), "catalog_due": bequest.catalog_due}
        db.execute(QUERIES["inherit"], {"old": old.id, "new": new.id, **given})
    return bequest


def corrections(db: Connection, note_id: int) -> list[Note]:
    """Those that wait for review, oldest first."""
    return [Note.from_row(row) for row in db.execute(QUERIES["corrections"], {"id": note_id})]


def as_corrected(db: Connection, caller: Caller, note: Note) -> list[Note]:
    """The caller's own waiting correction of a note, or of a correction of it, or else the note."""
    if caller.user not in note.correctors:
        return [note]
    rows = db.execute(QUERIES["own_correction"], {"id": note.id, **caller.visibility})
    return [Note.from_row(row) for row in rows]


def newest(db: Connection, note_id: int) -> Note:
    """The note that stands in this one's place, through however many versions. It may have ended too."""
    return Note.from_row(db.execute(QUERIES["newest"], {"id": note_id}).one())


def _newcomers(old: Note, new: Note, for_everyone: bool) -> tuple[str, ...]:
    """Who saw the old note, and would not see the new one. Only an insight can be applied, so another kind is told."""
    if new.persona is None:
        return ()
    had = {*old.audience, old.owner, old.owner if old.kind is Kind.PREFERENCE else old.persona or EVERYONE}
    if old.persona is None or for_everyone:
        had = {EVERYONE}
    return tuple(sorted(had - {*new.audience, new.owner, new.persona, PIPELINE}))
