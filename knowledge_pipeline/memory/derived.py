"""Keep an asset's own notes equal to what it derives, without undoing what people decided."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from knowledge_pipeline.memory import lifecycle
from knowledge_pipeline.memory.lifecycle import Stamp, Transition
from knowledge_pipeline.memory.notes import PIPELINE, Draft
from knowledge_pipeline.memory.records import insert_notes
from knowledge_pipeline.store.locks import take_turn
from knowledge_pipeline.store.queries import named_queries

QUERIES = named_queries("memory")


@dataclass(frozen=True)
class Synced:
    created: int = 0
    superseded: int = 0
    withdrawn: int = 0


def sync_derived(
    db: Connection,
    source: str,
    drafts: Sequence[Draft],
    now: datetime,
    *,
    connection: str | None = None,
    keys: Collection[str] | None = None,
    reason: str = "The evidence no longer supports it.",
) -> Synced:
    """Make `drafts` the live notes of `source`, within a connection or some source keys if given.

    A claim that a person rejected, forgot or edited, or that decayed, is not made again.
    A note that a person approved is superseded when its text changes, but never withdrawn.
    """
    take_turn(db, f"derived {source}")
    scope = {"source": source, "connection": connection, "keys": None if keys is None else list(keys)}
    held = db.execute(QUERIES["derived"], scope).all()
    wanted = {(draft.content_hash, draft.persona): draft for draft in drafts}
    settled = {(row.content_hash, row.persona) for row in held}
    stamp = Stamp(PIPELINE, now)
    created = insert_notes(db, [draft for claim, draft in wanted.items() if claim not in settled], stamp, source)

    newest = {(note.source_key, note.persona): note.id for note in created if note.source_key}
    outdated = [row for row in held if row.live and (row.content_hash, row.persona) not in wanted]
    successors = {row.id: newest[key] for row in outdated if (key := (row.source_key, row.persona)) in newest}
    gone = [row.id for row in outdated if row.id not in successors and not row.reviewed]
    superseded = lifecycle.move(db, successors, Transition.SUPERSEDED, stamp, strict=False)
    lifecycle.succeed(db, {note.id: successors[note.id] for note in superseded})
    withdrawn = lifecycle.move(db, gone, Transition.WITHDRAWN, Stamp(PIPELINE, now, reason), strict=False)
    return Synced(len(created), len(superseded), len(withdrawn))
