"""The notes that go, unasked, with a statement's result."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain

import numpy as np
from sqlalchemy import Connection

from knowledge_pipeline.catalog.subjects import (
    column_subject,
    connection_subject,
    datatype_subject,
    schema_subject,
    table_subject,
)
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.notes import Note
from knowledge_pipeline.recall import ranking
from knowledge_pipeline.recall.index import notes_by_id
from knowledge_pipeline.recall.matching import Matches, Query
from knowledge_pipeline.recall.profiles import array
from knowledge_pipeline.recall.statistics import current_statistics
from knowledge_pipeline.recall.terms import terms_of
from knowledge_pipeline.store.queries import named_queries
from knowledge_pipeline.warehouse.model import Table

QUERIES = named_queries("ambient")
POOL = 300
RANKED = 50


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


@dataclass(frozen=True)
class Ambient:
    notes: list[Note]
    omitted: int = 0  # could be pushed, but were not among the best; catalog notes are not counted
    withheld: int = 0  # other people's unreviewed text


def ambient(
    db: Connection, caller: Caller, reading: Reading, seen: Collection[int], limit: int, share_unreviewed: bool
) -> Ambient:
    if not reading.tables:
        return Ambient([])
    texts = (*reading.names, *reading.literals, reading.question or "")
    query = Query(chain.from_iterable(map(terms_of, texts)), current_statistics(db))
    parameters = {
        "anchors": array(_anchors(reading)),
        "columns": array(column_subject(reading.connection, table, name).id for table, name in reading.columns),
        "keys": array(query.rarest(2000)),
        "weights": query.weights(),
        "seen": array(seen),
        "share_unreviewed": share_unreviewed,
        "pool": POOL,
        "limit": max(RANKED, limit),
    }
    rows = db.execute(QUERIES["candidates"], {**parameters, **caller.visibility}).all()
    totals = rows[0]
    if totals.id is None:
        return Ambient([], 0, totals.withheld)
    ids, profiles, catalog, on_column, trust, written, usefulness, *_ = zip(*rows, strict=True)
    signals = ranking.keyword_signals(Matches(profiles, query), query)
    scores = ranking.total(signals | ranking.standing_signals(trust, usefulness, written))
    order = np.lexsort((-scores, np.logical_not(on_column), catalog))[:limit]
    notes = {note.id: note for note in notes_by_id(db, [ids[place] for place in order])}
    omitted = totals.fresh - sum(not catalog[place] for place in order)
    return Ambient([notes[ids[place]] for place in order], omitted, totals.withheld)


def _anchors(reading: Reading) -> set[int]:
    """The tables, the named types that they use, and the schemas and the connection that hold them."""
    connection = reading.connection
    subjects = [connection_subject(connection)]
    for table in reading.tables:
        subjects += [table_subject(connection, table), schema_subject(connection, table.schema)]
        subjects += [datatype_subject(connection, datatype) for datatype in table.datatypes]
    return {subject.id for subject in subjects}
