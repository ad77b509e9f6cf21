"""Pieces of a statement, spelled one way whatever the aliases, letter case and spacing."""

from collections.abc import Callable, Sequence

from knowledge_pipeline.sqltext.masking import LexemeKind
from knowledge_pipeline.sqltext.outline import SqlTerm, TermRole, ends_operand

Phrase = list[SqlTerm]

_CLAUSE_WORDS = {
    *("select", "from", "join", "on", "where", "group by", "order by", "having", "qualify", "limit", ";"),
    *("inner", "left", "right", "full", "cross", "outer", "natural", "union", "intersect", "except"),
}
_MODIFIERS = {"distinct", "all", "value", "element", "raw"}
_TIGHT_AFTER = {"(", "[", "::", "."}
_TIGHT_BEFORE = {")", "]", ",", "::", ".", "["}


def bare(term: SqlTerm) -> str:
    """A column as the catalog spells it, in quotes if it was."""
    if term.kind is LexemeKind.QUOTED:
        return term.text[-len(term.parts[-1]) - 2 :]
    return term.columns[0][1] if term.columns else term.parts[-1]


def qualified(term: SqlTerm) -> str:
    return f"{term.columns[0][0].name}.{bare(term)}" if len(term.columns) == 1 else bare(term)


def spell(terms: Sequence[SqlTerm], column: Callable[[SqlTerm], str] = bare) -> str:
    text = ""
    tight = True
    for before, term in zip([None, *terms], terms, strict=False):
        is_call = (
            term.syntax == "(" and before is not None and (before.role is TermRole.FUNCTION or _is_type(before, term))
        )
        text += ("" if tight or is_call or term.syntax in _TIGHT_BEFORE else " ") + _spelling(term, column)
        tight = term.syntax in _TIGHT_AFTER or (term.syntax == "-" and not (before and ends_operand(before)))
    return text


def operations(phrase: Phrase) -> set[str]:
    return {term.word for term in phrase if term.role in (TermRole.FUNCTION, TermRole.SYNTAX)}


def without_aliases(terms: Sequence[SqlTerm], needed: Callable[[SqlTerm], bool] = lambda _: False) -> Phrase:
    """Leaves out `AS name` and its short form, and noise words."""
    kept: Phrase = []
    for term in terms:
        if defines_alias(kept, term) and not needed(term):
            if kept[-1].syntax == "as":
                kept.pop()
        elif term.syntax not in ("inner", "outer", "asc"):
            kept.append(term)
    return kept


def defines_alias(before: Sequence[SqlTerm], term: SqlTerm) -> bool:
    if term.role is not TermRole.ALIAS or not before or term.clause not in ("select", "from"):
        return False
    return before[-1].role is not TermRole.SYNTAX or before[-1].syntax in ("as", ")", "end")


def phrases(terms: Sequence[SqlTerm], *, split_or: bool = False) -> list[Phrase]:
    """The items of each list, and the conditions that AND joins. A subquery ends the phrase that holds it."""
    found: list[Phrase] = [[]]
    brackets = 0
    between = False
    for term in without_aliases(terms):
        word = term.syntax
        brackets += (word in ("(", "case")) - (word in (")", "end"))
        joins = word == "," or (word == "and" and not between) or (word == "or" and split_or)
        splits = brackets == 0 and (joins or _starts_clause(term))
        between = word == "between" or (between and word != "and")
        if splits or brackets < 0 or word == "select":
            if word == "select" and brackets > 0:
                found[-1].clear()
            found.append([])
            brackets = 0
        elif found[-1] or word not in _MODIFIERS or term.role is not TermRole.SYNTAX:
            found[-1].append(term)
    return [phrase for phrase in found if phrase]


def _starts_clause(term: SqlTerm) -> bool:
    return term.role is TermRole.SYNTAX and term.syntax in _CLAUSE_WORDS


def _is_type(before: SqlTerm, bracket: SqlTerm) -> bool:
    return (
        before.kind is LexemeKind.KEYWORD and not bracket.spaced and before.syntax not in ("in", "and", "or", "exists")
    )


def _spelling(term: SqlTerm, column: Callable[[SqlTerm], str]) -> str:
    if term.role is TermRole.COLUMN and term.columns and term.columns[0][1].casefold() == term.word:
        return column(term)
    if term.role is TermRole.TABLE and term.table and term.kind is not LexemeKind.QUOTED and len(term.parts) == 1:
        return term.table.name
    if term.role in (TermRole.FUNCTION, TermRole.SYNTAX) and term.kind is not LexemeKind.QUOTED:
        return term.text.upper()
    return term.text
