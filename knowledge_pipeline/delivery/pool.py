"""Asks the store for the notes that are worth ranking beside a statement."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from knowledge_pipeline.delivery.readings import Reading
from knowledge_pipeline.search.matching import Query
from knowledge_pipeline.search.pushable import over_pushable
from knowledge_pipeline.search.statistics import Statistics
from knowledge_pipeline.search.vectors import Meaning
from knowledge_pipeline.store.queries import array, fetch, text_array

POOL = 300  # notes looked at in each way, so that the work does not grow with the store
POSTINGS = 3000
RANKED = 48
NAMED_TERMS = 20


@dataclass(frozen=True)
class PoolCounts:
    """Counts of the notes on the tables that were read, without the catalog's."""

    fresh: int  # may be pushed, and are new to the session
    withheld: int
    seen: int
    by_people: int
    found: int  # with the catalog's
    defined: bool  # whether any note defines one of the terms that were asked about
    glossary: list[str]  # the terms that are defined on the tables, and new to the session


@dataclass(frozen=True)
class Pool:
    rows: Sequence[Any]  # of the query `candidates`
    totals: PoolCounts
    statistics: Statistics


def gather(
    db: Connection,
    scope: Mapping[str, object],
    reading: Reading,
    query: Query,
    limit: int,
    wanted: Collection[int],
    term_keys: Collection[str],
    meaning: Meaning | None,
) -> Pool:
    """Fetches the `wanted` notes and the best on the tables. Tables with very many notes take a second query."""
    upstream = [each.subject.id for each in reading.upstream]
    parameters = {
        **scope,
        "anchors": array(reading.anchor_ids),
        "columns": array(reading.column_ids),
        "wholes": array(reading.whole_ids),
        "upstream": array(upstream),
        "reach": array([*reading.anchor_ids, *upstream]),
        "wanted": array(wanted),
        "term_keys": text_array(term_keys),
        "model": meaning.space.id if meaning else 0,
        "vector": meaning.vector if meaning else None,
        "pool": POOL,
        "named": NAMED_TERMS,
        "limit": max(RANKED, limit),
    }

    def ask(pool: str, **more: object) -> tuple[list[Any], PoolCounts]:
        rows = fetch(db, over_pushable("candidates", pool), {**parameters, "weights": query.weights(), **more})
        return [row for row in rows if row.id], PoolCounts(**next(row.totals for row in rows if row.totals))

    rows, totals = ask("on_tables", too_many=POOL)
    if totals.found == POOL:
        rows, _ = ask("on_busy_tables", keys=array(query.rarest(POSTINGS)), too_many=None)
    return Pool(rows, totals, query.statistics)
