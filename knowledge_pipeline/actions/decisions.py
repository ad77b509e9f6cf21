"""What a reviewer decides. Each decision holds for all of its notes, or for none."""

from collections.abc import Sequence

from sqlalchemy import Connection

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.actions.views import Id, View
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.memory import lifecycle
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.lifecycle import Stamp, Transition
from knowledge_pipeline.memory.notes import MAX_TEXT, Note, Status, storable
from knowledge_pipeline.memory.reading import visible_notes
from knowledge_pipeline.upkeep import staleness

MAX_IDS = 1000


class Decided(View):
    decision: Transition
    ids: list[Id]
    superseded: Sequence[Id] = ()
    warnings: Sequence[str] = ()

    @property
    def summary(self) -> str:
        done = [f"{self.decision.capitalize()} {_listed(self.ids)}."]
        retired = [f"Superseded {_listed(self.superseded)}."] if self.superseded else []
        return " ".join([*done, *retired, *self.warnings])


def approve(
    runtime: Runtime, caller: Caller, ids: Sequence[int], replaces: int | None = None, review_notes: str | None = None
) -> Decided:
    """Also retires `replaces`, and whatever the notes' authors asked to replace."""
    stamp = _stamp(runtime, caller, "approve", ids, review_notes)
    if replaces is not None and (len(set(ids)) != 1 or replaces in ids):
        raise KnowledgeError(ErrorKind.INVALID, "`replaces` names the other note that one approved note supersedes.")
    with runtime.store.transaction() as db:
        before = _lock_with_replaced(db, caller, ids, replaces)
        lifecycle.approve(db, ids, stamp)
        if replaces is not None and lifecycle.lock(db, [replaces])[0].superseded_by != ids[0]:
            lifecycle.supersede(db, replaces, ids[0], stamp)
        after = {note.id: note for note in lifecycle.lock(db, [note.id for note in before])}
    retired = [note for note in before if note.live and not after[note.id].live]
    warnings = [
        f"Note {note.id} had been applied. Roll back its changeset to take its text out of the catalog."
        for note in retired
        if note.status is Status.APPLIED
    ]
    warnings += [_withheld(note) for note in before if note.id in ids and note.stale_reason]
    superseded = [note.id for note in retired]
    return Decided(decision=Transition.APPROVED, ids=sorted(set(ids)), superseded=superseded, warnings=warnings)


def reject(runtime: Runtime, caller: Caller, ids: Sequence[int], review_notes: str | None = None) -> Decided:
    stamp = _stamp(runtime, caller, "reject", ids, review_notes)
    with runtime.store.transaction() as db:
        rejected = lifecycle.move(db, ids, Transition.REJECTED, stamp)
    return Decided(decision=Transition.REJECTED, ids=[note.id for note in rejected])


def confirm(runtime: Runtime, caller: Caller, ids: Sequence[int], review_notes: str | None = None) -> Decided:
    """Say that stale notes still hold, though their column's type has changed."""
    stamp = _stamp(runtime, caller, "confirm", ids, review_notes)
    with runtime.store.transaction() as db:
        for note_id in sorted(set(ids)):
            staleness.confirm(db, note_id, stamp)
        still = [note for note in lifecycle.lock(db, ids) if note.stale_reason]
    return Decided(decision=Transition.CONFIRMED, ids=sorted(set(ids)), warnings=[*map(_withheld, still)])


def _stamp(runtime: Runtime, caller: Caller, verb: str, ids: Sequence[int], reason: str | None) -> Stamp:
    caller.require_admin(f"{verb} a note")
    if not ids:
        raise KnowledgeError(ErrorKind.INVALID, f"Give the ids of the notes to {verb}. The queue lists them.")
    if len(ids) > MAX_IDS:
        raise KnowledgeError(ErrorKind.TOO_LARGE, f"A decision covers at most {MAX_IDS:,} notes. Split it up.")
    return review_stamp(runtime, caller, reason)


def review_stamp(runtime: Runtime, caller: Caller, reason: str | None) -> Stamp:
    if len(reason or "") > MAX_TEXT:
        raise KnowledgeError(ErrorKind.TOO_LARGE, f"Review notes have at most {MAX_TEXT:,} characters. Shorten them.")
    return Stamp(caller.user, runtime.now(), storable(reason or "").strip() or None)


def _lock_with_replaced(db: Connection, caller: Caller, ids: Sequence[int], replaces: int | None) -> list[Note]:
    """All in one statement, so that two admins who each supersede the other's note take turns."""
    replaced = [replaces, *(note.replaces for note in visible_notes(db, caller, ids))]
    return lifecycle.lock(db, {*ids, *(note_id for note_id in replaced if note_id is not None)})


def _withheld(note: Note) -> str:
    return f"Note {note.id} stays withheld while it is stale: {note.stale_reason}"


def _listed(ids: Sequence[int]) -> str:
    return f"note {ids[0]}" if len(ids) == 1 else f"notes {', '.join(map(str, ids))}"
