"""What a reply warns of beside its findings: notes that stopped holding, that wait, or that the rows contradict."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeVar

from sqlalchemy import Connection, Row

from knowledge_pipeline.actions.sessions import Via
from knowledge_pipeline.advice.contradictions import contradiction
from knowledge_pipeline.catalog.lineage.graph import Lineage
from knowledge_pipeline.catalog.subjects import column_subject, table_subject
from knowledge_pipeline.delivery.readings import Reading
from knowledge_pipeline.delivery.visits import Pushed, Visit
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.memory import doubts, lifecycle
from knowledge_pipeline.memory.lifecycle import Stamp, Transition
from knowledge_pipeline.memory.notes import LIVE, PIPELINE, WRITTEN_KINDS, Status
from knowledge_pipeline.sqltext.inventory import Table
from knowledge_pipeline.store.queries import array, fetch, named_queries
from knowledge_pipeline.warehouse.model import Rows

QUERIES = named_queries("cautions")
MOST_NOTICES = 5  # in one reply; the rest come with the next
MOST_NAMED = 5
QUOTED_CHARACTERS = 400
RENAMED = "If you read it under a new name, the note's unit may still apply, so ask the user."
_Reply = TypeVar("_Reply", bound=Pushed)


class CautionKind(StrEnum):
    WITHDRAWN = "withdrawn"  # the conversation was handed a note that has stopped holding
    BACK = "back"  # it was told so, and the note holds again
    WAITING = "waiting"  # a rule on a table that was read, or on one upstream, is withheld
    WITHHELD = "withheld"  # so is a note on such a column, which is computed differently now or was probably renamed
    DEPRECATED = "deprecated"  # a table or a column that was read
    DESCRIBES = "describes"  # a note says what the values of a column are like, so rows may contradict it


@dataclass(frozen=True)
class Caution:
    kind: str
    note_id: int
    subject_ids: Sequence[int]
    text: str
    old_words: str | None  # of a note whose column is computed differently


def cautions_on(db: Connection, visit: Visit, reading: Reading, lineage: Lineage) -> list[Caution]:
    """Those on the tables and columns that were read, on those that they are made from, and on the conversation."""
    tables = [table_subject(reading.connection, table) for table in reading.tables]
    starred = [(table, column.name) for table in reading.tables for column in table.columns if reading.star]
    columns = [column_subject(reading.connection, *column) for column in starred or reading.columns]
    sources = [each.subject for own in (*tables, *columns) for each in lineage.upstream(own) if each.flow]
    read = {"tables": tables, "named_columns": columns, "reached": [*tables, *columns, *sources]}
    ids = {name: array({subject.id for subject in subjects}) for name, subjects in read.items()}
    return _read(db, visit, **ids | ({"named_columns": None} if reading.star else {}))


def needs_no_notice(cautions: Sequence[Caution]) -> bool:
    return not any(one.kind in (CautionKind.WITHDRAWN, CautionKind.BACK) for one in cautions)


def standing_warnings(cautions: Sequence[Caution]) -> list[str]:
    """The warnings that come with every read of a table, for as long as their cause lasts."""
    warnings = [f"{_short(one.text).rstrip('.')}." for one in cautions if one.kind == CautionKind.DEPRECATED]
    if waiting := sorted((one for one in cautions if one.kind == CautionKind.WAITING), key=lambda one: one.note_id):
        ids = ", ".join(str(one.note_id) for one in waiting[:MOST_NAMED]) + " and more" * (len(waiting) > MOST_NAMED)
        warnings.append(
            f"A rule on this table is waiting for a steward, and is withheld meanwhile (note{'s' * (len(waiting) > 1)} "
            f"{ids}). {_short(' '.join(dict.fromkeys(one.text for one in waiting)))} "
            "The rule may still apply, so tell the user that the result is in doubt."
        )
    withheld = sorted((one for one in cautions if one.kind == CautionKind.WITHHELD), key=lambda one: one.note_id)
    for one in withheld[:MOST_NAMED]:
        advice = f"It may no longer be true, and said: {_short(one.old_words)}" if one.old_words else RENAMED
        warnings.append(f"Note {one.note_id} is withheld until a steward has looked at it. {one.text} {advice}")
    return warnings


def notices(db: Connection, visit: Visit, in_reply: Collection[int]) -> tuple[list[str], dict[Via, list[int]]]:
    """Tells a conversation which of its notes stopped holding, or hold again. Also gives the deliveries to record.

    A note that takes another's place is quoted, unless it is `in_reply` already.
    """
    cautions = _read(db, visit)
    gone: dict[int, str | None] = {}
    if ids := [one.note_id for one in cautions if one.kind == CautionKind.WITHDRAWN]:
        rows = db.execute(QUERIES["fates"], {"ids": ids, **_reader(visit)})
        gone = {row.id: _notice(row, row.new_id in in_reply) for row in rows}
    for later in [note_id for note_id, notice in gone.items() if notice][MOST_NOTICES:]:
        del gone[later]
    back = [one for one in cautions if one.kind == CautionKind.BACK][:MOST_NOTICES]
    warnings = [*filter(None, gone.values()), *(f"Note {one.note_id} holds again: {_short(one.text)}" for one in back)]
    return warnings, {Via.NOTICE: list(gone), Via.UNSURE: [one.note_id for one in back]}


def check_against_rows(
    visit: Visit,
    reply: _Reply,
    cautions: Sequence[Caution],
    connection: str,
    rows: Rows,
    places: Callable[[], Mapping[Table, dict[str, int]]],
) -> _Reply:
    """The reply with a warning for each note that the rows contradict. A steward is asked to look at that note.

    `places` finds the tables' columns in the rows. It is called only if some note describes their values.
    """
    describing = [one for one in cautions if one.kind == CautionKind.DESCRIBES]
    columns = places() if describing and rows.rows else {}
    for note in describing:
        found = (contradiction(note.text, note.subject_ids, connection, *one, rows) for one in columns.items())
        if reason := next(filter(None, found), None):
            reply = _dispute(visit, reply, note.note_id, reason)
    return reply


def _dispute(visit: Visit, reply: _Reply, note_id: int, reason: str) -> _Reply:
    """A note is disputed once. If a steward has seen that and kept the note, nothing is said."""
    runtime = visit.runtime
    with suppress(KnowledgeError), runtime.store.transaction() as db:  # the warning holds even if it cannot be recorded
        [note] = lifecycle.lock(db, [note_id])
        earlier = db.execute(QUERIES["contradicted"], {"id": note_id}).one()
        if earlier.kept:
            return reply
        if note.live and not earlier.before and runtime.settings.memory.writes:
            stamp = Stamp(visit.caller.user, runtime.now(), reason)
            [note] = doubts.as_read_by(
                db, visit.caller, lifecycle.record(db, [note_id], Transition.CONTRADICTED, stamp)
            )
            label = {"disputed": note.disputed}
            notes = [view.model_copy(update=label) if view.id == note_id else view for view in reply.notes]
            reply = reply.model_copy(update={"notes": notes})
    return reply.warning(f"These rows contradict note {note_id}, so do not rely on it. {reason}")


def _read(db: Connection, visit: Visit, **about: object) -> list[Caution]:
    nothing = {"tables": "{}", "named_columns": "{}", "reached": "{}"}
    conversation = {"session": visit.session, "unstored": array(visit.runtime.ledger.unstored(visit.session))}
    [row] = fetch(db, QUERIES["cautions"], nothing | about | conversation | _reader(visit))
    return [Caution(**each) for each in row.cautions or ()]


def _reader(visit: Visit) -> dict[str, object]:
    return {"share_unreviewed": visit.runtime.settings.memory.share_unreviewed, **visit.caller.visibility}


def _notice(row: Row[Any], handed: bool) -> str | None:
    opening = f"Note {row.id}, which you were given earlier,"
    # The pipeline renews its own notes as counts and schemas change, and a note decays without being wrong.
    routine = row.source and row.kind not in WRITTEN_KINDS and row.last_actor == PIPELINE
    if row.same_words or routine or row.last_change == Transition.DECAYED:
        return None
    if row.new_id:
        said = "is among the notes here." if handed else f"says: {_short(row.new_text)}"
        return f"{opening} was corrected, so check any answer that relied on it. Note {row.new_id} {said}"
    if row.status in LIVE:
        fate = f"has gone stale. {_short(row.stale_reason or '')}"
    else:
        fate = {Status.SUPERSEDED: "was replaced.", Status.REJECTED: "was rejected."}.get(row.status, "was withdrawn.")
    return f"{opening} {fate} Stop relying on it, and check any answer that did."


def _short(text: str) -> str:
    return " ".join(text[:QUOTED_CHARACTERS].split()) + "…" * (len(text) > QUOTED_CHARACTERS)
