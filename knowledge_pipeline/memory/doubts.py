"""Doubts about live notes, and the labels that say so. A doubt never retires a note: it puts it before a person."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Connection

from knowledge_pipeline.store.queries import named_queries

QUERIES = named_queries("disputes")


class DoubtCause(StrEnum):
    WRONG = "wrong"  # someone called it so
    ROWS = "rows"  # that a query returned contradicted it
    TERM = "term"  # another live note defines the same one
    FORGET = "forget"  # its author asked to withdraw it


@dataclass(frozen=True)
class Doubt:
    note_id: int
    cause: DoubtCause
    by: str
    reason: str | None  # of a term, its name
    at: datetime
    other_id: int | None  # the other definition


def open_doubts(db: Connection, ids: Collection[int]) -> list[Doubt]:
    """They hold unreviewed text from any persona, so they are for admins."""
    rows = db.execute(QUERIES["doubts"], {"ids": list(ids)})
    return [Doubt(row.note_id, DoubtCause(row.cause), row.raised_by, row.reason, row.at, row.other_id) for row in rows]


def settle(db: Connection, ids: Collection[int], until: datetime | None) -> None:
    db.execute(QUERIES["keep"], {"ids": list(ids), "at": until})


def carry_over(db: Connection, old: int, new: int) -> None:
    """Give a new version that says the same the verdicts on the old one, so that a copy does not shed its doubts."""
    db.execute(QUERIES["carry_over"], {"old": old, "new": new})
    relabel(db, [new])


def relabel(db: Connection, ids: Collection[int]) -> None:
    """Derive `disputed` and `corrected_by` for notes that changed, and for those that they bear on."""
    if ids:
        db.execute(QUERIES["label"], {"ids": list(ids)})


def relabel_all(db: Connection) -> int:
    """Returns how many labels were out of date."""
    changed: int = db.scalar(QUERIES["label_all"])
    return changed
