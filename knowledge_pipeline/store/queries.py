"""Named queries, from the files in `sql/queries`."""

import re
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any, cast

from psycopg import RawCursor
from psycopg.rows import RowMaker, namedtuple_row
from sqlalchemy import Connection, TextClause, text
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the folder inside the package; a checkout has it beside.
SQL_FOLDER = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"


@cache
def named_queries(file: str) -> dict[str, TextClause]:
    """Each query starts with a `-- name: x` line, followed by comment lines that describe it."""
    source = (SQL_FOLDER / "queries" / f"{file}.sql").read_text(encoding="utf-8")
    _, *parts = re.split(r"^-- name: (\w+)\n(?:--.*\n)*", source, flags=re.MULTILINE)
    return {name: text(body.strip()) for name, body in zip(parts[::2], parts[1::2], strict=True)}


def array(items: Iterable[int | StrEnum]) -> str:
    """A Postgres array literal. Unlike a list, it has one type for any values, so its statement is prepared once."""
    return "{" + ",".join(map(str, items)) + "}"


def text_array(items: Iterable[str]) -> str:
    """The same for any text. A list would be converted anew for each statement."""
    return "{" + ",".join('"' + item.replace("\\", "\\\\").replace('"', '\\"') + '"' for item in items) + "}"


def fetch(db: Connection, query: TextClause, parameters: Mapping[str, object]) -> list[Any]:
    """Runs a query straight on the driver, for named tuples. It is for hot paths, where SQLAlchemy doubles the cost."""
    if query not in db.info:
        db.info[query] = _Repeated(db, query)
    repeated: _Repeated = db.info[query]
    return repeated.run(parameters)


class _Repeated:
    """A query on one connection. Its text, its converters and the class of its rows are worked out once."""

    def __init__(self, db: Connection, query: TextClause) -> None:
        self._sql, self._names = _for_driver(query)
        self._cursor = RawCursor(cast("Any", db.connection.driver_connection))
        self._row: RowMaker[Any] | None = None

    def run(self, parameters: Mapping[str, object]) -> list[Any]:
        rows = self._cursor.execute(self._sql, [parameters[name] for name in self._names], binary=True).fetchall()
        self._row = self._row or namedtuple_row(self._cursor)
        return [*map(self._row, rows)]


@cache
def _for_driver(query: TextClause) -> tuple[bytes, list[str]]:
    """The text with numbered parameters, and their names."""
    compiled = query.compile(dialect=PGDialect_psycopg(paramstyle="numeric_dollar"))  # type: ignore[no-untyped-call]
    return str(compiled).encode(), compiled.positiontup or []
