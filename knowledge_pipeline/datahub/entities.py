"""An entity as DataHub holds it: plain JSON, so that fields we do not know survive a write."""

from collections.abc import Mapping
from dataclasses import dataclass, field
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
)


@dataclass(frozen=True)
class Entity:
    urn: str
    aspects: Mapping[str, Json] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)

    def aspect(self, name: str) -> Json:
        return self.aspects.get(name, {})

    def version(self, name: str) -> str:
        return self.versions.get(name, ABSENT)

    @property
    def removed(self) -> bool:
        return bool(self.aspect("status").get("removed"))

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
