"""The child process that runs DuckDB. It opens the file for one request at a time, so holds no lock in between.

It lies outside `engines` so that it starts without importing SQLAlchemy and sqlglot.
"""

import os
import pickle
import re
import signal
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

import duckdb
import psutil

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.warehouse.duckdb_messages import OUT_OF_MEMORY, Failure, Request
from knowledge_pipeline.warehouse.model import Column, Datatype, ForeignKey, Index, Inventory, Limits, Rows, Table
from knowledge_pipeline.warehouse.values import collect, load_json

# Python's types would lose months, nanoseconds and infinity. Quoted labels and field names are matched to skip them.
_TEMPORAL = re.compile(r"""('[^']*'|"[^"]*")|\b(?:INTERVAL|DATE|TIME\w*(?: WITH TIME ZONE)?)(?=[,)\[]|$)""")
_OURS = "database_name = current_database()"
_TABLES = f"""
    SELECT schema_name, table_name, 'table', comment FROM duckdb_tables() WHERE {_OURS} UNION ALL
    SELECT schema_name, view_name, 'view', comment FROM duckdb_views() WHERE {_OURS} AND NOT internal ORDER BY 1, 2
"""
_COLUMNS = f"""
    SELECT schema_name, table_name, column_name, data_type, is_nullable, comment
    FROM duckdb_columns() WHERE {_OURS} AND column_name IS NOT NULL ORDER BY column_index
"""
_CONSTRAINTS = f"""
    SELECT schema_name, table_name, constraint_type, constraint_name, constraint_column_names, referenced_table,
           referenced_column_names
    FROM duckdb_constraints() WHERE {_OURS} ORDER BY constraint_index
"""
_INDEXES = f"""
    SELECT schema_name, table_name, index_name, try_cast(expressions AS VARCHAR[]), is_unique
    FROM duckdb_indexes() WHERE {_OURS} ORDER BY index_name
"""
_ENUMS = f"SELECT schema_name, type_name, labels FROM duckdb_types() WHERE {_OURS} AND labels IS NOT NULL ORDER BY 1, 2"


def serve(memory_mb: int, spill: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever DuckDB prints must stay out of the replies
    busy = threading.Event()
    threading.Thread(target=_police, args=(busy, memory_mb), daemon=True).start()
    with suppress(EOFError, BrokenPipeError):
        while True:
            request = pickle.load(sys.stdin.buffer)
            busy.set()
            pickle.dump(_answer(request, memory_mb, spill), replies)
            busy.clear()
            replies.flush()


def _police(busy: threading.Event, memory_mb: int) -> None:
    process, parent = psutil.Process(), os.getppid()
    ceiling = process.memory_info().rss + int(1.25 * memory_mb + 64) * 2**20
    while busy.wait() and process.memory_info().rss < ceiling and os.getppid() == parent:
        time.sleep(0.01)
    os._exit(OUT_OF_MEMORY)


def _answer(request: Request, memory_mb: int, spill: str) -> Rows | Inventory | Failure:
    settings: dict[str, Any] = {"memory_limit": f"{memory_mb}MB", "autoinstall_known_extensions": False}
    try:
        connection = duckdb.connect(request.file, read_only=True, config={**settings, "temp_directory": spill})
    except duckdb.Error as error:
        return Failure(ErrorKind.UNAVAILABLE, str(error))
    with connection:
        try:
            # Not a bound parameter, since binding one imports pandas.
            folders = ", ".join("'" + folder.replace("'", "''") + "'" for folder in request.allowed_directories)
            connection.execute(
                f"SET allowed_directories = [{folders}]; SET enable_progress_bar = false;"
                "SET enable_external_access = false; SET lock_configuration = true"
            )
            return _discover(connection) if request.sql is None else _run(connection, request.sql, request.limits)
        except duckdb.OutOfMemoryException:
            return Failure(ErrorKind.TOO_LARGE, "")
        except duckdb.Error as error:
            return Failure(ErrorKind.QUERY_FAILED, str(error).partition("\n\nLINE ")[0][:4000])
        except KnowledgeError as error:
            return Failure(error.kind, error.message)


def _run(connection: duckdb.DuckDBPyConnection, sql: str, limits: Limits) -> Rows:
    relation = connection.sql(sql)
    if relation is None:
        return Rows([], [], truncated=False)
    types = [str(kind) for kind in relation.types]
    exact = [_TEMPORAL.sub(lambda match: match[1] or "VARCHAR", kind) for kind in types]
    shown = (
        f"#{place}" if old == new else f"CAST(#{place} AS {new})"
        for place, (old, new) in enumerate(zip(types, exact, strict=True), 1)
    )
    rows = (
        [load_json(value) if kind == "JSON" and value else value for kind, value in zip(types, row, strict=True)]
        for row in relation.limit(limits.rows + 1).project(", ".join(shown)).fetchall()
    )
    return collect(relation.columns, rows, limits)


def _discover(connection: duckdb.DuckDBPyConnection) -> Inventory:
    columns, constraints, indexes = (_by_table(connection, sql) for sql in (_COLUMNS, _CONSTRAINTS, _INDEXES))
    enums = []
    for schema, name, labels in connection.execute(_ENUMS).fetchall():
        listed = ", ".join("'" + label.replace("'", "''") + "'" for label in labels)
        enums.append((f"ENUM({listed})", Datatype(schema, name, f"enum ({listed})")))
    tables = []
    for schema, name, kind, comment in connection.execute(_TABLES).fetchall():
        own = tuple(Column(*column) for column in columns[schema, name])
        rules = constraints[schema, name]
        unique = [Index(rule[1], tuple(rule[2]), unique=True) for rule in rules if rule[0] == "UNIQUE"]
        created = [
            Index(index, tuple(part.strip('"') for part in parts or ()), is_unique)
            for index, parts, is_unique in indexes[schema, name]
        ]
        tables.append(
            Table(
                schema,
                name,
                own,
                kind,
                primary_key=next((tuple(rule[2]) for rule in rules if rule[0] == "PRIMARY KEY"), ()),
                foreign_keys=tuple(
                    ForeignKey(tuple(rule[2]), schema, rule[3], tuple(rule[4]))
                    for rule in rules
                    if rule[0] == "FOREIGN KEY"
                ),
                indexes=(*unique, *created),
                # A column's type is given by its labels, not its name.
                datatypes=tuple(enum for text, enum in enums if any(text in column.type for column in own)),
                comment=comment,
            )
        )
    return Inventory(tuple(tables), ("main",))


def _by_table(connection: duckdb.DuckDBPyConnection, sql: str) -> defaultdict[tuple[str, str], list[Any]]:
    grouped = defaultdict(list)
    for schema, table, *rest in connection.execute(sql).fetchall():
        grouped[schema, table].append(rest)
    return grouped


if __name__ == "__main__":
    serve(int(sys.argv[1]), sys.argv[2])
