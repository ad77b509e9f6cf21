"""Notes that returned rows plainly contradict. A false alarm costs trust, so whatever is less than plain passes."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlglot import exp

from knowledge_pipeline.catalog.subjects import column_subject, table_subject
from knowledge_pipeline.sqltext.inventory import Table
from knowledge_pipeline.sqltext.trees import aggregates, parse
from knowledge_pipeline.warehouse.model import Rows

# A sentence with one of these holds for some rows, at some time or in some other place.
_HEDGED = re.compile(
    r"\b(?:if|when|whenever|where|unless|except|until|once|since|before|after|only|for|in|on|among|sometimes|usually|mostly"
    r"|often|may|might|should|would|was|were|used|upstream|source|but|though|although|or)\b|\?",
    re.IGNORECASE,
)
_EXCEPTS = re.compile(r"\b(?:except|unless|however|apart from|other than)\b", re.IGNORECASE)  # anywhere in the note
_ADVICE = re.compile(r"[,;:]? (?:so|therefore|hence|because) |[;:] | [-\u2013\u2014] ", re.IGNORECASE)
_SENTENCES = re.compile(r"(?<=[.!?])\s+|\n")
_ITSELF = r"it|this|this (?:column|field)|the (?:column|field)|(?:its |the |all )?values"
_IS = r"(?:is|are|holds|contains)(?: always)?(?: (?:stored|kept|saved) as)?(?: an?)?(?: plain)?"
_ENDS = r"(?: (?:column|field|type|value)s?)?(?=$|[.,]| (?:with|like|such as|and|that|of|not)\b| \()"


@dataclass(frozen=True)
class _Claim:
    said: str  # the pattern that follows the column's name
    calls_it: str
    refuted: Callable[[Sequence[Any]], bool]
    but: str


def _all_numbers(values: Sequence[Any]) -> bool:
    return {type(value) for value in values} - {type(None)} in ({int}, {float}, {int, float})


def _all_words(values: Sequence[Any]) -> bool:
    """A decimal, a large integer and a sum of money all come as text, so only text with no digit counts."""
    present = [value for value in values if value is not None]
    words = (
        isinstance(one, str) and re.fullmatch(r"(?!-?(nan|inf))\D*[^\W\d]\D*", one, re.IGNORECASE) for one in present
    )
    return bool(present) and all(words)


_CLAIMS = (
    _Claim(rf"{_IS} (?:text|strings?|varchar){_ENDS}", "text", _all_numbers, "numbers"),
    _Claim(rf"{_IS} (?:numeric|numbers?|integers?){_ENDS}", "a number", _all_words, "words"),
    _Claim(
        r"(?:(?:is|are) (?:never (?:null|missing)|no[tn][ -]null(?:able)?|always (?:set|filled|present|populated))"
        r"|(?:can ?not|can.t|(?:can|will) never) be null|(?:has|have|contains?) no null(?:s| values))(?=$|[.,]| and\b)",
        "never null",
        lambda values: None in values,
        "a null",
    ),
)


def contradiction(
    text: str, subject_ids: Collection[int], connection: str, table: Table, places: dict[str, int], rows: Rows
) -> str | None:
    """What the note says of a column of the table that the rows do not bear out. It quotes no value.

    `places` says where in the rows each column stands, as `plain_columns` gives it.
    """
    on_table = table_subject(connection, table).id in subject_ids
    for column in (column.name for column in table.columns if column.name.casefold() in places):
        on_column = column_subject(connection, table, column).id in subject_ids
        if on_table or on_column:
            values = [row[places[column.casefold()]] for row in rows.rows]
            for claim in _claims(text, table.name, column, on_column and len(subject_ids) == 1):
                if claim.refuted(values):
                    return f"It calls {table.name}.{column} {claim.calls_it}, and the rows have {claim.but}."
    return None


def plain_columns(sql: str, dialect: str, tables: Sequence[Table], names: Sequence[str]) -> dict[Table, dict[str, int]]:
    """For each table, the places in the result of those of its columns that reach it untouched.

    A cast changes a type, and an outer join, a rollup or an aggregate over nothing makes nulls.
    """
    select = parse(sql, dialect)
    if not isinstance(select, exp.Select) or len(list(select.find_all(exp.Select))) > 1:
        return {}
    outer = any(join.side or join.kind == "OUTER" for join in select.find_all(exp.Join))
    reshaped = select.find(exp.Rollup, exp.Cube, exp.GroupingSets, exp.Pivot, exp.Lateral, exp.Unnest, exp.Values)
    group = select.args.get("group")
    if outer or reshaped or (group.args.get("totals") if group else any(aggregates(select))):
        return {}
    by_name = {table.name.casefold(): table for table in tables}
    read = {one.alias_or_name.casefold(): by_name.get(one.name.casefold()) for one in select.find_all(exp.Table)}
    if None in read.values() or len(by_name) < len(tables):
        return {}
    found: dict[Table, dict[str, int]] = {}
    for qualifier, name, place in _selected(select, names):
        holders = [table for alias, table in read.items() if table and qualifier in ("", alias) and _has(table, name)]
        if len(holders) == 1:
            found.setdefault(holders[0], {})[name] = place
    return found


def _selected(select: exp.Select, names: Sequence[str]) -> Iterator[tuple[str, str, int]]:
    """The qualifier, the name and the place of each bare column."""
    parts = [part.unalias() for part in select.expressions]
    if len(parts) == 1 and parts[0].is_star and not any(select.find(exp.Star).args.values()):  # type: ignore[union-attr]
        yield from ((parts[0].text("table").casefold(), name.casefold(), place) for place, name in enumerate(names))
    elif len(parts) == len(names) and not any(part.is_star for part in parts):
        for place, part in enumerate(parts):
            if isinstance(part, exp.Column):
                yield part.table.casefold(), part.name.casefold(), place


def _has(table: Table, name: str) -> bool:
    return any(column.name.casefold() == name for column in table.columns)


@lru_cache(maxsize=4096)
def _claims(text: str, table: str, column: str, only_subject: bool) -> tuple[_Claim, ...]:
    """Those that a sentence makes outright, with the column as its subject. "It" is the column only at the start."""
    name = rf"(?:the )?(?:(?:column|field) )?(?:{re.escape(table)}\.)?{re.escape(column)}(?: (?:column|field|values))?"
    found = []
    for number, sentence in enumerate(_SENTENCES.split(re.sub(r"[`\"]", "", text))):
        stated = " ".join(_ADVICE.split(sentence)[0].split())
        subject = f"{name}|{_ITSELF}" if only_subject and not number else name
        for claim in _CLAIMS:
            match = re.match(rf"(?:{subject}) {claim.said}", stated, re.IGNORECASE)
            if match and not _HEDGED.search(stated, match.end()) and not _EXCEPTS.search(text):
                found.append(claim)
    return tuple(found)
