"""Ask the store for the notes that are worth ranking."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import psycopg
from sqlalchemy import Connection, TextClause, text

from knowledge_pipeline.catalog.subjects import Subject, SubjectKind
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.notes import LIVE, Kind, Note, Status, Trust
from knowledge_pipeline.search.matching import Query
from knowledge_pipeline.search.ranking import Standing
from knowledge_pipeline.search.statistics import Floats
from knowledge_pipeline.search.vectors import NO_SPACE, Meaning, Space, in_space
from knowledge_pipeline.store.queries import array, fetch, named_queries, text_array

QUERIES = named_queries("search")
POSTINGS = 2000  # notes that keyword search scores at first, taken by their rarest terms


@dataclass(frozen=True)
class Filters:
    connections: tuple[str, ...] | None = None  # a note of no connection passes too
    kinds: tuple[Kind, ...] = ()
    statuses: tuple[Status, ...] = ()  # empty: the live ones
    owner: str | None = None
    subject: Subject | None = None
    inherited: tuple[int, ...] = ()  # notes that count as the subject's, though they are filed elsewhere
    include_stale: bool = False
    as_of: datetime | None = None


@dataclass(frozen=True)
class RankingFacts:
    """What the ranking knows of the candidates. Each field has an entry for each of them."""

    ids: Sequence[int]
    profiles: Sequence[bytes]
    cosines: Floats  # NaN for a note that has no vector
    connections: Sequence[str]
    catalog: Sequence[bool]
    direct: Sequence[bool]  # on one of the given subjects itself
    standing: Standing

    @classmethod
    def of(cls, rows: Iterable[Any], meaning: Meaning | None = None) -> Self | None:
        """From rows that have `Evidence`, of which some may be the same note. None if there are none."""
        if not (distinct := {row.id: row for row in rows}):
            return None
        ids, profiles, vectors, connections, catalog, direct, *standing = zip(*distinct.values(), strict=True)
        cosines = meaning.cosines(vectors) if meaning else np.full(len(ids), np.nan)
        return cls(ids, profiles, cosines, connections, catalog, direct, Standing(*standing))


@dataclass(frozen=True)
class Evidence:
    """Asks for all that `RankingFacts` needs of each note that is found."""

    space: Space = NO_SPACE  # of its vector
    subjects: Collection[int] = ()


@dataclass(frozen=True)
class Candidates:
    """Every method gives only notes that the caller may see and that pass the filters.

    A note that is found is a row with its `id`, and any `evidence`.
    """

    db: Connection
    caller: Caller
    filters: Filters
    evidence: Evidence | None = None

    def by_terms(self, query: Query, limit: int, at_least: int = 0) -> list[Any]:
        """Common terms are looked up only if the rare ones give fewer than `at_least` notes."""
        statement = self._finding("by_terms_within" if self.filters.subject else "by_terms")
        scoring = {"weights": query.weights(), "exact": array(query.exact), "limit": limit}
        postings = POSTINGS
        while True:
            keys = query.rarest(postings)
            rows = self._run(statement, keys=array(keys), **scoring)
            if len(rows) >= at_least or len(keys) == len(query.keys):
                return rows
            postings *= 8

    def by_meaning(self, meaning: Meaning, limit: int, at_least: int = 0) -> list[Any]:
        """From the HNSW index, unless the filters leave fewer than `at_least` of the notes that it reaches."""
        if not self.filters.subject:
            with suppress(psycopg.InternalError):  # the index is damaged, until `note_embeddings` builds it anew
                statement = in_space(self._finding("by_meaning"), meaning.space)
                if len(rows := self._run(statement, **meaning.parameters, limit=limit)) >= at_least:
                    return rows
        return self.by_meaning_exactly(meaning, limit)

    def by_meaning_exactly(self, meaning: Meaning, limit: int) -> list[Any]:
        statement = self._finding("by_meaning_within" if self.filters.subject else "by_meaning_exactly")
        return self._run(statement, **meaning.parameters, limit=limit)

    def by_subject(self, subject: Subject, limit: int) -> list[Any]:
        return self._run(self._finding("by_subject"), subject=subject.id, limit=limit)

    def linked(self, ids: Collection[int]) -> list[tuple[int | None, int]]:
        """Pairs of one of the notes, or None for the subject, and a note that is one link away from it."""
        return [(row.origin, row.id) for row in self._run(self._statement("linked"), ids=array(ids))]

    def notes(self, ids: Sequence[int]) -> list[Note]:
        """In the order given, and in their state at `as_of`."""
        notes = []
        for row in self._run(self._statement("notes"), ids=array(ids)):
            note = Note.from_row(row)
            if self.filters.as_of:
                state = {"reviewed": row.then_reviewed, "stale_reason": row.then_stale_reason}
                note = replace(note, status=Status(row.then_status), trust=Trust(row.then_trust), **state)
            notes.append(note)
        return notes

    @cached_property
    def _parameters(self) -> dict[str, object]:
        filters, evidence = self.filters, self.evidence or Evidence()
        return {
            **self.caller.visibility,
            "connections": None if filters.connections is None else text_array(filters.connections),
            "kinds": array(filters.kinds or Kind),
            "statuses": array(filters.statuses or LIVE),
            "owner": filters.owner,
            "inherited": array(filters.inherited),
            "anchors": array(_anchors(self.db, filters.subject) if filters.subject else ()),
            "include_stale": filters.include_stale,
            "as_of": filters.as_of,
            "model": evidence.space.id,
            "subjects": array(evidence.subjects),
        }

    def _finding(self, name: str) -> TextClause:
        return self._statement("evidence" if self.evidence else "ids", name)

    def _statement(self, name: str, found: str | None = None) -> TextClause:
        return _composed(name, "state_then" if self.filters.as_of else "state_now", found)

    def _run(self, statement: TextClause, **parameters: object) -> list[Any]:
        return fetch(self.db, statement, self._parameters | parameters)


def _anchors(db: Connection, subject: Subject) -> list[int]:
    """Ids of the subject and of its parts. Columns and indexes are left out, as their notes carry their table's id."""
    ids = [subject.id]
    if subject.kind is SubjectKind.TABLE:
        used = db.execute(QUERIES["datatypes"], {"table": subject.id})
        ids += [Subject(subject.connection, SubjectKind.DATATYPE, row.schema, "", row.name).id for row in used]
    elif subject.kind in (SubjectKind.SCHEMA, SubjectKind.CONNECTION):
        schema = subject.name if subject.kind is SubjectKind.SCHEMA else None
        ids += db.scalars(QUERIES["within"], {"connection": subject.connection, "schema": schema})
    return ids


@cache
def _composed(name: str, state: str, found: str | None) -> TextClause:
    allowed = QUERIES["allowed"].text.replace("{state}", QUERIES[state].text)
    return text(allowed + "\n" + QUERIES[name].text.replace("{found}", QUERIES[found].text if found else ""))
