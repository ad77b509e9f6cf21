"""What the warehouse, dbt and DataHub say about a subject now."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter
from sqlalchemy import Connection

from knowledge_pipeline.catalog.annotations import Annotation, load_annotations
from knowledge_pipeline.catalog.subjects import Subject, SubjectKind
from knowledge_pipeline.sqltext.inventory import Table
from knowledge_pipeline.store.queries import named_queries

QUERIES = named_queries("review")
SHOWN_COLUMNS = 60
_TABLE = TypeAdapter(Table)


@dataclass(frozen=True)
class CatalogEntry:
    subject: str
    kind: SubjectKind
    type: str | None
    dropped: bool
    columns: list[str]  # of a table, each with its type
    columns_omitted: int
    descriptions: dict[str, str]  # by who says it: "warehouse", "dbt" or "datahub"
    tags: list[str]
    terms: list[str]
    deprecation: str | None


def catalog_entries(db: Connection, subjects: Sequence[Subject]) -> list[CatalogEntry]:
    annotations = load_annotations(db, tables={subject.table_id for subject in subjects if subject.table_id})
    return [
        _entry(db, subject, [found for found in annotations if found.subject.id == subject.id]) for subject in subjects
    ]


def _entry(db: Connection, subject: Subject, annotations: Sequence[Annotation]) -> CatalogEntry:
    stored = db.execute(QUERIES["entity"], {"id": subject.id}).one()
    table = _TABLE.validate_json(stored.table_details) if stored.table_details else None
    columns = table.columns if table and subject.kind is SubjectKind.TABLE else ()
    said = {"warehouse": table and _comment(subject, table)} | {a.source.value: a.description for a in annotations}
    return CatalogEntry(
        subject=subject.full_name,
        kind=subject.kind,
        type=subject.type,
        dropped=stored.dropped_at is not None,
        columns=[f"{column.name} {column.type}".strip() for column in columns[:SHOWN_COLUMNS]],
        columns_omitted=len(columns[SHOWN_COLUMNS:]),
        descriptions={source: text for source, text in said.items() if text},
        tags=sorted({tag for found in annotations for tag in found.tags}),
        terms=sorted({term for found in annotations for term in found.terms}),
        deprecation=next((found.deprecation for found in annotations if found.deprecation), None),
    )


def _comment(subject: Subject, table: Table) -> str | None:
    if subject.kind is SubjectKind.COLUMN:
        return next((column.comment for column in table.columns if column.name == subject.name), None)
    return table.comment if subject.kind is SubjectKind.TABLE else None
