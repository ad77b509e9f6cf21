"""An entity as DataHub holds it: plain JSON, so that fields we do not know survive a write."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from knowledge_pipeline.datahub.urns import column_name

Json = dict[str, Any]
ABSENT = "-1"  # the version of an aspect that was never written
DATASET_ASPECTS = (
    "status",
    "deprecation",
    "datasetProperties",
    "editableDatasetProperties",
    "schemaMetadata",
    "editableSchemaMetadata",
    "globalTags",
    "glossaryTerms",
    "institutionalMemory",
    "siblings",
)


@dataclass(frozen=True)
class Entity:
    urn: str
    aspects: Mapping[str, Json] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    siblings: tuple["Entity", ...] = ()  # the datasets that DataHub shows as one with it, such as a table's dbt model

    def aspect(self, name: str) -> Json:
        return self.aspects.get(name, {})

    def version(self, name: str) -> str:
        return self.versions.get(name, ABSENT)

    @property
    def removed(self) -> bool:
        return bool(self.aspect("status").get("removed"))

    @property
    def family(self) -> list["Entity"]:
        """It and its siblings, each with the others as its own. The primary one, whose words win, comes first."""
        members = [replace(member, siblings=()) for member in (self, *self.siblings)]
        members.sort(key=lambda member: not member.aspect("siblings").get("primary"))
        return [replace(one, siblings=tuple(other for other in members if other is not one)) for one in members]

    def ingested_part(self, column: str | None) -> Json:
        """What holds the ingested description of a column or, with None, of the dataset."""
        return self.aspect("datasetProperties") if column is None else self.ingested_field(column)

    def edited_part(self, column: str | None) -> Json:
        """What holds the edited description, tags and terms of a column or, with None, of the dataset."""
        if column is None:
            return {**self.aspects, **self.aspect("editableDatasetProperties")}
        return self.edited_field(column_name(self.ingested_field(column).get("fieldPath", column)))

    def ingested_field(self, column: str) -> Json:
        """Empty if the dataset's schema has no such column, in any letter case."""
        return _named(self._ingested_fields.get(column.casefold(), []), column)

    def edited_field(self, column: str) -> Json:
        """Its path may be in the other of DataHub's two forms than the ingested field's."""
        fields = self.aspect("editableSchemaMetadata").get("editableSchemaFieldInfo", [])
        return next((found for found in fields if column_name(found["fieldPath"]) == column), {})

    @cached_property
    def _ingested_fields(self) -> dict[str, list[Json]]:
        fields: dict[str, list[Json]] = {}
        for found in self.aspect("schemaMetadata").get("fields", []):
            fields.setdefault(column_name(found["fieldPath"]).casefold(), []).append(found)
        return fields


def _named(fields: list[Json], column: str) -> Json:
    return min(fields, key=lambda found: column_name(found["fieldPath"]) != column, default={})
