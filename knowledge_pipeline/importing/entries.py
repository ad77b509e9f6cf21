"""One statement of a query history, whatever the file's format."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Entry:
    line: int
    sql: str
    session: str = ""
    user: str = ""
    database: str = ""
    at: datetime | None = None
    error: str | None = None
    rows: int | None = None
    milliseconds: float | None = None
    search_path: tuple[str, ...] | None = None  # that its session had set
