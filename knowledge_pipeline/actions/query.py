"""Run an agent's statement, hand it what memory knows, and remember how it went."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from knowledge_pipeline.actions.views import ErrorView, optional
from knowledge_pipeline.actions.visits import Pushed, Visit, push, without_memory
from knowledge_pipeline.advice.errors import advise
from knowledge_pipeline.advice.filters import missing_filters
from knowledge_pipeline.errors import ErrorKind, KnowledgeError, trace_of
from knowledge_pipeline.learning.log import episodes
from knowledge_pipeline.memory.notes import Note
from knowledge_pipeline.recall.ambient import Reading
from knowledge_pipeline.sqltext.analysis import Statement, analyze, hashed
from knowledge_pipeline.sqltext.inventory import Inventory
from knowledge_pipeline.warehouse.model import Limits, Rows

CATALOG_PATIENCE_SECONDS = 3
logger = logging.getLogger(__name__)


class QueryResult(Pushed):
    connection: str
    columns: list[str]
    rows: list[list[Any]]
    truncated: bool


class QueryFailure(Pushed):
    connection: str
    error: ErrorView
    suggestions: list[str] | None = optional()


@dataclass(frozen=True)
class _Run:
    connection: str
    dialect: str
    sql: str
    outcome: Rows | KnowledgeError
    milliseconds: float

    @property
    def error(self) -> KnowledgeError | None:
        return self.outcome if isinstance(self.outcome, KnowledgeError) else None


def execute_query(
    visit: Visit, sql: str, connection: str | None = None, question: str | None = None, max_rows: int = 100
) -> QueryResult | QueryFailure:
    run = _run(visit, _choose_connection(visit, sql, connection), sql, max_rows)
    try:
        pushed, suggestions = _consult_memory(visit, run, question)
    except KnowledgeError as error:
        pushed, suggestions = without_memory(error), []
    except Exception as error:  # a fault in memory must not cost the agent its rows
        logger.error("Memory failed beside a query: %s", trace_of(error))
        pushed, suggestions = without_memory(KnowledgeError(ErrorKind.INTERNAL, "See the server's log.")), []
    if isinstance(run.outcome, KnowledgeError):
        failure = ErrorView.of(run.outcome)
        return QueryFailure(**dict(pushed), connection=run.connection, error=failure, suggestions=suggestions)
    rows = run.outcome
    pushed.warnings.extend(rows.warnings)
    if rows.truncated and len(rows.rows) < max_rows:
        cap = visit.runtime.settings.query.max_bytes
        pushed.warnings.append(f"The next row would pass the cap of {cap:,} bytes. Select fewer or shorter values.")
    return QueryResult.model_construct(
        **dict(pushed), connection=run.connection, columns=rows.columns, rows=rows.rows, truncated=rows.truncated
    )


def _choose_connection(visit: Visit, sql: str, connection: str | None) -> str:
    candidates = visit.caller.within(connection)
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        message = "No connection is configured for you. Add one with `knowledge-pipeline init URL`."
        raise KnowledgeError(ErrorKind.NOT_FOUND, message)
    directory = visit.runtime.directory
    survey = directory.survey(candidates, CATALOG_PATIENCE_SECONDS)
    holders = [
        name
        for name, inventory in survey.inventories.items()
        if analyze(sql, directory.warehouse(name).dialect, inventory).tables
    ]
    if len(holders) == 1 and not survey.failures:
        return holders[0]
    if len(holders) > 1:
        cause, candidates = "Several connections have the statement's tables.", tuple(sorted(holders))
    elif survey.failures:
        cause = f"The tables of {', '.join(survey.failures)} could not be read."
    else:
        cause = "The statement names no known table."
    raise KnowledgeError(ErrorKind.AMBIGUOUS, f"{cause} Pass `connection`: one of {', '.join(candidates)}.")


def _run(visit: Visit, connection: str, sql: str, max_rows: int) -> _Run:
    warehouse, caps = visit.runtime.directory.warehouse(connection), visit.runtime.settings.query
    started = time.perf_counter()
    outcome: Rows | KnowledgeError
    try:
        outcome = warehouse.query(sql, Limits(max_rows, caps.max_bytes, caps.timeout_seconds), visit.cancel)
    except KnowledgeError as error:
        if error.kind is ErrorKind.TOO_LARGE:
            raise
        outcome = error
    return _Run(connection, warehouse.dialect, sql, outcome, (time.perf_counter() - started) * 1000)


def _consult_memory(visit: Visit, run: _Run, question: str | None) -> tuple[Pushed, list[str]]:
    with _catalog(visit, run) as (db, inventory):
        # What is not a read may be prose, or hold a password as a bare word, which masking would keep.
        refused = run.error and run.error.kind is ErrorKind.NOT_READ_ONLY
        statement = hashed(run.sql, inventory) if refused else analyze(run.sql, run.dialect, inventory)
        _log(db, visit, run, statement)
        if visit.cancel.cancelled:  # nobody is listening, so nothing would be delivered
            return Pushed(), []
        reading = Reading.of(run.connection, statement, question)
        about = (run.connection, run.dialect, inventory, run.sql)
        if run.error is None:
            share = visit.runtime.settings.memory.share_unreviewed
            unfiltered = missing_filters(db, visit.caller, share, *about, statement)
            pushed = push(db, visit, reading)
            pushed.warnings.extend(map(_filter_warning, unfiltered))
            return pushed, []
        if run.error.kind not in (ErrorKind.QUERY_FAILED, ErrorKind.TIMEOUT):
            return Pushed(), []
        advice = advise(db, visit.caller, *about, run.error.message, run.error.kind)
        pushed = push(db, visit, reading, advice.notes)
        pushed.warnings.extend(advice.hints)
        return pushed, advice.suggestions


@contextmanager
def _catalog(visit: Visit, run: _Run) -> Iterator[tuple[Connection, Inventory]]:
    """One connection to the store for all that follows. A warehouse that was never read is read first."""
    store, directory = visit.runtime.store, visit.runtime.directory
    if run.error and run.error.kind is ErrorKind.QUERY_FAILED:
        # The schema may have changed, and suggestions must not name what is gone.
        directory.read_if_older(run.connection, CATALOG_PATIENCE_SECONDS)
    with store.reading() as db:
        inventory = directory.stored(db, run.connection)
        if inventory is None and not (run.error and run.error.kind is ErrorKind.UNAVAILABLE):
            directory.read_all([run.connection], CATALOG_PATIENCE_SECONDS)
            inventory = directory.stored(db, run.connection)
        yield db, inventory or Inventory()


def _log(db: Connection, visit: Visit, run: _Run, statement: Statement) -> None:
    if not visit.runtime.settings.memory.writes:
        return
    outcome = episodes.Outcome(
        connection=run.connection,
        session=visit.session,
        user=visit.caller.user,
        persona=visit.caller.persona,
        statement=statement,
        dialect=run.dialect,
        error=run.error.message if run.error else None,
        rows=len(run.outcome.rows) if isinstance(run.outcome, Rows) else None,
        milliseconds=run.milliseconds,
        at=visit.runtime.now(),
        error_kind=run.error.kind if run.error else ErrorKind.QUERY_FAILED,
    )
    try:
        episodes.record(db, outcome)
    except Exception as error:  # the notes are still worth handing over
        logger.error("A query could not be logged: %s", trace_of(error))


def _filter_warning(note: Note) -> str:
    subjects = ", ".join(note.subjects)
    return f"Queries on {subjects} should have `{note.required_filter}`, and this one does not (note {note.id})."
