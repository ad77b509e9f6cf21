"""What a statement read, as the subjects whose notes may bear on it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from knowledge_pipeline.catalog import subjects
from knowledge_pipeline.catalog.subjects import Subject
from knowledge_pipeline.sqltext.analysis import Statement
from knowledge_pipeline.sqltext.inventory import Table

MAX_WORDS = 200  # names, and literals, that are matched
_ALIAS = re.compile(r"\bas\s+\W?(\w+)", re.IGNORECASE)


@dataclass(frozen=True)
class Inherited:
    """A table or column upstream of one that was read. Its own notes follow, but not those of its parts."""

    subject: Subject
    via: str  # the table or column in the statement
    derived: bool = False  # the value was changed on the way
    hops: int = 1


@dataclass(frozen=True)
class Reading:
    """What a statement read, and why."""

    connection: str
    tables: tuple[Table, ...]
    columns: tuple[tuple[Table, str], ...]
    star: bool
    names: tuple[str, ...]
    literals: tuple[str, ...]
    question: str | None
    aliases: tuple[str, ...] = ()
    inherited: tuple[Inherited, ...] = ()

    @classmethod
    def of(cls, connection: str, read: Statement, question: str | None) -> Self:
        aliases = tuple(_ALIAS.findall(read.masked)[:MAX_WORDS])
        return cls(connection, read.tables, read.columns, read.star, read.names, read.literals, question, aliases)

    @cached_property
    def anchor_ids(self) -> set[int]:
        """The tables, the named types that they use, and the schemas and the connection that hold them."""
        connection = self.connection
        found = [subjects.connection_subject(connection)]
        for table in self.tables:
            found += [subjects.table_subject(connection, table), subjects.schema_subject(connection, table.schema)]
            found += [subjects.datatype_subject(connection, datatype) for datatype in table.datatypes]
        return {subject.id for subject in found}

    @cached_property
    def column_ids(self) -> set[int]:
        """The columns that it names, and those that they come from."""
        named = {subjects.column_subject(self.connection, *column).id for column in self.columns}
        return named | {each.subject.id for each in self.inherited if each.subject.table}

    @cached_property
    def upstream(self) -> list[Inherited]:
        """Copies first, then the nearest."""
        return sorted(self.inherited, key=lambda each: (each.derived, each.hops))

    def origin(self, subject_ids: Collection[int], anchor_ids: Collection[int]) -> Inherited | None:
        """How a note with these subjects came, unless it is on what the statement read itself."""
        if not self.inherited or not self.anchor_ids.isdisjoint(anchor_ids):
            return None
        return next((each for each in self.upstream if each.subject.id in subject_ids), None)
