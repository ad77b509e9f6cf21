"""The record of passes, each a run over every asset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import Row

from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queries import named_queries

QUERIES = named_queries("passes")
LOCK = "refresh pass"
FRESH_FOR = timedelta(hours=1)


class PassOutcome(StrEnum):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    OUT_OF_TIME = "out_of_time"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Pass:
    at_launch: bool
    started_at: datetime
    finished_at: datetime | None
    outcome: PassOutcome
    problems: tuple[str, ...]  # steps that failed
    warnings: tuple[str, ...]  # asset checks that did not pass


def begin(store: Store, now: datetime, *, at_launch: bool) -> int:
    with store.transaction() as db:
        return int(db.execute(QUERIES["begin"], {"at_launch": at_launch, "now": now}).scalar_one())


def finish(
    store: Store, id: int, now: datetime, outcome: PassOutcome, problems: Sequence[str], warnings: Sequence[str]
) -> Pass:
    values = {"id": id, "now": now, "outcome": outcome.value, "problems": list(problems), "warnings": list(warnings)}
    with store.transaction() as db:
        return _pass(db.execute(QUERIES["finish"], values).one())


def last_pass(store: Store) -> Pass | None:
    running = is_running(store)
    with store.reading() as db:
        row = db.execute(QUERIES["last"]).first()
    if row and row.outcome == PassOutcome.RUNNING and not running and not is_running(store):
        return replace(_pass(row), outcome=PassOutcome.INTERRUPTED)
    return _pass(row) if row else None


def is_running(store: Store) -> bool:
    with store.reading() as db:
        return bool(db.scalar(QUERIES["is_locked"], {"name": LOCK}))


def is_due(store: Store, now: datetime) -> bool:
    with store.reading() as db:
        return bool(db.scalar(QUERIES["is_due"], {"since": now - FRESH_FOR}))


def _pass(row: Row[Any]) -> Pass:
    outcome = PassOutcome(row.outcome)
    return Pass(row.at_launch, row.started_at, row.finished_at, outcome, tuple(row.problems), tuple(row.warnings))
