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


def evidence_of(db: Connection, note: Note, limit: int = 10) -> list[Evidence]:
    """Most frequent first, and all masked. Whoever may see the note may see this. Empty for any other note."""
    if note.source != SOURCE or note.source_key is None:
        return []
    query = QUERIES["repair_evidence" if note.kind is Kind.FIX else "shape_evidence"]
    return [Evidence(*row) for row in db.execute(query, {"claim": int(note.source_key), "limit": limit})]
