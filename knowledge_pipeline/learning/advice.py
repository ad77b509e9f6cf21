"""What a caller is told along with an error."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import Connection

from knowledge_pipeline.errors import ErrorKind
from knowledge_pipeline.learning.lessons import SOURCE
from knowledge_pipeline.learning.mistakes import sign, tables_at_fault
from knowledge_pipeline.learning.suggestions import suggest
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.notes import Note
from knowledge_pipeline.store.queries import named_queries
from knowledge_pipeline.warehouse.analysis import analyze, terms_of
from knowledge_pipeline.warehouse.failures import classify, masked_failure
from knowledge_pipeline.warehouse.model import Inventory

QUERIES = named_queries("distillation")
MAX_NOTES = 3


@dataclass(frozen=True)
class Advice:
    suggestions: list[str]
    notes: list[Note]


def advise(
    db: Connection,
    caller: Caller,
    connection: str,
    dialect: str,
    inventory: Inventory,
    sql: str,
    error: str,
    error_kind: ErrorKind = ErrorKind.QUERY_FAILED,
) -> Advice:
    """Names for the unknown one, best first, and the fixes and warnings that explain this error."""
    statement = analyze(sql, dialect, inventory)
    failure = masked_failure(error, statement, error_kind)
    terms = terms_of(sql, dialect, inventory)
    tables = tables_at_fault(terms, failure) or [table.qualified_name for table in statement.tables]
    wanted = {"source": SOURCE, "connection": connection, "sign": sign(failure), **caller.visibility}
    rows = [row for row in db.execute(QUERIES["explaining"], wanted) if not row.tables or set(row.tables) & set(tables)]
    learned: Counter[str] = Counter()
    for row in rows:
        learned[row.replacement] += row.support
    notes = {row.text: Note.from_row(row) for row in rows}
    return Advice(suggest(terms, classify(error, error_kind), inventory, learned), list(notes.values())[:MAX_NOTES])
