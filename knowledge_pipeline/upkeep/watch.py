"""Look for a change in the catalog's sources that the catalog notes do not reflect yet."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from knowledge_pipeline.catalog.directory import Directory
from knowledge_pipeline.catalog.sources.configured import catalog_sources
from knowledge_pipeline.catalog.sources.protocol import Sighting
from knowledge_pipeline.settings import WATCH_SECONDS, Settings
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.upkeep import catalog_notes

PATIENCE_SECONDS = 20  # a sensor's tick has 60


@dataclass(frozen=True)
class Look:
    changed: bool
    unreadable: int  # sources that gave no answer, and so no change
    sightings: Mapping[str, Sighting] = field(default_factory=dict)  # by the source's name in `CatalogSources`


def tick_seconds(settings: Settings) -> int:
    """How often to look, so that the most closely watched connection is served."""
    return min([WATCH_SECONDS, *filter(None, (each.watch_seconds for each in settings.connections.values()))])


def look_for_changes(settings: Settings, store: Store, directory: Directory, now: datetime) -> Look:
    """Asks dbt, DataHub and each warehouse whose `watch_seconds` have passed, and writes nothing."""
    tick = tick_seconds(settings)
    due = [name for name, wait in directory.watched().items() if wait <= tick or directory.asked_ago(name) >= wait]
    sources = catalog_sources(settings, store, directory, now, due, PATIENCE_SECONDS)
    sightings = {name: source.look() for name, source in sources._asdict().items()}
    with store.reading() as db:
        changed = any(one.changed for one in sightings.values()) or catalog_notes.outdated(db, settings.connections)
    return Look(bool(changed), sum(len(one.failures) for one in sightings.values()), sightings)
