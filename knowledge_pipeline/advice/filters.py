"""A note's `required_filter`: check it at the write, and find the queries that lack it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from sqlalchemy import Connection
from sqlglot import exp

from knowledge_pipeline.advice.conditions import Condition, implies, read_condition
from knowledge_pipeline.advice.readings import Readings, by_name, parse
from knowledge_pipeline.catalog.subjects import Subject, column_subject, table_subject
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.notes import Note
from knowledge_pipeline.settings import nearest
from knowledge_pipeline.sqltext.analysis import Statement
from knowledge_pipeline.sqltext.inventory import Inventory, Table
from knowledge_pipeline.store.queries import fetch, named_queries

QUERIES = named_queries("upkeep")
MAX_FILTER = 1000
_READS_NO_ROWS = re.compile(r"\s*(explain|show|describe|desc|pragma)\b", re.IGNORECASE)
_FLAG_NAME = re.compile(r"(is|has)_")


@dataclass(frozen=True)
class _Filter:
    condition: Condition
    columns: tuple[str, ...]


def validate_filter(predicate: str, dialect: str, inventory: Inventory, subjects: Collection[Subject]) -> None:
    """Refuse a filter that no query could be judged by."""
    if len(predicate) > MAX_FILTER:
        raise KnowledgeError(ErrorKind.TOO_LARGE, f"`required_filter` has at most {MAX_FILTER:,} characters.")
    required = _read_filter(predicate, dialect)
    if required is None:
        raise _invalid("must be one SQL condition on a column, with no WHERE, such as `is_test = false`.")
    named = (inventory.find(subject.table or subject.name, subject.schema) for subject in subjects if subject.table_id)
    tables = list(filter(None, named))
    if not tables:
        raise _invalid("needs a table or a column among the subjects. Name the table that queries should filter.")
    if all(_unknown(required, table) for table in tables):
        table = min(tables, key=lambda table: len(_unknown(required, table)))
        name = _unknown(required, table)[0]
        hint = nearest(name, tuple(column.name for column in table.columns))
        raise _invalid(f"names `{name}`, which is not a column of {table.qualified_name}. {hint}")


def missing_filters(
    db: Connection,
    caller: Caller,
    share_unreviewed: bool,
    connection: str,
    dialect: str,
    inventory: Inventory,
    sql: str,
    statement: Statement,
) -> list[Note]:
    """The notes whose filter the statement lacks, among those that may be pushed to the caller."""
    if not statement.tables or _READS_NO_ROWS.match(statement.masked):
        return []
    tables = {table_subject(connection, table).id: table for table in statement.tables}
    scope = {"tables": list(tables), "share_unreviewed": share_unreviewed, **caller.visibility}
    readings = None
    missing: dict[tuple[int, str | None], Note] = {}
    for note in map(Note.from_row, fetch(db, QUERIES["filters"], scope)):
        required = _read_filter(note.required_filter or "", dialect)
        for table_id in tables.keys() & note.anchor_ids:
            table = tables[table_id]
            if required and _applies(note, required, connection, table, statement):
                readings = readings or Readings(sql, dialect, inventory)
                if not _satisfied(required, table, readings):
                    missing.setdefault((table_id, note.required_filter), note)
    return list({note.id: note for note in missing.values()}.values())


@lru_cache(maxsize=1024)
def _read_filter(predicate: str, dialect: str) -> _Filter | None:
    node = parse(predicate, dialect)
    if not isinstance(node, exp.Condition) or isinstance(node, exp.Query):
        return None
    columns = [by_name(column) for column in node.find_all(exp.Column) if not column.find_ancestor(exp.Select)]
    return _Filter(read_condition(node, by_name), tuple(dict.fromkeys(columns))) if columns else None


def _unknown(required: _Filter, table: Table) -> list[str]:
    if any(column.sampled for column in table.columns):  # its rows may have fields that no sample showed
        return []
    known = {column.name.casefold() for column in table.columns}
    return [name for name in required.columns if name not in known]


def _applies(note: Note, required: _Filter, connection: str, table: Table, statement: Statement) -> bool:
    """A note on a column concerns the queries that read it. One on the filter's own column concerns them all."""
    if _unknown(required, table):
        return False
    if statement.star or table_subject(connection, table).id in note.subject_ids:
        return True
    names = [name for holder, name in statement.columns if holder is table]
    names += [column.name for column in table.columns if column.name.casefold() in required.columns]
    return any(column_subject(connection, table, name).id in note.subject_ids for name in names)


def _satisfied(required: _Filter, table: Table, readings: Readings) -> bool:
    flags = [
        column.name.casefold()
        for column in table.columns
        if column.type.lower().startswith("bool") or _FLAG_NAME.match(column.name.casefold())
    ]
    try:
        return all(implies(given, required.condition, flags) for given in readings.of(table, required.columns))
    except RecursionError:
        return False


def _invalid(problem: str) -> KnowledgeError:
    return KnowledgeError(ErrorKind.INVALID, f"`required_filter` {problem}")
