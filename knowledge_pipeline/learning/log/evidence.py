"""The logged statements behind a distilled note."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from knowledge_pipeline.learning.log.lessons import SOURCE
from knowledge_pipeline.memory.notes import Kind, Note
from knowledge_pipeline.store.queries import named_queries

QUERIES = named_queries("distillation")


@dataclass(frozen=True)
class Evidence:
    event_id: int  # its first row in query_events
    sql: str
    error: str | None
    then_sql: str | None  # for a fix, the statement that ran
    runs: int
    sessions: int  # for a pattern or a warning, counted up to 50
    last_at: datetime


@dataclass(frozen=True)
class Support:
    """All of a note's evidence in sum, of which only the most frequent statements are listed."""

    runs: int
    sessions: int
    statements: int
    among: int | None  # for a note on "most queries", the statements that it is a share of
    counted_sessions: int | None  # the count of sessions stops here


def support_of(db: Connection, note: Note) -> Support | None:
    if note.source != SOURCE or note.source_key is None:
        return None
    query = QUERIES["repair_support" if note.kind is Kind.FIX else "shape_support"]
    support = Support(*db.execute(query, {"claim": int(note.source_key)}).one())
    return support if support.runs else None


def evidence_of(db: Connection, note: Note, limit: int = 10) -> list[Evidence]:
    """Most frequent first, and all masked. Whoever may see the note may see this. Empty for any other note."""
    if note.source != SOURCE or note.source_key is None:
        return []
    query = QUERIES["repair_evidence" if note.kind is Kind.FIX else "shape_evidence"]
    return [Evidence(*row) for row in db.execute(query, {"claim": int(note.source_key), "limit": limit})]
