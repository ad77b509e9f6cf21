"""The stale flag. Every cause is weighed here, so that one cannot clear what another has set."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, Row
from sqlglot import exp
from sqlglot.errors import SqlglotError

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.memory import lifecycle
from knowledge_pipeline.memory.lifecycle import Stamp, Transition
from knowledge_pipeline.memory.notes import PIPELINE, ActionType
from knowledge_pipeline.store.locks import take_turn
from knowledge_pipeline.store.queries import named_queries
from knowledge_pipeline.upkeep import renames

QUERIES = named_queries("upkeep")
LOCK = "stale flags"
FAILED_CHECK = "Its check_sql now returns false."
SHOWN_CAUSES = 3
CAUSE_LENGTH = 400
_RETIRES = re.compile(r"\b(deprecat|obsolete|retired|superseded|replaced (by|with)|sunset|decommission)", re.IGNORECASE)
_REDIRECTS = re.compile(r"\b(use|instead|query|prefer|moved|switch|migrat\w+|successor|no longer)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Flagged:
    marked: int
    cleared: int


def pending_changes(db: Connection, ids: Collection[int] | None = None) -> dict[int, str | None]:
    """For each live note whose flag is out of date, the reason that it should have."""
    scope = {"ids": None if ids is None else list(ids)}
    causes: dict[int, dict[str, None]] = {}
    for row in db.execute(QUERIES["changed_subjects"], scope):
        if cause := _cause(row):
            causes.setdefault(row.note_id, {})[cause] = None
    for note_id, part, gone in renames.lost_by_rules(db, ids):
        if f"{gone.full_name} was dropped." not in (found := causes.setdefault(note_id, {})):
            found[f"{gone.full_name}, which its {part} names, was dropped."] = None
    for note_id in db.scalars(QUERIES["failed_checks"], scope):
        causes.setdefault(note_id, {})[FAILED_CHECK] = None
    wanted = {note_id: _reason(list(found)) for note_id, found in causes.items()}
    held = {row.id: row.stale_reason for row in db.execute(QUERIES["flags"], scope)}
    return {note_id: wanted.get(note_id) for note_id in held | wanted if wanted.get(note_id) != held.get(note_id)}


def hold_flags(db: Connection) -> None:
    """Keep other passes off the flags until the transaction ends. Take it before any note's lock, as they do."""
    take_turn(db, LOCK)


def update_flags(db: Connection, now: datetime, ids: Collection[int] | None = None) -> Flagged:
    """Bring the flags of these notes, or of all, up to date. Call it inside a transaction."""
    hold_flags(db)
    changes = _flag(db, ids, Stamp(PIPELINE, now))
    marked = sum(reason is not None for reason in changes.values())
    return Flagged(marked, len(changes) - marked)


def flag_new(db: Connection, note_id: int, now: datetime) -> str | None:
    """Flag a note in the transaction that wrote it, and return why. No pass sees it yet, so it takes no turn."""
    return _flag(db, [note_id], Stamp(PIPELINE, now)).get(note_id)


def confirm(db: Connection, note_id: int, stamp: Stamp) -> None:
    """A person says that a note holds for its columns' new types. Any other cause keeps it stale."""
    hold_flags(db)
    [note] = lifecycle.lock(db, [note_id])
    if not note.live:
        raise KnowledgeError(ErrorKind.CONFLICT, f"Note {note_id} is {note.status}, so it cannot be confirmed.")
    if not any(map(_retyped, db.execute(QUERIES["changed_subjects"], {"ids": [note_id]}).all())):
        reason = pending_changes(db, [note_id]).get(note_id, note.stale_reason)
        state = f"{reason} It comes back when that changes; else update or forget it." if reason else "It is not stale."
        raise KnowledgeError(ErrorKind.CONFLICT, f"No column of note {note_id} changed its type. {state}")
    lifecycle.record(db, [note_id], Transition.CONFIRMED, stamp)  # first, so that the event keeps the old types
    db.execute(QUERIES["adopt_types"], {"id": note_id})
    _flag(db, [note_id], stamp)


@lru_cache(maxsize=4096)
def canonical_type(declared: str) -> str:
    """The same for `INT`, `integer` and `int4`, or for `character varying(20)` and `VARCHAR (20)`."""
    with suppress(SqlglotError, ValueError, RecursionError):
        declared = exp.DataType.build(declared, dialect="postgres").sql()
    return "".join(declared.casefold().split())


def _flag(db: Connection, ids: Collection[int] | None, stamp: Stamp) -> dict[int, str | None]:
    changes = pending_changes(db, ids)
    lifecycle.set_staleness(db, changes, stamp)
    renames.update_waiting(db, ids)
    return changes


def _points_away(row: Row[Any]) -> bool:
    """Whether a note on something deprecated says so, or what to use instead. That is when it is needed most."""
    asks = any(action["action_type"] == ActionType.DEPRECATE for action in row.suggested_actions)
    elsewhere = row.names_another_table or "instead" in row.text.casefold()
    return bool(asks or _RETIRES.search(row.text) or (elsewhere and _REDIRECTS.search(row.text)))


def _retyped(row: Row[Any]) -> bool:
    return bool(row.retyped) and canonical_type(row.old_type) != canonical_type(row.type)


def _cause(row: Row[Any]) -> str | None:
    if row.dropped:
        return f"{row.dropped} was dropped."
    if row.deprecated and not _points_away(row):
        return f"{row.deprecated}: {' '.join(row.deprecation.split())[:CAUSE_LENGTH].rstrip('.')}."
    if _retyped(row):
        return f"{row.full_name} changed type from {row.old_type or 'none'} to {row.type or 'none'}."
    return None


def _reason(causes: list[str]) -> str:
    more = [f"And {len(causes) - SHOWN_CAUSES} more."] if len(causes) > SHOWN_CAUSES else []
    return " ".join(causes[:SHOWN_CAUSES] + more)
