"""Look for a change that the catalog notes or the stale flags do not reflect yet."""

from dataclasses import dataclass
from datetime import datetime

from knowledge_pipeline.catalog.directory import Directory
from knowledge_pipeline.catalog.sources import annotating
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.upkeep import catalog_notes, staleness

PATIENCE_SECONDS = 20  # a sensor's tick has 60


@dataclass(frozen=True)
class Look:
    changed: bool
    unreadable: int  # sources that gave no answer, and so no change


def look_for_changes(settings: Settings, store: Store, directory: Directory, now: datetime) -> Look:
    """Asks the warehouses, dbt and DataHub."""
    unanswered = directory.read_all(settings.connections, PATIENCE_SECONDS)
    inventories = annotating.stored_inventories(settings, store, directory)
    dbt, datahub = (
        annotating.read_dbt(settings, inventories, now),
        annotating.read_datahub(settings, store, inventories),
    )
    with store.reading() as db:
        changed = (
            catalog_notes.outdated(db, settings.connections)
            or annotating.changed_connections(db, dbt)
            or annotating.changed_connections(db, datahub)
            or staleness.pending_changes(db)
        )
    return Look(bool(changed), len(unanswered) + len(dbt.failures) + bool(datahub.failures))
