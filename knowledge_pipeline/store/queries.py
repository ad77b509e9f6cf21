"""Named queries, from the files in `sql/queries`."""

import re
from functools import cache
from pathlib import Path

from sqlalchemy import TextClause, text

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the folder inside the package; a checkout has it beside.
SQL_FOLDER = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"


@cache
def named_queries(file: str) -> dict[str, TextClause]:
    """Each query starts with a `-- name: x` line, followed by comment lines that describe it."""
    source = (SQL_FOLDER / "queries" / f"{file}.sql").read_text(encoding="utf-8")
    _, *parts = re.split(r"^-- name: (\w+)\n(?:--.*\n)*", source, flags=re.MULTILINE)
    return {name: text(body.strip()) for name, body in zip(parts[::2], parts[1::2], strict=True)}
