"""Ask the store for the notes that are worth ranking."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property, partial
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
from knowledge_pipeline.search.vectors import Meaning, Space, in_space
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
    def of(cls, rows: Sequence[Any]) -> Self | None:
        if not rows:
            return None
        _, ids, profiles, cosines, connections, catalog, direct, *standing = zip(*rows, strict=True)
        return cls(ids, profiles, np.array(cosines, float), connections, catalog, direct, Standing(*standing))


@dataclass(frozen=True)
class Candidates:
    """Every method gives only notes that the caller may see and that pass the filters."""

    db: Connection
    caller: Caller
    filters: Filters

    def by_terms(self, query: Query, limit: int, at_least: int = 0) -> list[int]:
        """Common terms are looked up only if the rare ones give fewer than `at_least` notes."""
        statement = self._statement("by_terms_within" if self.filters.subject else "by_terms")
        exact = {"exact": array(query.exact), "has_exact": bool(len(query.exact))}
        scoring = {"weights": query.weights(), "limit": limit, **exact}
        postings = POSTINGS
        while True:
            keys = query.rarest(postings)
            ids: list[int] = self._run(statement, keys=array(keys), **scoring)[0].array
            if len(ids) >= at_least or len(keys) == len(query.keys):
                return ids
            postings *= 8

    def by_meaning(self, meaning: Meaning, limit: int, at_least: int = 0) -> list[int]:
        """From the HNSW index, unless the filters leave fewer than `at_least` of the notes that it reaches."""
        with suppress(psycopg.InternalError):  # the index is damaged
            statement = in_space(self._statement("by_meaning"), meaning.space)
            if len(ids := self._run(statement, vector=meaning.vector, limit=limit)[0].array) >= at_least:
                return list(ids)
        return self.by_meaning_exactly(meaning, limit)

    def by_meaning_exactly(self, meaning: Meaning, limit: int) -> list[int]:
        statement = self._statement(self._without_index)
        return list(self._run(statement, model=meaning.space.id, vector=meaning.vector, limit=limit)[0].array)

    def by_subject(self, subject: Subject, limit: int) -> list[int]:
        return list(self._run(self._statement("by_subject"), subject=subject.id, limit=limit)[0].array)

    def linked(self, ids: Collection[int]) -> list[tuple[int | None, int]]:
        """Pairs of one of the notes, or None for the subject, and a note that is one link away from it."""
        return [(row.origin, row.id) for row in self._run(self._statement("linked"), ids=array(ids))]

    def evidence(
        self,
        ids: Collection[int],
        meaning: Meaning | None,
        subjects: Collection[int] = (),
        nearest: int = 0,
        at_least: int = 0,
    ) -> RankingFacts | None:
        """What the ranking needs to know of these notes, and of the `nearest` by meaning. None if there are no notes.

        The nearest come from the HNSW index, unless the filters leave fewer than `at_least` of those that it reaches.
        """
        space, vector = (meaning.space, meaning.vector) if meaning else (Space(0, 0), None)
        run = partial(self._run, ids=array(ids), model=space.id, vector=vector, subjects=array(subjects), limit=nearest)
        if not (meaning and nearest):
            return RankingFacts.of(run(self._statement("evidence")))
        if not self.filters.subject:
            with suppress(psycopg.InternalError):  # the index is damaged, until `note_embeddings` builds it anew
                rows = run(in_space(self._statement("evidence", "by_meaning"), space))
                if sum(row.is_near for row in rows) >= at_least:
                    return RankingFacts.of(rows)
        return RankingFacts.of(run(self._statement("evidence", self._without_index)))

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
        filters = self.filters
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
        }

    @property
    def _without_index(self) -> str:
        return "by_meaning_within" if self.filters.subject else "by_meaning_exactly"

    def _statement(self, name: str, nearest: str = "not_by_meaning") -> TextClause:
        return _composed(name, "state_then" if self.filters.as_of else "state_now", nearest)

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
def _composed(name: str, state: str, nearest: str) -> TextClause:
    allowed = QUERIES["allowed"].text.replace("{state}", QUERIES[state].text)
    return text(allowed + "\n" + QUERIES[name].text.replace("{nearest}", QUERIES[nearest].text))
