"""The tables that a statement can name, in one shape for every engine."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: str
    nullable: bool = True
    comment: str | None = None
    sampled: bool = False  # seen in rows, not declared, so its absence from a later sample proves nothing


@dataclass(frozen=True, slots=True)
class ForeignKey:
    columns: tuple[str, ...]
    schema: str
    table: str
    references: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Index:
    name: str
    columns: tuple[str, ...]
    unique: bool = False


@dataclass(frozen=True, slots=True)
class Datatype:
    """A named type: an AsterixDB datatype, or an enum."""

    schema: str
    name: str
    definition: str


@dataclass(frozen=True, slots=True)
class Table:
    schema: str  # "" on SQLite, "catalog.schema" on Trino, the dataverse on AsterixDB
    name: str
    columns: tuple[Column, ...] = ()
    kind: str = "table"
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    indexes: tuple[Index, ...] = ()
    datatypes: tuple[Datatype, ...] = ()
    comment: str | None = None
    columnar: bool = False
    partitioning: str | None = None  # such as "RANGE (day)"
    partitions: tuple[str, ...] = ()  # their names: a partition is not listed as a table, but found as its parent
    definition: str | None = None  # of a view: its SELECT, or the whole CREATE VIEW. None if the engine withheld it

    @property
    def qualified_name(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name

    def column(self, name: str) -> Column | None:
        """The one of that name, or else of that name in another letter case."""
        matches = (column for column in self.columns if column.name.casefold() == name.casefold())
        return min(matches, key=lambda column: column.name != name, default=None)

    def spelled(self, names: Sequence[str]) -> tuple[str, ...]:
        """The names as the table spells them. Empty unless all are its columns."""
        found = tuple(column.name for name in names if (column := self.column(name)))
        return found if len(found) == len(names) else ()


@dataclass(frozen=True, eq=False)
class Inventory:
    """A warehouse's tables. Compared by identity, so that it can key a cache."""

    tables: tuple[Table, ...] = ()
    search_path: tuple[str, ...] = ()  # the schemas where a bare name is looked up, in order
    unread: tuple[str, ...] = ()  # schemas or catalogs that failed to answer: unknown, not empty

    @cached_property
    def _by_name(self) -> dict[str, list[Table]]:
        named = defaultdict(list)
        for table in self.tables:
            for name in (table.name, *table.partitions):
                named[name.casefold()].append(table)
        return dict(named)

    def find(self, name: str, schema: str = "", by_case: bool = False) -> Table | None:
        """The table that a statement means. `schema` is all that it wrote before the name.

        With `by_case`, as where an engine tells `Orders` from `orders`, that spelling counts for more than the search
        path. A table in another case is still found if it is the only one, since dbt and people write names so.
        """
        given = f".{schema.casefold()}"

        def in_schema(table: Table) -> bool:
            own = f".{table.schema.casefold()}"
            return not schema or not table.schema or own.endswith(given) or given.endswith(own)

        def distance(table: Table) -> tuple[int, ...]:
            path = self.search_path
            return (
                by_case and table.name != name,
                not f".{table.schema}".endswith(f".{schema}"),
                path.index(table.schema) if table.schema in path else len(path),
                not any(table.schema.startswith(f"{default.partition('.')[0]}.") for default in path),  # its database
                table.name != name,
            )

        return min(filter(in_schema, self._by_name.get(name.casefold(), ())), key=distance, default=None)
