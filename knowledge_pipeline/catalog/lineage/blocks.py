"""A query as blocks, each a SELECT or a set operation, with every name in them resolved.

sqlglot's own `qualify` gives up on a star or a column as soon as one table is not wholly known. That is usual for a
table known only from dbt, or from sampled rows.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.scope import Scope, find_all_in_scope, traverse_scope

from knowledge_pipeline.catalog.lineage.derivations import TableName
from knowledge_pipeline.sqltext.inventory import Table
from knowledge_pipeline.sqltext.trees import aggregates, copied, grammar

# On a tree that it did not expect, sqlglot raises more than its own errors.
UNFOLLOWABLE = (SqlglotError, RecursionError, LookupError, ValueError, TypeError, AttributeError)

Finder = Callable[[TableName], Table | None]
Lister = Callable[[Table], Sequence[str]]


@dataclass(eq=False)
class FromItem:
    """One item of a FROM. It is neither a table nor a block if it is a function, a pivot, or unknown to the catalog."""

    alias: str
    table: Table | None = None
    block: "Block | None" = None
    names: Sequence[str] = ()
    whole: bool = False  # `names` are all its columns, in order
    optional: bool = False  # on the side of an outer join that may be missing
    tested: bool = False  # by a semi or anti join, which takes none of its rows
    renamed: Sequence[str] = ()  # the table's names for the first columns, if the alias gave them others

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, name in enumerate(self.names):
            places[name.casefold()].append(place)
        return dict(places)

    def find(self, name: str) -> "Slot | None":
        places = self._places.get(name.casefold())
        return Slot(self, min(places, key=lambda place: self.names[place] != name)) if places else None


class Slot(NamedTuple):
    """A column of a source."""

    source: FromItem
    place: int

    @property
    def name(self) -> str:
        """As its table or block calls it."""
        renamed = self.source.renamed
        return renamed[self.place] if self.place < len(renamed) else self.source.names[self.place]


Value = exp.Expr | tuple[Slot, ...]  # the slots that a star stands for: several in a column of USING


class Output(NamedTuple):
    name: str
    value: Value


@dataclass(eq=False)
class Block:
    scope: Scope
    blocks: "Blocks"
    _aliases: dict[str, tuple[int, exp.Expr]] = field(default_factory=dict)

    @property
    def node(self) -> exp.Expr:
        return self.scope.expression

    @cached_property
    def branches(self) -> list["Block"]:
        return [self.blocks.of(scope.expression) for scope in self.scope.set_operation_scopes]

    @cached_property
    def joins(self) -> list[exp.Join]:
        return list(find_all_in_scope(self.node, exp.Join))

    @cached_property
    def sources(self) -> dict[str, FromItem]:
        found: dict[str, FromItem] = {}
        for alias, node in self.scope.references:
            meant = (
                self.blocks.of(node).scope
                if isinstance(node, exp.Select | exp.SetOperation)
                else self.scope.sources.get(alias)
            )
            source = found[alias.casefold() or f" {len(found)}"] = self._source(alias, node, meant)
            source.tested = alias in self.scope.semi_or_anti_join_tables
        order = list(found.values())
        for join in self.joins:
            if right := found.get(join.this.alias_or_name.casefold()):
                right.optional = join.side in ("LEFT", "FULL")
                for left in order[: order.index(right)] if join.side in ("RIGHT", "FULL") else ():
                    left.optional = True
        return found

    @cached_property
    def shared(self) -> dict[str, tuple[Slot, ...]]:
        """The columns of USING and of natural joins, by name."""
        order = list(self.sources.values())
        shared: dict[str, tuple[Slot, ...]] = {}
        for join in self.joins:
            if right := self.sources.get(join.this.alias_or_name.casefold()):
                using = right.names if join.method == "NATURAL" else [key.name for key in join.args.get("using") or ()]
                for name in using:
                    slots = tuple(filter(None, (source.find(name) for source in order[: order.index(right) + 1])))
                    shared |= {name.casefold(): slots} if len(slots) > 1 else {}
        return shared

    @cached_property
    def outputs(self) -> list[Output]:
        """A set operation has those of its first branch."""
        if self.branches:
            first, second = (branch.outputs for branch in self.branches)
            names = {output.name.casefold() for output in first}
            return first + [o for o in second if self.node.args.get("by_name") and o.name.casefold() not in names]
        outputs: list[Output] = []
        for item in self.node.expressions if isinstance(self.node, exp.Select) else ():
            outputs += self._expand(item) if _is_star(item) else [Output(item.output_name, item)]
            if isinstance(item, exp.Alias):
                self._aliases.setdefault(item.alias.casefold(), (item.index or 0, item.this))
        return outputs

    @cached_property
    def whole(self) -> bool:
        """Whether `outputs` are all its columns, in order."""
        if self.branches:
            return self.branches[0].whole
        if not isinstance(self.node, exp.Select) or self.scope.find(exp.Columns):
            return False
        starred = [self._starred(item) for item in self.node.expressions if _is_star(item)]
        return all(sources and all(source.whole for source in sources) for sources in starred)

    @cached_property
    def grouping(self) -> list[Value] | None:
        """What it groups its rows by: empty if it makes one row of all, and None if it does not group."""
        if not isinstance(self.node, exp.Select):
            return None
        group, distinct = self.node.args.get("group"), self.node.args.get("distinct")
        values = [output.value for output in self.outputs]
        plain = [value for value in values if isinstance(value, tuple) or not any(aggregates(value))]
        if group and not group.args.get("all"):
            places = [(int(key.name) - 1 if key.is_int else -1, key) for key in group.iter_expressions()]
            return [values[at] if self.whole and 0 <= at < len(values) else key for at, key in places]
        if group or len(plain) < len(values):
            return plain
        return values if distinct and not distinct.args.get("on") and not self.node.is_star else None

    def branch_places(self, place: int) -> Iterator[tuple["Block", int]]:
        """The branches' outputs that fill one of a set operation's. EXCEPT only takes rows away."""
        first, second = self.branches
        if place < len(first.outputs):
            yield first, place
        if self.node.args.get("by_name"):
            name = self.outputs[place].name.casefold()
            yield from ((second, at) for at, output in enumerate(second.outputs) if output.name.casefold() == name)
        elif not isinstance(self.node, exp.Except) and first.whole and second.whole and place < len(second.outputs):
            yield second, place

    def resolve(self, column: exp.Column) -> Value:
        """The slots that a name means, or the expression that it is an alias of. Empty if that is not certain."""
        *qualifiers, _ = parts = [part.name for part in column.parts]
        for block in self._outward():
            for at, qualifier in enumerate(qualifiers):
                if source := block.sources.get(qualifier.casefold()):
                    return tuple(filter(None, [source.find(parts[at + 1])]))
            found = tuple(filter(None, (source.find(parts[0]) for source in block.sources.values())))
            if found:
                return block.shared.get(parts[0].casefold()) or (found if len(found) == 1 else ())
            if block is self and (alias := self._alias(column)):
                return alias
            if not all(source.whole for source in block.sources.values()):
                break
        return ()

    def slots(self, value: Value) -> set[Slot]:
        """All that a value names, outside its subqueries."""
        if isinstance(value, tuple):
            return set(value)
        found: set[Slot] = set()
        waiting, aliases = [value], set()
        while waiting:
            for meant in map(self.resolve, find_all_in_scope(waiting.pop(), exp.Column)):
                if isinstance(meant, tuple):
                    found.update(meant)
                elif id(meant) not in aliases:
                    aliases.add(id(meant))
                    waiting.append(meant)
        return found

    def plain(self, value: Value) -> tuple[Slot, ...]:
        """The slots that a value is a copy of. Empty if it is anything else."""
        while not isinstance(value, tuple):
            column = copied(value)
            if not isinstance(column, exp.Column):
                return ()
            value = self.resolve(column)
            if isinstance(value, tuple) and value and value[0].source.find(column.name) != value[0]:
                return ()  # a field of a struct
        return value

    def _alias(self, column: exp.Column) -> exp.Expr | None:
        """In the select list, only an earlier item's."""
        place, value = self._aliases.get(column.name.casefold(), (0, None)) if self.outputs else (0, None)
        item: exp.Expr = column
        while item.parent and item.parent is not self.node:
            item = item.parent
        return None if column.table or (item.arg_key == "expressions" and (item.index or 0) <= place) else value

    def _outward(self) -> Iterator["Block"]:
        scope: Scope | None = self.scope
        while scope:
            yield self.blocks.of(scope.expression)
            scope = scope.parent if scope.can_be_correlated else None

    def _source(self, alias: str, node: exp.Expr, meant: exp.Table | Scope | None) -> FromItem:
        if node.args.get("pivots") or (node.parent and node.parent.args.get("pivots")):
            return FromItem(alias)
        if isinstance(meant, Scope):
            block = self.blocks.of(meant.expression)
            source = FromItem(alias, None, block, [output.name for output in block.outputs], block.whole)
            given = node.alias_column_names or meant.outer_columns
        elif isinstance(meant, exp.Table) and (table := self.blocks.find(written_name(meant))):
            whole = bool(table.columns) and not any(column.sampled for column in table.columns)
            source, given = FromItem(alias, table, None, self.blocks.columns(table), whole), node.alias_column_names
        else:
            return FromItem(alias)
        if given and not source.whole:
            source.names = ()
        elif given:
            source.renamed, source.names = source.names, [*given, *source.names[len(given) :]][: len(source.names)]
        return source

    def _starred(self, item: exp.Expr) -> list[FromItem]:
        qualifier = item.text("table").casefold()
        return [s for alias, s in self.sources.items() if not s.tested and qualifier in ("", alias)]

    def _expand(self, item: exp.Expr) -> list[Output]:
        star = item if isinstance(item, exp.Star) else item.this
        shared = self.shared if star is item else {}
        outputs = [Output(slots[0].source.names[slots[0].place], slots) for slots in shared.values()]
        for source in self._starred(item):
            named = enumerate(source.names)
            outputs += [Output(name, (Slot(source, at),)) for at, name in named if name.casefold() not in shared]
        dropped = {name.name.casefold() for name in star.args.get("except_") or ()}
        replaced = {value.alias.casefold(): value for value in star.args.get("replace") or ()}
        renamed = {pair.this.name.casefold(): pair.alias for pair in star.args.get("rename") or ()}
        return [
            Output(renamed.get(name.casefold(), name), replaced.get(name.casefold(), value))
            for name, value in outputs
            if name.casefold() not in dropped
        ]


class Blocks:
    """A whole statement. Its methods, and those of its blocks, may raise one of `UNFOLLOWABLE`."""

    def __init__(self, tree: exp.Expr, dialect: str, find: Finder, columns: Lister) -> None:
        self.dialect, self.find, self.columns = grammar(dialect), find, columns
        scopes = traverse_scope(normalize_identifiers(tree.unnest(), dialect=self.dialect))
        self._blocks = {id(scope.expression): Block(scope, self) for scope in scopes}
        self.ordered = list(self._blocks.values())  # each after those that it reads, so the statement's own is last

    def of(self, node: exp.Expr) -> Block:
        return self._blocks[id(node.unnest())]


def written_name(node: exp.Table) -> TableName:
    return TableName(".".join(filter(None, (node.catalog, node.db))), node.name)


def _is_star(item: exp.Expr) -> bool:
    return isinstance(item, exp.Star) or (isinstance(item, exp.Column) and isinstance(item.this, exp.Star))
