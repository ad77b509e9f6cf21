"""What dbt and DataHub say about the warehouse's tables and columns."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Connection

from knowledge_pipeline.catalog.subjects import Subject
from knowledge_pipeline.store.queries import named_queries

QUERIES = named_queries("catalog")


class Source(StrEnum):
    DBT = "dbt"
    DATAHUB = "datahub"


@dataclass(frozen=True)
class Annotation:
    subject: Subject
    source: Source
    description: str | None = None
    facts: tuple[str, ...] = ()  # whole sentences: tests, relationships, lineage
    tags: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    deprecation: str | None = None  # why notes on it are stale, such as "deleted in DataHub"
    urn: str | None = None  # of the dataset, also on its columns
    field_path: str | None = None


def replace_annotations(db: Connection, source: Source, connection: str, annotations: Sequence[Annotation]) -> None:
    """Call it only after a whole, successful read: what is left out is taken as no longer said."""
    scope = {"source": source.value, "connection": connection}
    rows = {found.subject.id: {**vars(found), "subject": found.subject.id} for found in annotations}
    db.execute(QUERIES["clear_annotations"], scope)
    db.execute(QUERIES["insert_annotations"], {**scope, "rows": json.dumps(list(rows.values()))})


def load_annotations(
    db: Connection, *, connection: str | None = None, tables: Collection[int] | None = None
) -> list[Annotation]:
    """Those of a connection, or of some tables (by id) and their columns. Dropped entities are left out."""
    rows = db.execute(
        QUERIES["annotations"], {"connection": connection, "tables": None if tables is None else [*tables]}
    )
    return [
        Annotation(
            Subject.from_row(row),
            Source(row.source),
            row.description,
            tuple(row.facts),
            tuple(row.tags),
            tuple(row.terms),
            row.deprecation,
            row.urn,
            row.field_path,
        )
        for row in rows
    ]
