"""The notes that go, unasked, with a statement's result."""

import threading
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import chain
from typing import Any, Self

import numpy as np
from cachetools import LRUCache
from sqlalchemy import Connection, Engine, TextClause, text

from knowledge_pipeline.catalog import subjects
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.notes import Note
from knowledge_pipeline.recall import ranking
from knowledge_pipeline.recall.index import notes_by_id
from knowledge_pipeline.recall.matching import Matches, Query, sorted_keys
from knowledge_pipeline.recall.profiles import array
from knowledge_pipeline.recall.statistics import current_statistics, last_statistics
from knowledge_pipeline.recall.terms import WORD, Term, name_key, name_terms, terms_of
from knowledge_pipeline.sqltext.analysis import Statement
from knowledge_pipeline.sqltext.inventory import Table
from knowledge_pipeline.store.queries import fetch, named_queries

QUERIES = named_queries("ambient")
POOL = 300  # notes looked at in each way, so that the work does not grow with the store
POSTINGS = 3000
RANKED = 48
BUSY = 30  # with more notes by people than this, merely being on the table is no reason to be pushed
MAX_WORDS = 200  # names, and literals, that are matched
_recent: LRUCache[tuple[Engine, int, str], Note] = LRUCache(2000)
_lock = threading.Lock()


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

    @classmethod
    def of(cls, connection: str, read: Statement, question: str | None) -> Self:
        return cls(connection, read.tables, read.columns, read.star, read.names, read.literals, question)


@dataclass(frozen=True)
class Ambient:
    notes: list[Note]
    omitted: int = 0  # new to the session, but not among the best; catalog notes are not counted
    withheld: int = 0  # other people's unreviewed text


def ambient(
    db: Connection,
    caller: Caller,
    reading: Reading,
    seen: Collection[int],
    limit: int,
    share_unreviewed: bool,
    session: str | None = None,
    since: datetime | None = None,
) -> Ambient:
    """Best first: the notes on the columns read, then the others on the tables, then the catalog's.

    Leaves out the notes that are `seen`, and those that the store shows were pushed to the `session` `since`.
    """
    if not reading.tables:
        return Ambient([])
    literals = [term for literal in reading.literals[:MAX_WORDS] for term in terms_of(literal[:MAX_WORDS])]
    names = chain.from_iterable(map(name_terms, reading.names[:MAX_WORDS]))
    terms = [*names, *terms_of(reading.question or ""), *literals]
    parameters = {
        **caller.visibility,
        "anchors": array(_anchors(reading)),
        "columns": array(subjects.column_subject(reading.connection, *column).id for column in reading.columns),
        "seen": array(seen),
        "session": session,
        "since": since,
        "share_unreviewed": share_unreviewed,
        "pool": POOL,
        "limit": max(RANKED, limit),
    }

    query = Query(terms, last_statistics())
    rows = fetch(db, _from("on_tables"), parameters | {"weights": query.weights(), "too_many": POOL})
    totals = rows[0]
    if totals.fingerprint != query.statistics.fingerprint:
        query = Query(terms, current_statistics(db))
        rows = fetch(db, _from("on_tables"), parameters | {"weights": query.weights(), "too_many": POOL})
    if totals.found == POOL:
        words = {"weights": query.weights(), "keys": array(query.rarest(POSTINGS)), "too_many": None}
        rows = fetch(db, _from("on_busy_tables"), parameters | words)
    order = _ranked(rows, totals, reading, query, literals) if rows[0].id else []
    best = [rows[place] for place in order[:limit]]
    omitted = max(totals.fresh, rows[0].fresh) - sum(not row.catalog for row in best)
    return Ambient(_notes(db, best), omitted, totals.withheld)


@cache
def _from(pool: str) -> TextClause:
    return text(QUERIES["candidates"].text.replace("{pool}", QUERIES[pool].text))


def _ranked(rows: Sequence[Any], totals: Any, reading: Reading, query: Query, literals: Iterable[Term]) -> list[int]:
    _, _, profiles, catalog, of_index, mined, on_column, trust, usefulness, written, *_ = zip(*rows, strict=True)
    matches = Matches(profiles, query)
    columns = sorted_keys(name_key(name) for _, name in reading.columns)
    values = sorted_keys(term.key for term in literals)
    signals = ranking.ambient_signals(matches, query, columns, values, bool(reading.question))
    scores = ranking.total(signals | ranking.Standing(trust, usefulness, written).signals())
    # A mined statement shares more words with the next one than a person's note does, but teaches less.
    # The catalog's notes on indexes come last of all, since they repeat what a schema shows.
    order = np.lexsort((-scores, of_index, mined, np.logical_not(on_column), catalog))
    if reading.columns and not reading.star and totals.by_people > BUSY:
        tables = sorted_keys(term.key for table in reading.tables for term in name_terms(table.name))
        shared = matches.total(matches.matched & matches.having(WORD) & ~matches.among(tables))
        related = (np.array(on_column) | (shared > 0)) & ~np.array(catalog)
        if related.any() or totals.seen or totals.found == POOL:
            order = order[related[order]]
    return list(order.tolist())


def _notes(db: Connection, rows: Sequence[Any]) -> list[Note]:
    """The same few are pushed again and again, so each is read only when its row's version is new."""
    keys = {row.id: (db.engine, row.id, row.version) for row in rows}
    with _lock:
        notes = {note_id: _recent[key] for note_id, key in keys.items() if key in _recent}
    if unread := keys.keys() - notes.keys():
        notes |= {note.id: note for note in notes_by_id(db, unread)}
        with _lock:
            _recent.update({keys[note_id]: notes[note_id] for note_id in unread})
    return [notes[note_id] for note_id in keys]


def _anchors(reading: Reading) -> set[int]:
    """The tables, the named types that they use, and the schemas and the connection that hold them."""
    connection = reading.connection
    found = [subjects.connection_subject(connection)]
    for table in reading.tables:
        found += [subjects.table_subject(connection, table), subjects.schema_subject(connection, table.schema)]
        found += [subjects.datatype_subject(connection, datatype) for datatype in table.datatypes]
    return {subject.id for subject in found}
