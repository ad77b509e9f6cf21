"""One call of an agent's session, and what memory hands it unasked."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import Field
from sqlalchemy import Connection

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.actions.views import NoteView, View, optional
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.notes import Note
from knowledge_pipeline.memory.reading import preferences
from knowledge_pipeline.recall.ambient import Reading, ambient
from knowledge_pipeline.recall.briefing import Place, brief
from knowledge_pipeline.recall.sessions import Via
from knowledge_pipeline.sqltext.inventory import Inventory
from knowledge_pipeline.warehouse.cancel import Cancel

BRIEFING_PATIENCE_SECONDS = 1.5
UNCONSULTED = "Memory could not be consulted, so notes may be missing."
SPARE_NOTES = 3  # asked for beyond the limit, to stand in for any that are too long


@dataclass(frozen=True)
class Visit:
    runtime: Runtime
    caller: Caller
    session: str
    cancel: Cancel = field(default_factory=Cancel)

    def deliver(self, db: Connection, notes: Sequence[Note], via: Via) -> list[Note]:
        """Record the notes as delivered, and return those that are new to the session."""
        ids = [note.id for note in notes]
        new = self.runtime.ledger.deliver(db, self.session, self.caller, ids, via, self.runtime.now())
        return [note for note in notes if note.id in new]


class Pushed(View):
    notes: list[NoteView] = Field(default_factory=list)
    notes_omitted: int = 0
    notes_unreviewed: int | None = optional()  # how many of the omitted are colleagues' unreviewed text
    warnings: list[str] = Field(default_factory=list)


def push(db: Connection, visit: Visit, reading: Reading, explaining: Sequence[Note] = ()) -> Pushed:
    """The notes that go with a result. Those `explaining` its error come first, even if they were pushed before."""
    settings = visit.runtime.settings
    places, room = settings.recall.ambient_notes, settings.recall.ambient_bytes
    seen = {*visit.runtime.ledger.unstored(visit.session), *(note.id for note in explaining)}
    share = settings.memory.share_unreviewed
    found = ambient(db, visit.caller, reading, seen, places + SPARE_NOTES, share, visit.session)
    chosen: list[Note] = []
    for note in (*explaining, *found.notes):
        if len(chosen) < places and (size := len(note.text.encode())) <= room:
            chosen.append(note)
            room -= size
    repeated = [note for note in chosen if note in explaining]
    visit.deliver(db, repeated, Via.ERROR)
    fresh = visit.deliver(db, chosen[len(repeated) :], Via.AMBIENT)
    return Pushed(
        notes=[NoteView.of(note) for note in (*repeated, *fresh)],
        notes_omitted=len(explaining) + len(found.notes) - len(chosen) + found.omitted + found.withheld,
        notes_unreviewed=found.withheld or None,
    )


def without_memory(error: KnowledgeError) -> Pushed:
    return Pushed(warnings=[f"{UNCONSULTED} {error.message}"])


def briefing_once(visit: Visit, first_connection: str | None = None) -> str | None:
    """None after a session's first time, and while the store is down."""
    runtime, caller = visit.runtime, visit.caller
    if runtime.ledger.briefed_here(visit.session):
        return None
    try:
        inventories = runtime.directory.survey(caller.connections, BRIEFING_PATIENCE_SECONDS).inventories
        names = sorted(caller.connections, key=lambda name: name != first_connection)
        places = [_place(runtime, name, inventories.get(name)) for name in names]
        with runtime.store.reading() as db:
            briefing = brief(places, preferences(db, caller))
        # Claimed only once it is made, so that an outage or a cancel on the way leaves it for the next call.
        if visit.cancel.cancelled or not runtime.ledger.first_briefing(visit.session, runtime.now()):
            return None
    except KnowledgeError:
        return None
    if briefing.preferences:
        with suppress(KnowledgeError), runtime.store.reading() as db:
            visit.deliver(db, briefing.preferences, Via.BRIEFING)
    return briefing.text


def _place(runtime: Runtime, connection: str, inventory: Inventory | None) -> Place:
    try:
        warehouse = runtime.directory.warehouse(connection)
    except KnowledgeError:
        return Place(connection)
    return Place(connection, warehouse.engine, warehouse.ground_rules, inventory)
