"""Warn of a sum, average or count whose values a join has repeated."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from textwrap import shorten

from sqlglot import exp
from sqlglot.optimizer.scope import find_all_in_scope

from knowledge_pipeline.advice.findings import Finding, FindingKind
from knowledge_pipeline.catalog.lineage.derivations import Grain
from knowledge_pipeline.catalog.lineage.grains import Grains, Joined, Repeat, is_per_unit
from knowledge_pipeline.catalog.lineage.graph import Lineage, kept_with_lineage
from knowledge_pipeline.learning.fixes.spelling import words
from knowledge_pipeline.sqltext.analysis import Statement
from knowledge_pipeline.sqltext.inventory import Table
from knowledge_pipeline.sqltext.scopes import Block, Blocks
from knowledge_pipeline.sqltext.sources import Slot
from knowledge_pipeline.sqltext.trees import UNFOLLOWABLE

MAX_SQL = 20_000
MAX_AGGREGATES = 100
MAX_WARNINGS = 3
SHOWN_LENGTH = 80
_ADDS_UP = re.compile(r"\b(?:sum|avg|count)\s*\(\s*+(?!\*|distinct\b)", re.IGNORECASE)
_REFERENCE = re.compile(r"(.+?)_?(?:id|key|sk)", re.IGNORECASE)


def fan_outs(lineage: Lineage, statement: Statement) -> list[Finding]:
    """Only a statement that adds up a column, and joins tables whose keys are known, can have any."""
    if len(statement.sql) > MAX_SQL or not _ADDS_UP.search(statement.masked):
        return []
    joins = len(statement.tables) > 1 or "join" in statement.masked.lower()
    if not joins or not any(lineage.grain(table).plural for table in statement.tables):
        return []
    blocks = statement.query_with(lineage.columns)
    try:
        return _findings(lineage, blocks) if blocks else []
    except UNFOLLOWABLE:
        return []


def _findings(lineage: Lineage, blocks: Blocks) -> list[Finding]:
    grains = Grains(blocks, partial(_grain, lineage))
    calls = (
        (block, call) for block in blocks.ordered for call in find_all_in_scope(block.node, exp.Sum, exp.Avg, exp.Count)
    )
    found: dict[Repeat, exp.Expr] = {}
    for block, call in islice(calls, MAX_AGGREGATES):
        if repeat := _repeat(grains.joined[block], call):
            found.setdefault(repeat, call)
    return [
        Finding(FindingKind.FAN_OUT, _warning(call, repeat, blocks.dialect), place=call)
        for repeat, call in islice(found.items(), MAX_WARNINGS)
    ]


def _grain(lineage: Lineage, table: Table) -> Grain:
    """Few warehouses declare all their links, so `product_id` counts as one if another table holds the products."""
    grain, things = lineage.grain(table), _things(lineage)
    named = [(name, words(found[1])[-1:]) for name in grain.plural if (found := _REFERENCE.fullmatch(name))]
    links = [name for name, thing in named if things.intersection(thing) - {*words(table.name)}]
    return replace(grain, links=(*grain.links, *links))


@kept_with_lineage
def _things(lineage: Lineage) -> set[str]:
    """What the tables hold, going by the last word of their names."""
    return {word for table in lineage.inventory.tables for word in words(table.name)[-1:]}


def _repeat(joined: Joined, call: exp.Expr) -> Repeat | None:
    block = joined.block
    if isinstance(call.this, exp.Distinct) or not call.this or not any(_added(block, call.this)):
        return None
    whole = call.parent if isinstance(call.parent, exp.Filter) else call
    keys = block.grouping or []
    if isinstance(whole.parent, exp.Window):
        if block.grouping is not None:  # it adds up groups, not joined rows
            return None
        keys = whole.parent.args.get("partition_by") or []
    elif block.node.args.get("group") is None:
        keys = []
    slots = block.slots(whole)
    groups = [slot for key in keys for slot in block.slots(key)]
    repeat = joined.repeat(slots, groups)
    if repeat is None or (isinstance(call, exp.Sum) and not is_per_unit(slots)):
        return repeat
    # Within one row's group its average is itself, and its count or its price is meant for each row joined to it.
    if joined.is_one_row(slots, groups):
        return None
    source = next(_added(block, call.this)).source
    is_first, is_singled_out = source is next(iter(block.sources.values())), joined.singles_out(source, groups)
    if isinstance(call, exp.Sum):
        return None if is_first and is_singled_out and not repeat.both_ways else repeat
    if isinstance(call, exp.Avg) or (repeat.both_ways and joined.fixed_by(source.slots)[0].issuperset(groups)):
        return repeat
    is_subject = is_first and not is_singled_out and source.table is not None
    return repeat if _counts_the_one(repeat, whole, is_subject or _is_a_share(block, call)) else None


def _counts_the_one(repeat: Repeat, call: exp.Expr, seems_to: bool) -> bool:
    """`count(o.id)` is often written for `count(*)`. Its alias says which is meant, if it names either table."""
    said = {*words(call.parent.alias)} if isinstance(call.parent, exp.Alias) else set()
    if said.intersection(words(repeat.many)[-1:]):
        return False
    return seems_to or bool(said.intersection(words(repeat.one)[-1:]))


def _is_a_share(block: Block, call: exp.Expr) -> bool:
    """Whether a count of some of a column's values is divided by a count of them all."""
    division = call.find_ancestor(exp.Div)
    counted = [set(_added(block, each.this)) for each in division.find_all(exp.Count) if each.this] if division else []
    return len(counted) == 2 and counted[0] == counted[1]


def _added(block: Block, value: exp.Expr) -> Iterator[Slot]:
    """The columns whose values are added up. One that is only tested, to choose the rows, is not."""
    waiting = [value]
    while waiting:
        node = waiting.pop()
        if isinstance(node, exp.Column):
            yield from block.slots(node)
        elif isinstance(node, exp.Case | exp.If):
            waiting += [part for part in node.iter_expressions() if part.arg_key != "this"]
        elif not isinstance(node, exp.Predicate | exp.Connector | exp.Not | exp.Query):
            waiting += node.iter_expressions()


def _warning(call: exp.Expr, repeat: Repeat, dialect: str) -> str:
    text = shorten(call.sql(dialect, comments=False, normalize_functions="lower"), SHOWN_LENGTH, placeholder=" …")
    remedy = "count the distinct values of its key" if isinstance(call, exp.Count) else "aggregate before the join"
    return (
        f"`{text}` takes each row of {repeat.one} once for every row of {repeat.many} that is joined to it. "
        f"If each should count once, {remedy}, or use EXISTS in place of the join."
    )
