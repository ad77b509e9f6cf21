"""Every change of a note's state, each with its event. Call these inside a transaction."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Connection

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.memory.notes import LIVE, Kind, Note, Status
from knowledge_pipeline.store.queries import named_queries

QUERIES = named_queries("memory")


class Transition(StrEnum):
    CREATED = "created"
    APPROVED = "approved"
    REJECTED = "rejected"
    APPLIED = "applied"
    ROLLED_BACK = "rolled_back"
    SUPERSEDED = "superseded"
    FORGOTTEN = "forgotten"  # by a person
    DECAYED = "decayed"
    WITHDRAWN = "withdrawn"  # by the asset that derived it
    RESTORED = "restored"
    STALE = "stale"
    FRESH = "fresh"
    CONFIRMED = "confirmed"  # a person says that it holds for the column's new type
    VERIFIED = "verified"
    UNVERIFIED = "unverified"
    REDACTED = "redacted"
    MOVED = "moved"  # to another owner


@dataclass(frozen=True)
class Stamp:
    """Who, when and why."""

    actor: str
    at: datetime
    reason: str | None = None


_TRANSITIONS: dict[Transition, tuple[Collection[Status], Status]] = {
    Transition.REJECTED: ({Status.PENDING, Status.APPROVED, Status.ACTIVE}, Status.REJECTED),
    Transition.APPLIED: ({Status.APPROVED}, Status.APPLIED),
    Transition.ROLLED_BACK: ({Status.APPLIED}, Status.ROLLED_BACK),
    Transition.SUPERSEDED: (LIVE, Status.SUPERSEDED),
    Transition.FORGOTTEN: (LIVE, Status.ARCHIVED),
    Transition.DECAYED: (LIVE, Status.ARCHIVED),
    Transition.WITHDRAWN: (LIVE, Status.ARCHIVED),
}


def lock(db: Connection, ids: Collection[int]) -> list[Note]:
    """The notes as they are now, held until the transaction ends."""
    notes = [Note.from_row(row) for row in db.execute(QUERIES["lock"], {"ids": list(ids)})]
    if missing := set(ids) - {note.id for note in notes}:
        raise no_such_note(min(missing))
    return notes


def move(db: Connection, ids: Collection[int], change: Transition, stamp: Stamp, *, strict: bool = True) -> list[Note]:
    """Make a transition. A note in the wrong state refuses them all or, unless `strict`, is passed over."""
    allowed, target = _TRANSITIONS[change]
    notes = lock(db, ids)
    if strict and (wrong := next((note for note in notes if note.status not in allowed), None)):
        raise _illegal(wrong, change)
    return _update(db, [note.id for note in notes if note.status in allowed], change, stamp, status=target)


def approve(db: Connection, ids: Collection[int], stamp: Stamp) -> list[Note]:
    """Mark notes reviewed, and retire those that they were waiting to replace."""
    notes = lock(db, ids)
    for note in notes:
        if note.status not in (Status.PENDING, Status.ACTIVE) or note.reviewed:
            raise _illegal(note, Transition.APPROVED)
    insights = {note.id for note in notes if note.kind is Kind.INSIGHT}
    _update(db, insights, Transition.APPROVED, stamp, status=Status.APPROVED, reviewed=True)
    _update(db, set(ids) - insights, Transition.APPROVED, stamp, reviewed=True)
    for note in notes:
        if note.replaces and lock(db, [note.replaces])[0].live:
            supersede(db, note.replaces, note.id, stamp)
    return lock(db, ids)


def supersede(db: Connection, old: int, new: int, stamp: Stamp) -> None:
    move(db, [old], Transition.SUPERSEDED, stamp)
    succeed(db, {old: new})


def succeed(db: Connection, successors: Mapping[int, int]) -> None:
    """Point superseded notes at their successors, which take over their links."""
    db.execute(QUERIES["succeed"], {"old": list(successors), "new": list(successors.values())})


def restore(db: Connection, note_id: int, stamp: Stamp) -> Note:
    """Give an archived note back the status that it had."""
    [note] = lock(db, [note_id])
    before = db.execute(QUERIES["before_archival"], {"id": note_id}).one()
    if note.status is not Status.ARCHIVED:
        raise _illegal(note, Transition.RESTORED)
    if before.redacted:
        raise KnowledgeError(ErrorKind.CONFLICT, f"Note {note_id} was redacted. Write the claim again instead.")
    if before.status == Status.APPLIED and before.rolled_back:
        raise KnowledgeError(ErrorKind.CONFLICT, f"Insight {note_id} has been rolled back. Capture it again instead.")
    if before.twin:
        raise KnowledgeError(ErrorKind.CONFLICT, f"Note {before.twin} already makes the same claim. Use that one.")
    return _update(db, [note_id], Transition.RESTORED, stamp, status=Status(before.status))[0]


def set_staleness(db: Connection, reasons: Mapping[int, str | None], stamp: Stamp) -> int:
    """Flag notes with a reason, or clear them with None. Returns how many changed."""
    parameters = {"ids": list(reasons), "reasons": list(reasons.values()), "actor": stamp.actor, "at": stamp.at}
    return db.execute(QUERIES["set_staleness"], parameters).rowcount


def set_verified(db: Connection, ids: Collection[int], verified: bool, stamp: Stamp) -> int:
    """Record whether the notes' checks hold. Returns how many changed."""
    changing = db.scalars(QUERIES["lock_unless_verified"], {"ids": list(ids), "verified": verified}).all()
    return len(
        _update(db, changing, Transition.VERIFIED if verified else Transition.UNVERIFIED, stamp, verified=verified)
    )


def record(db: Connection, ids: Collection[int], change: Transition, stamp: Stamp) -> list[Note]:
    """Append the event of a change that the caller has just made to other columns."""
    return _update(db, ids, change, stamp)


def no_such_note(note_id: int) -> KnowledgeError:
    return KnowledgeError(ErrorKind.NOT_FOUND, f"There is no note {note_id} that you can see. Search for its id.")


def _update(
    db: Connection,
    ids: Collection[int],
    change: Transition,
    stamp: Stamp,
    *,
    status: Status | None = None,
    reviewed: bool | None = None,
    verified: bool | None = None,
) -> list[Note]:
    if not ids:
        return []
    state = {"status": status and status.value, "reviewed": reviewed, "verified": verified}
    rows = db.execute(QUERIES["change"], {"ids": list(ids), "change": change.value, **vars(stamp), **state})
    return [Note.from_row(row) for row in rows]


def _illegal(note: Note, change: Transition) -> KnowledgeError:
    state = "active and already reviewed" if note.status is Status.ACTIVE and note.reviewed else note.status
    return KnowledgeError(
        ErrorKind.CONFLICT,
        f"Note {note.id} is {state}, so it cannot be {change.replace('_', ' ')}. Nothing was changed; see its history.",
    )
