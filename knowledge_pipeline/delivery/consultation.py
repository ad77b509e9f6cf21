"""Reads a statement, judges it and chooses its notes, whether we ran it, another tool did, or nobody has."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from knowledge_pipeline.advice.errors import advise
from knowledge_pipeline.advice.findings import Finding, FindingKind
from knowledge_pipeline.advice.judging import Judgement, judge
from knowledge_pipeline.delivery.ambient import push
from knowledge_pipeline.delivery.cautions import Caution, cautions_on, needs_no_notice, standing_warnings
from knowledge_pipeline.delivery.readings import Reading
from knowledge_pipeline.delivery.visits import Advice, FindingView, Pushed, Visit
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.learning.log import episodes
from knowledge_pipeline.sqltext.analysis import Statement, analyze, hashed
from knowledge_pipeline.sqltext.inventory import Inventory
from knowledge_pipeline.warehouse.failures import Failure, classify

CATALOG_PATIENCE_SECONDS = 3


@dataclass(frozen=True)
class Manner:
    """How a statement that we do not run is judged."""

    foresee: bool = True  # a name that the catalog lacks is explained as the error that it would be
    as_model: bool = False  # it is a dbt model, which may pass a filter's columns on
    ignored: frozenset[str] = frozenset()  # kinds of finding, and ids of notes


@dataclass(frozen=True)
class Attempt:
    """A statement, and what is known of how it went."""

    connection: str
    dialect: str
    sql: str
    question: str | None = None
    error: KnowledgeError | None = None
    foreseen: Failure | None = None  # what the catalog says that it fails on
    ran: bool = False
    rows: int | None = None
    milliseconds: float | None = None
    manner: Manner = Manner()

    def failed_with(self, *kinds: ErrorKind) -> bool:
        return self.error is not None and self.error.kind in kinds


@dataclass(frozen=True)
class Consultation:
    """All that memory has to say of a statement."""

    connection: str
    statement: Statement
    judgement: Judgement = field(default_factory=Judgement)
    pushed: Pushed = field(default_factory=Pushed)
    cautions: Sequence[Caution] = ()
    suggestions: list[str] | None = None
    corrected_rows: list[list[Any]] | None = None

    def advice(self) -> Advice:
        findings = [
            FindingView(kind=one.kind, text=one.text, note=one.note.id if one.note else None)
            for one in self.judgement.findings
        ]
        warnings = [*(one.text for one in findings), *self.pushed.warnings, *standing_warnings(self.cautions)]
        return Advice(
            **dict(self.pushed, warnings=warnings),
            connection=self.connection,
            suggestions=self.suggestions,
            findings=findings,
            corrected_sql=self.judgement.corrected_sql,
            corrected_rows=self.corrected_rows,
            parsed=self.statement.tree is not None,
        )


def read(visit: Visit, attempt: Attempt) -> Statement:
    """The statement with its names looked up in the catalog. Raises while the store is down."""
    if attempt.failed_with(ErrorKind.QUERY_FAILED):
        # The schema may have changed, and suggestions must not name what is gone.
        visit.runtime.directory.read_if_older(attempt.connection, CATALOG_PATIENCE_SECONDS)
    inventory = _inventory(visit, attempt)
    if attempt.failed_with(ErrorKind.NOT_READ_ONLY):  # it may hold a password as a bare word, which masking would keep
        return hashed(attempt.sql, inventory)
    return analyze(attempt.sql, attempt.dialect, inventory)


def consult(visit: Visit, attempt: Attempt, statement: Statement) -> Consultation:
    """Writes nothing. Raises while the store is down."""
    runtime, connection, error = visit.runtime, attempt.connection, attempt.error
    if visit.cancel.cancelled or (error and not attempt.failed_with(ErrorKind.QUERY_FAILED, ErrorKind.TIMEOUT)):
        return Consultation(connection, statement)
    failure = attempt.foreseen or (classify(error.message, error.kind, attempt.dialect) if error else None)
    with runtime.store.reading() as db:
        lineage = runtime.directory.lineage(db, connection, statement.inventory)
        share, manner = runtime.settings.memory.share_unreviewed, attempt.manner
        judgement = judge(db, visit.caller, share, lineage, statement, manner.ignored, manner.as_model)
        explained = advise(db, visit.caller, connection, statement, failure) if failure else None
        reading = Reading.of(connection, statement, attempt.question, bool(failure)).through(lineage, judgement)
        pushed = push(db, visit, reading, explained.notes if explained else ())
        cautions = cautions_on(db, visit, reading, lineage)
    pushed = pushed.model_copy(update={"needs_no_notice": needs_no_notice(cautions)})
    if attempt.foreseen and not error:
        unknown = Finding(FindingKind.UNKNOWN_NAME, f"Going by the catalog, {attempt.foreseen.message}.")
        judgement = replace(judgement, findings=(unknown, *judgement.findings))
    hints, suggestions = (explained.hints, explained.suggestions) if explained else ([], None)
    return Consultation(connection, statement, judgement, pushed.warning(*hints), cautions, suggestions)


def can_be_mended(visit: Visit, attempt: Attempt, statement: Statement) -> bool:
    runtime = visit.runtime
    with runtime.store.reading() as db:
        lineage = runtime.directory.lineage(db, attempt.connection, statement.inventory)
        return bool(judge(db, visit.caller, runtime.settings.memory.share_unreviewed, lineage, statement).corrected_sql)


def record(visit: Visit, attempt: Attempt, statement: Statement, mended: bool) -> None:
    """Appends a statement that ran to the query log. It is `mended` if its caller was given a corrected one."""
    if not visit.runtime.settings.memory.writes:
        return
    outcome = episodes.Outcome(
        connection=attempt.connection,
        session=visit.sitting or visit.session,
        user=visit.caller.user,
        persona=visit.caller.persona,
        statement=statement,
        dialect=attempt.dialect,
        error=attempt.foreseen or (attempt.error.message if attempt.error else None),
        rows=attempt.rows,
        milliseconds=attempt.milliseconds,
        at=visit.runtime.now(),
        error_kind=attempt.error.kind if attempt.error else ErrorKind.QUERY_FAILED,
        mended=mended,
    )
    with visit.runtime.store.reading() as db:
        episodes.record(db, outcome)


def _inventory(visit: Visit, attempt: Attempt) -> Inventory:
    """A warehouse that was never read is read first."""
    directory = visit.runtime.directory
    with visit.runtime.store.reading() as db:
        inventory = directory.stored(db, attempt.connection)
        if inventory is None and not attempt.failed_with(ErrorKind.UNAVAILABLE):
            failures = directory.read_all([attempt.connection], CATALOG_PATIENCE_SECONDS)
            if failures and not attempt.ran:  # advice with no catalog would pass for "nothing is wrong"
                raise failures[attempt.connection]
            inventory = directory.stored(db, attempt.connection)
    return inventory or Inventory()
