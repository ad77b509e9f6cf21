"""One call of an agent's conversation, and the shapes in which memory answers it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from pydantic import Field
from sqlalchemy import Connection

from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.actions.sessions import RETAINED, Via
from knowledge_pipeline.actions.views import Id, NoteView, View, optional
from knowledge_pipeline.advice.findings import FindingKind
from knowledge_pipeline.delivery.places import Reason
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.warehouse.cancel import Cancel

SHOWN_BYTES = 8000  # a client may put a longer reply in a file, which the model never opens
UNCONSULTED = "Memory could not be consulted, so notes may be missing."


@dataclass(frozen=True)
class Visit:
    """A door gets one from `open_visit`. No note counts as delivered until `close_visit`."""

    runtime: Runtime
    caller: Caller
    session: str  # the conversation's key
    cancel: Cancel = field(default_factory=Cancel)
    handle: str | None = None  # the `session` to give a caller who passed none
    sitting: str | None = None  # the session that its statements are logged in, if not its own
    is_first: bool = False  # of its conversation, which therefore has been told nothing

    @classmethod
    def dry_run(cls, runtime: Runtime, caller: Caller) -> Self:
        """A new conversation, for a call that will not be closed."""
        return cls(runtime, caller, "dry run", is_first=True)

    @property
    def remembers_since(self) -> datetime:
        return self.runtime.now() - RETAINED

    def remembered(self, db: Connection, *ways: Via) -> set[int]:
        """Ids of the notes that the conversation got in these ways, recently enough to still know them."""
        return set() if self.is_first else self.runtime.ledger.recent(db, self.session, ways, self.remembers_since)


class Delivering(View):
    """A reply that hands notes over."""

    needs_no_notice: bool = Field(default=False, exclude=True, repr=False)  # as the store said, with the notes

    def deliveries(self) -> dict[Via, list[int]]:
        raise NotImplementedError


class Pushed(Delivering):
    notes: list[NoteView] = Field(default_factory=list)
    notes_omitted: int = 0
    notes_unreviewed: int | None = optional()  # how many of the omitted are colleagues' unreviewed text
    warnings: list[str] = Field(default_factory=list)
    terms: list[str] | None = optional()  # defined on the tables, and not among the notes
    why: dict[int, Reason] = Field(default_factory=dict, exclude=True)  # for each note, and for people alone

    @classmethod
    def without_memory(cls, error: KnowledgeError, **fields: Any) -> Self:
        return cls(warnings=[f"{UNCONSULTED} {error.message}"], **fields)

    def warning(self, *more: str) -> Self:
        return self.model_copy(update={"warnings": [*self.warnings, *more]})

    def deliveries(self) -> dict[Via, list[int]]:
        explaining = [note_id for note_id, reason in self.why.items() if reason is Reason.ERROR]
        return {Via.ERROR: explaining, Via.AMBIENT: [note_id for note_id in self.why if note_id not in explaining]}


class FindingView(View):
    kind: FindingKind
    text: str
    note: Id | None = None


class Advice(Pushed):
    """What memory says of a statement."""

    connection: str
    suggestions: list[str] | None = optional()
    findings: list[FindingView] = Field(default_factory=list)
    corrected_sql: str | None = optional()
    corrected_rows: list[list[Any]] | None = optional()
    parsed: bool = Field(default=True, exclude=True)  # for people, who would take silence for approval

    @classmethod
    def merged(cls, several: Sequence[Self]) -> Self:
        """The advice on a script's statements, with nothing said twice."""

        def listed(name: str) -> list[Any]:
            return list(dict.fromkeys(item for advice in several for item in getattr(advice, name) or ()))

        return cls(
            connection=next((advice.connection for advice in several if advice.connection), ""),
            notes=list({note.id: note for advice in several for note in advice.notes}.values()),
            notes_omitted=max((advice.notes_omitted for advice in several), default=0),
            notes_unreviewed=max((advice.notes_unreviewed or 0 for advice in several), default=0) or None,
            needs_no_notice=any(advice.needs_no_notice for advice in several[-1:]),
            why={note_id: reason for advice in several for note_id, reason in advice.why.items()},
            corrected_sql=";\n".join(advice.corrected_sql for advice in several if advice.corrected_sql) or None,
            warnings=listed("warnings"),
            terms=listed("terms"),
            suggestions=listed("suggestions"),
            findings=listed("findings"),
        )
