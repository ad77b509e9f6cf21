"""Append query outcomes to the log."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from sqlalchemy import Connection

from knowledge_pipeline.catalog.subjects import table_subject
from knowledge_pipeline.errors import ErrorKind
from knowledge_pipeline.learning.shapes import reads_of
from knowledge_pipeline.store.queries import named_queries
from knowledge_pipeline.warehouse.analysis import Statement, digest
from knowledge_pipeline.warehouse.failures import masked_failure

QUERIES = named_queries("episodes")
BATCH = 2000


@dataclass(frozen=True, slots=True)
class Outcome:
    connection: str
    session: str
    user: str
    persona: str | None  # None: what it teaches is for all personas
    statement: Statement
    dialect: str
    error: str | None  # as the engine gave it
    rows: int | None
    milliseconds: float | None
    at: datetime
    import_key: str | None = None
    error_kind: ErrorKind = ErrorKind.QUERY_FAILED


def record(db: Connection, outcome: Outcome) -> None:
    record_many(db, [outcome])


def record_many(db: Connection, outcomes: Iterable[Outcome]) -> int:
    """Returns how many were new. One whose import key is already in the log is skipped."""
    remaining = iter(outcomes)
    added = 0
    while events := [_event(outcome) for outcome in islice(remaining, BATCH)]:
        added += db.execute(QUERIES["record"], {"events": json.dumps(events)}).rowcount
    return added


def _event(outcome: Outcome) -> dict[str, object]:
    statement, audience = outcome.statement, (outcome.connection, outcome.persona or "")
    failure = None if outcome.error is None else masked_failure(outcome.error, statement, outcome.error_kind)
    error = (failure.error_class, failure.name, failure.message) if failure else ()
    reads = reads_of(statement)
    return {
        "at": outcome.at.isoformat(),
        "fingerprint": statement.fingerprint,
        "shape_id": digest(*audience, outcome.dialect, statement.masked, json.dumps(reads), *error),
        "session_id": digest(*audience, outcome.user, outcome.session),
        "row_count": outcome.rows,
        "milliseconds": outcome.milliseconds,
        "connection": outcome.connection,
        "session": _storable(outcome.session),
        "caller": _storable(outcome.user),
        "persona": outcome.persona,
        "dialect": outcome.dialect,
        "sql": statement.masked,
        "reads": reads,
        "table_ids": [table_subject(outcome.connection, table).id for table in statement.tables],
        **dict(zip(("error_class", "error_name", "error"), error, strict=False)),
        "import_key": outcome.import_key,
    }


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\0", "")
