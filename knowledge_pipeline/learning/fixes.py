"""Pairs an error with a later success, only where the change between the two explains the error."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from knowledge_pipeline.learning import name_fixes
from knowledge_pipeline.learning.changes import RELATED_QUERY, SAME_QUERY, Change
from knowledge_pipeline.learning.mistakes import is_foreign_word
from knowledge_pipeline.learning.phrases import Phrase, bare, spell
from knowledge_pipeline.learning.shapes import Lesson, LessonKind, Shape, code, listed, names_of, places, table_places
from knowledge_pipeline.warehouse.failures import ErrorClass
from knowledge_pipeline.warehouse.masking import Kind
from knowledge_pipeline.warehouse.outline import Role, Term

MAX_TEXT = 500
_CONVERSIONS = {
    *("cast", "try_cast", "::", "date", "time", "timestamp", "timestamptz", "datetime", "interval", "uuid", "json"),
    *("int", "integer", "bigint", "double", "numeric", "decimal", "text", "string", "varchar", "true", "false"),
}
_CONVERTER_PARTS = ("to_", "from_", "parse", "strptime")


def explain(failed: Shape, worked: Shape) -> Lesson | None:
    """The rule that turned one into the other. None if `worked` is just another query."""
    if failed.failure is None or failed.failure.error_class not in _RULES:
        return None
    change = Change(failed, worked, failed.failure)
    is_tableless = not any(term.role is Role.TABLE for term in (*change.before, *change.after))
    on_same_dataset = change.shares_a_table or is_tableless or change.failure.error_class is ErrorClass.UNKNOWN_TABLE
    if not change.is_comparable or not on_same_dataset:
        return None
    lessons = (rule(change) for rule in _RULES[change.failure.error_class])
    return next((lesson for lesson in lessons if lesson and len(lesson.text) <= MAX_TEXT), None)


def _conversion(change: Change) -> Lesson | None:
    """A comparison or call whose operands were given another type."""
    if change.likeness < RELATED_QUERY:
        return None
    for old, new in change.rewrites:
        if _types(old) == _types(new) or change.failure.word not in ("", *(term.word for term in old)):
            continue
        tables = [table for term in old for table, _ in term.columns]
        where = f"On {listed(tables)}, " if tables else ""
        text = f"{where}{code(spell(old))} fails on its types; {code(spell(new))} worked."
        return Lesson(LessonKind.FIX, text, places(new), names_of(tables))
    return None


def _types(phrase: Phrase) -> list[str]:
    """What sets the types in a phrase, beside its columns."""
    return [
        term.kind.name if term.role is Role.VALUE else term.word
        for term in phrase
        if term.role is Role.VALUE or (term.role is not Role.COLUMN and _converts(term.word))
    ]


def _converts(word: str) -> bool:
    return word in _CONVERSIONS or any(part in word for part in _CONVERTER_PARTS)


def _other_dialect(change: Change) -> Lesson | None:
    """A function or operator that this engine lacks. The rule holds for any column, so it names none."""
    word = "::" if change.failure.word == ":" else change.failure.word
    if word != "::" and not is_foreign_word(change.failed, change.failure):
        return None
    if change.likeness < RELATED_QUERY or any(
        term.word == word and term.role is not Role.ALIAS for term in change.after
    ):
        return None
    for old, new in change.rewrites:
        if any(term.word == word for term in old) and _operations(new) - _operations(old):
            before, after = (code(spell(phrase, _placeholders(old))) for phrase in (old, new))
            return Lesson(LessonKind.FIX, f"This engine has no {code(word.upper())}; for {before}, {after} worked.")
    return None


def _operations(phrase: Phrase) -> set[str]:
    return {term.word for term in phrase if term.role in (Role.FUNCTION, Role.SYNTAX)}


def _placeholders(phrase: Phrase) -> Callable[[Term], str]:
    names = dict(zip(dict.fromkeys(term.word for term in phrase if term.columns), "xyz", strict=False))
    return lambda term: names.get(term.word, "…")


def _row_limit(change: Change) -> Lesson | None:
    def has(terms: Sequence[Term], first: str) -> bool:
        return any(a.word == first and b.kind is Kind.NUMBER for a, b in pairwise(terms))

    if has(change.failed.terms, "top") and has(change.after, "limit") and change.likeness >= RELATED_QUERY:
        return Lesson(LessonKind.FIX, "This engine has no `SELECT TOP n`; `LIMIT n` at the end worked.")
    return None


def _reserved_word(change: Change) -> Lesson | None:
    """An engine may blame the word itself, or only notice at one beside it."""
    terms = change.failed.terms
    quoted = {term.word: term for term in change.worked.terms if term.kind is Kind.QUOTED and term.word != "?"}
    blamed = [at for at, term in enumerate(terms) if change.failure.word in ("", term.word)]
    for at in (at + step for step in (0, -1, 1) for at in blamed):
        old = terms[at] if 0 <= at < len(terms) else None
        if old and old.kind is not Kind.QUOTED and (new := quoted.get(old.word)):
            tables = [table for table, _ in new.columns] or [table for table in [new.table] if table]
            text = f"{code(old.word)} is a reserved word; quoted as {code(bare(new))}, it worked."
            return Lesson(LessonKind.FIX, text, places([new]) or table_places(tables), names_of(tables))
    return None


def _grouped(change: Change) -> Lesson | None:
    def grouped(terms: Sequence[Term]) -> set[str]:
        return {term.word for term in terms if term.clause == "group by" and term.role is not Role.SYNTAX}

    added = grouped(change.after) - grouped(change.before)
    if change.failure.word in added and change.likeness >= SAME_QUERY:
        return Lesson(LessonKind.FIX, "A selected column must be aggregated or grouped; adding it to GROUP BY worked.")
    return None


_RULES: dict[ErrorClass, tuple[Callable[[Change], Lesson | None], ...]] = {
    ErrorClass.UNKNOWN_TABLE: (name_fixes.unknown_table,),
    ErrorClass.UNKNOWN_COLUMN: (name_fixes.unknown_column,),
    ErrorClass.AMBIGUOUS_COLUMN: (name_fixes.ambiguous_column,),
    ErrorClass.MISSING_QUALIFIER: (name_fixes.missing_qualifier,),
    ErrorClass.UNKNOWN_FUNCTION: (_other_dialect, _conversion),  # Postgres says the same of wrong argument types
    ErrorClass.TYPE_MISMATCH: (_conversion,),
    ErrorClass.BAD_VALUE: (_conversion,),
    ErrorClass.SYNTAX: (_reserved_word, _row_limit, _other_dialect),
    ErrorClass.GROUPING: (_grouped,),
}
FIXABLE = tuple(_RULES)
