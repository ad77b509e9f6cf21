"""Reads the notes whose rules may bear on a statement."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection

from knowledge_pipeline.catalog.lineage.derivations import ColumnName, Link, TableName
from knowledge_pipeline.catalog.lineage.graph import Lineage, kept_with_lineage
from knowledge_pipeline.catalog.lineage.links import Path, Spared, paths_to
from knowledge_pipeline.catalog.lineage.models import fed_by, feeding, table_name
from knowledge_pipeline.catalog.subjects import column_subject, table_subject
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.notes import Note
from knowledge_pipeline.memory.parts import Join
from knowledge_pipeline.sqltext.inventory import Table
from knowledge_pipeline.store.queries import array, fetch, named_queries

QUERIES = named_queries("rules")


@dataclass(frozen=True)
class Rules:
    lineage: Lineage
    notes: list[Note]  # the most trusted first

    @property
    def joins(self) -> tuple[Link, ...]:
        links = (link_of(note.join_on) for note in self.notes if note.join_on)
        return tuple(dict.fromkeys(link for link in links if _is_present(self.lineage, link)))

    def tables(self, note: Note) -> list[Table]:
        """Those that the note is on, or on whose columns."""
        known = _tables_by_id(self.lineage)
        return [known[anchor] for anchor in note.anchor_ids if anchor in known]

    def is_on_table(self, note: Note, table: Table) -> bool:
        return table_subject(self.lineage.connection, table).id in note.subject_ids

    def columns(self, note: Note, table: Table) -> list[str]:
        """Those of the table's columns that are among the note's subjects."""
        names = (column.name for column in table.columns)
        return [name for name in names if column_subject(self.lineage.connection, table, name).id in note.subject_ids]

    def paths(self, note: Note, table: Table) -> dict[TableName, list[Path]]:
        """By which the note's filter on that table cascades."""
        return paths_to(self.lineage, TableName.of(table), self.joins, spared_by(note)) if note.cascade else {}


def rules_on(
    db: Connection, caller: Caller, share_unreviewed: bool, lineage: Lineage, tables: Iterable[Table]
) -> Rules:
    """Those that may be pushed to the caller: on the tables, upstream and downstream of them, and all that cascade."""
    related = {anchor for table in tables for anchor in _related(lineage, TableName.of(table))}
    scope = {"tables": array(related), "connection": lineage.connection, "share_unreviewed": share_unreviewed}
    rows = fetch(db, QUERIES["rules"], scope | caller.visibility) if related else []
    return Rules(lineage, [*map(Note.from_row, rows)])


def spared_by(note: Note) -> Spared:
    return frozenset(ColumnName(table_name(one), one.name if one.table else "") for one in note.cascade_except)


def link_of(join: Join) -> Link:
    columns, keys = (tuple(column.name for column in side) for side in (join.columns, join.references))
    return Link(table_name(join.columns[0]), columns, table_name(join.references[0]), keys)


def _is_present(lineage: Lineage, link: Link) -> bool:
    """A note goes stale some time after its column is dropped."""
    sides = ((lineage.table(link.child), link.columns), (lineage.table(link.parent), link.keys))
    return all(table and set(lineage.columns(table)).issuperset(names) for table, names in sides)


@kept_with_lineage
def _related(lineage: Lineage, name: TableName) -> list[int]:
    tables = map(lineage.table, feeding(lineage, name) | fed_by(lineage, name))
    return [table_subject(lineage.connection, table).id for table in tables if table]


@kept_with_lineage
def _tables_by_id(lineage: Lineage) -> dict[int, Table]:
    return {table_subject(lineage.connection, table).id: table for table in lineage.inventory.tables}
