"""Finds the strings that a statement compares a column with, and that the column does not hold."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from rapidfuzz import fuzz, process
from sqlglot import exp

from knowledge_pipeline.advice.findings import Finding, FindingKind
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.sqltext.analysis import Statement
from knowledge_pipeline.sqltext.inventory import Table
from knowledge_pipeline.sqltext.tokens import grammar
from knowledge_pipeline.sqltext.trees import copied
from knowledge_pipeline.warehouse.model import Rows

MOST_TESTS = 8
FEW_VALUES = 50  # a column with more may hold names or ids, which are no use as a hint
NEAREST = 5
QUOTED_CHARACTERS = 60
_ZERO = re.compile(r"0(?:\.0+)?")  # a decimal comes as text
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TIME_TYPE = re.compile(r"date|time", re.IGNORECASE)


class _Test(NamedTuple):
    table: Table
    column: str
    values: tuple[exp.Expr, ...]  # any of which would do


def found_nothing(rows: Rows) -> bool:
    """Whether a result is empty, or one row of zeros and nulls, as an aggregate over no rows gives."""
    values = (value for row in rows.rows for value in row)
    return not rows.truncated and len(rows.rows) <= 1 and all(v is None or _ZERO.fullmatch(str(v)) for v in values)


def missing_values(statement: Statement, run: Callable[[str, int], Rows]) -> Iterator[Finding]:
    """Asks the warehouse through `run`, so that its own rules of comparison decide. The findings quote its values."""
    dialect = grammar(statement.dialect)
    empty: list[Table] = []
    for table, name, values in islice(dict.fromkeys(_tests(statement)), MOST_TESTS):
        if table in empty or not (source := _as_written(statement, table)):
            continue
        column = exp.column(exp.to_identifier(name, quoted=True), "t")
        is_held = exp.Where(this=column.isin(*values))
        if run(_select(exp.Literal.number(1).as_("held"), source, 1, dialect, where=is_held), 1).rows:
            continue
        hint = ""
        with suppress(KnowledgeError):
            held = run(_select(column, source, FEW_VALUES + 1, dialect, distinct=exp.Distinct()), FEW_VALUES)
            hint = _nearest(values[0].name, held)
            if not (held.rows or held.truncated):
                hint = " The table has no rows."
                empty.append(table)
        listed = " or ".join(_quoted(value.name) for value in values[:NEAREST])
        text = f"{table.name}.{name} does not hold the value {listed}.{hint}"
        yield Finding(FindingKind.NO_SUCH_VALUE, text, place=values[0])


def _select(value: exp.Expr, source: exp.Table, limit: int, dialect: str, **clauses: exp.Expr) -> str:
    """sqlglot's builders would copy the whole tree for each clause."""
    first = exp.Limit(expression=exp.Literal.number(limit))
    select = exp.Select(expressions=[value], from_=exp.From(this=source.copy()), limit=first, **clauses)
    return select.sql(dialect, comments=False, copy=False)


def _tests(statement: Statement) -> Iterator[_Test]:
    """Each `column = 'text'` and `column IN ('text')`, where the column is beyond doubt one of the catalog's."""
    if not (tree := statement.tree):
        return
    # A cast or a fallback makes values that the stored column lacks.
    changed = {one.alias.casefold() for one in tree.find_all(exp.Alias) if copied(one.this) is not one.this}
    for test in tree.find_all(exp.EQ, exp.In):
        column, *values = sorted(test.iter_expressions(), key=lambda side: side.is_string)
        if not (isinstance(column, exp.Column) and values and all(value.is_string for value in values)):
            continue
        origins = statement.query.origins(column) if statement.query and column.name.casefold() not in changed else []
        if len(origins) == 1 and _may_explain(statement, test, found := _Test(*origins[0], tuple(values))):
            yield found


def _may_explain(statement: Statement, node: exp.Expr, test: _Test) -> bool:
    """Whether a wrong value here is a likely reason why there are no rows. A day with none is ordinary."""
    is_time = any(column.name == test.column and _TIME_TYPE.match(column.type) for column in test.table.columns)
    # Under a NOT, a value that matches nothing lets more rows through. SQLite compares dates as text.
    if node.find_ancestor(exp.Not) or (is_time and statement.dialect != "sqlite"):
        return False
    if isinstance(node, exp.EQ) and len(statement.tables) == 1:  # there is little else to blame
        return True
    join = node.find_ancestor(exp.Join, exp.Select)
    return not (isinstance(join, exp.Join) and join.side) and not all(_DATE.match(one.name) for one in test.values)


def _as_written(statement: Statement, table: Table) -> exp.Table | None:
    """The table under the statement's own name for it, which the engine has just accepted."""
    for node in statement.tree.find_all(exp.Table) if statement.tree else ():
        if statement.inventory.find(node.name, ".".join(part.name for part in node.parts[:-1])) == table:
            names = {key: part.copy() for key in ("this", "db", "catalog") if (part := node.args.get(key))}
            return exp.Table(**names, alias=exp.TableAlias(this=exp.to_identifier("t")))
    return None


def _nearest(missing: str, distinct: Rows) -> str:
    held = [] if distinct.truncated else [row[0] for row in distinct.rows if isinstance(row[0], str)]
    ranked = process.extract(missing, held, scorer=fuzz.WRatio, processor=str.casefold, limit=NEAREST)
    listed = ", ".join(_quoted(value) for value, _, _ in ranked)
    return f" {'The nearest values are' if len(held) > NEAREST else 'It holds'} {listed}." if held else ""


def _quoted(value: str) -> str:
    return "'" + value[:QUOTED_CHARACTERS].replace("'", "''") + "…" * (len(value) > QUOTED_CHARACTERS) + "'"
