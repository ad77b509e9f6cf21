"""Recorded agent sessions, with the error that SQLite gives each statement."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from knowledge_pipeline.sqltext.analysis import Statement, analyze
from knowledge_pipeline.sqltext.inventory import Inventory
from knowledge_pipeline.warehouse.engines import open_warehouse


@dataclass(frozen=True)
class Run:
    sql: str
    statement: Statement
    error: str | None


@dataclass(frozen=True)
class Session:
    database: str
    file: Path
    inventory: Inventory
    gold_sql: str
    runs: list[Run]


def replay(data: Path) -> Iterator[Session]:
    for line in (data / "fixes" / "sessions.jsonl").read_text(encoding="utf-8").splitlines():
        recorded = json.loads(line)
        file = (data / "databases" / "spider" / f"{recorded['db']}.sqlite").resolve()
        inventory = _inventory(file)
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as db:
            runs = [Run(sql, analyze(sql, "sqlite", inventory), _error(db, sql)) for sql in recorded["statements"]]
        yield Session(recorded["db"], file, inventory, recorded["gold_sql"], runs)


@cache
def _inventory(file: Path) -> Inventory:
    with closing(open_warehouse(file.stem, f"sqlite:///{file}", file.parent)) as warehouse:
        return warehouse.discover()


def _error(db: sqlite3.Connection, sql: str) -> str | None:
    try:
        db.execute(f"EXPLAIN {sql}")
    except sqlite3.Error as error:
        return str(error)
    return None
