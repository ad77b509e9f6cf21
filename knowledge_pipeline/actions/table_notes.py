"""The notes that hold for one table, its own and those from upstream, sorted by the columns that they are about."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

from sqlalchemy import Connection

from knowledge_pipeline.actions.tables import QUERIES
from knowledge_pipeline.catalog.lineage.graph import Lineage, Relative
from knowledge_pipeline.catalog.lineage.inheritance import inherited
from knowledge_pipeline.catalog.subjects import (
    Subject,
    SubjectKind,
    connection_subject,
    schema_subject,
    table_subject,
)
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.notes import WRITTEN_KINDS, Kind
from knowledge_pipeline.sqltext.inventory import Table


class NoteScope(IntEnum):
    """What a group of notes is about, in the order in which the groups are read."""

    TABLE = 0
    COLUMNS = 1
    SURROUNDINGS = 2  # the table's schema or connection
    CATALOG = 3


@dataclass(frozen=True, order=True)
class NoteGroup:
    scope: NoteScope
    positions: tuple[int, ...] = ()  # of its columns in the table


@dataclass(frozen=True)
class Inflow:
    """How an upstream subject reaches the table."""

    source: Relative
    position: int | None  # of the column that it reaches; None for the whole table


@dataclass(frozen=True)
class FiledNote:
    id: int
    group: NoteGroup
    inflows: tuple[Inflow, ...] = ()  # none for the table's own

    def under(self, position: int) -> Self:
        """As it bears on just one of its columns."""
        inflows = tuple(inflow for inflow in self.inflows if inflow.position == position)
        return replace(self, group=NoteGroup(NoteScope.COLUMNS, (position,)), inflows=inflows)


def file_notes(
    db: Connection, caller: Caller, lineage: Lineage, table: Table, columns: Sequence[Subject]
) -> tuple[list[FiledNote], int]:
    """The notes in use, by group and then nearest first, and how many of its own are stale."""
    subject = table_subject(lineage.connection, table)
    around = {connection_subject(subject.connection).id, schema_subject(subject.connection, subject.schema).id}
    positions = {column.id: position for position, column in enumerate(columns)}
    sources = _sources(lineage, table, columns)
    asked = {"table": subject.id, "subjects": [*around, *sources], **caller.visibility}
    filed, stale = [], 0
    for row in db.execute(QUERIES["filed"], asked):
        inflows = () if row.own else tuple(inflow for id in row.subject_ids for inflow in sources.get(id, ()))
        on = {positions.get(id) for id in row.subject_ids} | {inflow.position for inflow in inflows}
        places = tuple(sorted(position for position in on if position is not None))
        if row.stale:
            stale += row.own
        elif inflows and row.kind not in WRITTEN_KINDS and not (row.kind == Kind.CATALOG and places):
            continue  # what was mined from a table's queries, and its list of columns, hold for it alone
        elif row.kind == Kind.CATALOG and not row.defines and not inflows:
            filed.append(FiledNote(row.id, NoteGroup(NoteScope.CATALOG)))
        else:
            scope = NoteScope.COLUMNS if places else NoteScope.TABLE if row.own or inflows else NoteScope.SURROUNDINGS
            filed.append(FiledNote(row.id, NoteGroup(scope, places), inflows))
    return sorted(filed, key=_order), stale


def _sources(lineage: Lineage, table: Table, columns: Sequence[Subject]) -> dict[int, list[Inflow]]:
    """By the id of each upstream subject whose notes follow."""
    sources = defaultdict(list)
    for position, column in enumerate(columns):
        for source in lineage.upstream(column):
            sources[source.subject.id].append(Inflow(source, position))
    for way in inherited(lineage, [table], (), star=True):
        if way.via.kind is SubjectKind.TABLE:
            sources[way.source.subject.id].append(Inflow(way.source, None))
    return sources


def _order(note: FiledNote) -> tuple[NoteGroup, tuple[bool, int]]:
    return note.group, min(((i.source.derived, i.source.distance) for i in note.inflows), default=(False, 0))
