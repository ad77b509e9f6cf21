"""What makes two errors the same error, and the warning that it gives while no fix is known."""

import re
from collections.abc import Sequence

from knowledge_pipeline.learning.shapes import Lesson, LessonKind, Shape, code, listed, names_of, table_places
from knowledge_pipeline.warehouse.failures import ErrorClass, Failure
from knowledge_pipeline.warehouse.model import Table
from knowledge_pipeline.warehouse.outline import GRAMMAR, Role, Term, distinct

# These are not the statement's fault, or never reached the engine.
UNINSTRUCTIVE = (ErrorClass.UNAVAILABLE, ErrorClass.REFUSED)
_OF_THE_DIALECT = (ErrorClass.UNKNOWN_FUNCTION, ErrorClass.SYNTAX)


def sign(failure: Failure) -> str:
    """An error's class, with the name that it is about or else the words of its message."""
    if failure.error_class in (ErrorClass.MISSING_QUALIFIER, ErrorClass.TIMEOUT):
        return f"{failure.error_class}:"
    words = re.findall(r"[^\W\d]+", failure.message.casefold())
    return f"{failure.error_class}:{failure.word or ' '.join(words)}"


def culprits(terms: Sequence[Term], failure: Failure) -> list[Term]:
    """Where the statement uses the column that the engine did not find."""
    named = [term for term in terms if term.word == failure.word and term.role in (Role.COLUMN, Role.ALIAS)]
    return [term for term in named if not term.columns] or named


def searched(term: Term) -> list[Table]:
    """The tables in which the engine looked for a column."""
    return [term.table] if term.table else distinct(term.scope.tables)


def tables_at_fault(terms: Sequence[Term], failure: Failure) -> tuple[str, ...]:
    """Empty unless the error is about a column."""
    return names_of(table for term in culprits(terms, failure)[:1] for table in searched(term))


def warning_of(shape: Shape) -> Lesson | None:
    failure, tables = shape.failure, shape.inventory.tables
    if failure is None or failure.error_class in UNINSTRUCTIVE:
        return None
    if failure.error_class is ErrorClass.UNKNOWN_TABLE and failure.word:
        text = f"There is no table {code(failure.word)}, though queries keep asking for it."
        return Lesson(LessonKind.WARNING, text, absent=failure.word)
    absent = failure.word if failure.error_class is ErrorClass.UNKNOWN_COLUMN else ""
    if absent:
        tables = tuple(table for term in culprits(shape.terms, failure)[:1] for table in searched(term))
        text = f"{lacks(tables, failure.word)}, though queries keep asking for it."
    elif failure.error_class in _OF_THE_DIALECT:
        text = f"This engine rejects {code(failure.word.upper())}: {failure.message}"
        return Lesson(LessonKind.WARNING, text) if is_foreign_word(shape, failure) else None
    elif failure.error_class is ErrorClass.TIMEOUT:
        text = f"Queries on {listed(tables)} keep running out of time."
    else:
        text = f"Queries on {listed(tables)} keep failing with: {failure.message}"
    return (
        Lesson(LessonKind.WARNING, text, table_places(tables)[:20], names_of(tables), absent=absent) if tables else None
    )


def is_foreign_word(shape: Shape, failure: Failure) -> bool:
    """Whether the engine stumbled on a word of another dialect, not on a slip such as a stray comma."""
    if failure.error_class is ErrorClass.UNKNOWN_FUNCTION:
        return bool(failure.word)
    suspects = [term for term in shape.terms if term.word == failure.word]
    return (
        failure.word.isidentifier()
        and failure.word not in GRAMMAR
        and all(term.role is not Role.TABLE and not term.columns for term in suspects)
    )


def lacks(tables: Sequence[Table], column: str) -> str:
    return f"{listed(tables)} {'has' if len(tables) == 1 else 'have'} no {code(column)}"
