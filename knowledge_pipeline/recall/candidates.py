"""Ask the store for the notes that are worth ranking."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from sqlalchemy import Connection, CursorResult, TextClause, text

from knowledge_pipeline.catalog.subjects import Subject, SubjectKind
from knowledge_pipeline.memory.notes import Note, Status, Trust
from knowledge_pipeline.recall.matching import Query
from knowledge_pipeline.recall.profiles import array
from knowledge_pipeline.recall.terms import EXACT
from knowledge_pipeline.recall.vectors import Space, in_space
from knowledge_pipeline.store.queries import named_queries

QUERIES = named_queries("search")
POSTINGS = 2000
REACH = 1000  # neighbours that an HNSW scan looks at before an exact scan takes over


@dataclass(frozen=True)
class Meaning:
    space: Space
    vector: str


@dataclass(frozen=True)
class Candidates:
    db: Connection
    filters: Mapping[str, object]  # the parameters of `sought`
    anchors: str | None = None  # the ids of the subject asked for, and of all that its notes include

    def by_terms(self, query: Query, limit: int) -> list[int]:
        statement = _sought("by_terms_within" if self.anchors else "by_terms")
        scoring = {"weights": query.weights(), "exact": array(query.having(EXACT)), "limit": limit}
        rare = query.rarest(POSTINGS)
        ids: list[int] = self._run(statement, keys=array(rare), **scoring).scalar_one()
        if len(ids) < limit and len(rare) < len(query.keys):
            ids = self._run(statement, keys=array(query.keys), **scoring).scalar_one()
        return ids

    def by_meaning(self, meaning: Meaning, limit: int) -> list[int]:
        ids: list[int] = []
        if not self.anchors:
            if not self.db.info.get("tuned"):
                self.db.info["tuned"] = self.db.execute(QUERIES["tune"]).one()
            statement = in_space(_sought("by_meaning"), meaning.space)
            ids = self._run(statement, vector=meaning.vector, reach=REACH, limit=limit).scalar_one()
        if len(ids) < limit:
            nearest = {"model": meaning.space.id, "vector": meaning.vector, "limit": limit}
            ids = self._run(_sought("by_meaning_exactly"), **nearest).scalar_one()
        return ids

    def by_subject(self, subject: Subject, limit: int) -> list[int]:
        return list(self._run(_sought("by_subject"), subject=subject.id, limit=limit).scalar_one())

    def linked(self, ids: Sequence[int]) -> list[tuple[int | None, int]]:
        """Pairs of a note, or None for the subject, and a note that is one link away from it."""
        return [(row.origin, row.id) for row in self._run(_sought("linked"), ids=array(ids))]

    def evidence(self, ids: Sequence[int], meaning: Meaning | None, subject: Subject | None) -> Sequence[Any]:
        model, vector = (meaning.space.id, meaning.vector) if meaning else (0, None)
        about = subject.id if subject else 0
        return self._run(_sought("evidence"), ids=array(ids), model=model, vector=vector, subject=about).all()

    def notes(self, ids: Sequence[int]) -> dict[int, Note]:
        found = {}
        for row in self._run(_sought("notes"), ids=array(ids)):
            note = Note.from_row(row)
            if self.filters["as_of"]:
                state = {"reviewed": row.sought_reviewed, "stale_reason": row.sought_stale_reason}
                note = replace(note, status=Status(row.sought_status), trust=Trust(row.sought_trust), **state)
            found[note.id] = note
        return found

    def _run(self, statement: TextClause, **parameters: object) -> CursorResult[Any]:
        return self.db.execute(statement, {**self.filters, "anchors": self.anchors, **parameters})


def anchors_of(db: Connection, subject: Subject) -> str:
    """A note on a column or an index is anchored to its table already."""
    ids = [subject.id]
    if subject.kind is SubjectKind.TABLE:
        used = db.execute(QUERIES["datatypes"], {"table": subject.id})
        ids += [Subject(subject.connection, SubjectKind.DATATYPE, row.schema, "", row.name).id for row in used]
    elif subject.kind in (SubjectKind.SCHEMA, SubjectKind.CONNECTION):
        schema = subject.name if subject.kind is SubjectKind.SCHEMA else None
        ids += db.scalars(QUERIES["within"], {"connection": subject.connection, "schema": schema})
    return array(ids)


@cache
def _sought(name: str) -> TextClause:
    return text(f"{QUERIES['sought'].text}\n{QUERIES[name].text}")
