"""Chooses the notes that go, unasked, with a result. It only reads the store, and needs no rows."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from sqlalchemy import Connection

from knowledge_pipeline.actions.sessions import PUSHED
from knowledge_pipeline.actions.views import NoteView
from knowledge_pipeline.catalog.lineage.inheritance import Inherited
from knowledge_pipeline.delivery.places import Named, Place, Reason, claims_of, in_order
from knowledge_pipeline.delivery.pool import gather
from knowledge_pipeline.delivery.readings import MAX_WORDS, Reading
from knowledge_pipeline.delivery.relevance import Words
from knowledge_pipeline.delivery.visits import Pushed, Visit
from knowledge_pipeline.embedding.model import EmbeddingError
from knowledge_pipeline.embedding.providers import Embedder
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.doubts import as_read_by
from knowledge_pipeline.memory.notes import MAX_TEXT, Kind, Note
from knowledge_pipeline.search.candidates import Candidates, Filters
from knowledge_pipeline.search.climbing import climbing_notes
from knowledge_pipeline.search.index import notes_by_id
from knowledge_pipeline.search.likeness import Scale, embed_question
from knowledge_pipeline.search.matching import Query
from knowledge_pipeline.search.pushable import Definition, definitions, name_keys, phrase_keys
from knowledge_pipeline.search.statistics import Statistics, current_statistics
from knowledge_pipeline.search.vectors import Meaning, meaning_of
from knowledge_pipeline.store.queries import array

BY_TERMS, BY_MEANING = 60, 15  # candidates that the question brings
BY_VALUES = 20
LEAST_OPENING = 300  # bytes of a long note, below which its opening is not worth a place
REST = "… [Cut short. memory_search for these words gives the whole note.]"
_ASKABLE = (Kind.INSIGHT, Kind.NOTE, Kind.WARNING, Kind.PATTERN)


@dataclass(frozen=True)
class Ambient:
    notes: list[Note]
    omitted: int = 0  # on the tables and new to the session, but not among the best; catalog notes are not counted
    withheld: int = 0  # other people's unreviewed text
    reasons: Mapping[int, Reason] = field(default_factory=dict)  # by note
    terms: Sequence[str] = ()  # that are defined on the tables
    climbed: Mapping[int, Inherited] = field(default_factory=dict)  # by note: the copy that it was taught on


def push(db: Connection, visit: Visit, reading: Reading, explaining: Sequence[Note] = ()) -> Pushed:
    """The notes for a reply. Those `explaining` an error come first, even if they were pushed before."""
    runtime, settings = visit.runtime, visit.runtime.settings.recall
    seen = visit.remembered(db, *PUSHED) | reading.judgement.applied
    share, embedder = runtime.settings.memory.share_unreviewed, runtime.embedder if reading.question else None
    found = ambient(db, visit.caller, reading, seen, settings.ambient_notes, share, embedder, explaining)
    chosen, most_bytes = _fitting(found.notes, settings.ambient_bytes)
    return Pushed(
        notes=[
            _view(note, most_bytes, reading, found.climbed.get(note.id))
            for note in as_read_by(db, visit.caller, chosen)
        ],
        notes_omitted=len(found.notes) - len(chosen) + found.omitted + found.withheld,
        notes_unreviewed=found.withheld or None,
        terms=[term for term in dict.fromkeys(found.terms) if not any(term in note.terms for note in chosen)] or None,
        why={note.id: found.reasons[note.id] for note in chosen},
    )


def notes_for_question(visit: Visit, question: str) -> Pushed:
    """The definitions and other notes that a question asks for, on any connection, before any SQL is written."""
    with visit.runtime.store.reading() as db:
        return push(db, visit, Reading("", question=question[:MAX_TEXT]))


def ambient(
    db: Connection,
    caller: Caller,
    reading: Reading,
    seen: Collection[int],
    limit: int,
    share_unreviewed: bool,
    embedder: Embedder | None = None,
    explaining: Sequence[Note] = (),
) -> Ambient:
    """The best notes for what was read, in order, but for those that are `seen`."""
    question = (reading.question or "").strip()
    if not (reading.tables or question or explaining):
        return Ambient([])
    scope = {
        **caller.visibility,
        "share_unreviewed": share_unreviewed,
        "connection": reading.connection,
        "seen": array(seen),
    }
    warned = [finding.note.id for finding in reading.judgement.findings if finding.note]
    words, keys = Words.of(reading), name_keys(reading.names[:MAX_WORDS], reading.aliases)
    climbed = {note_id: ways[0] for note_id, ways in climbing_notes(db, caller, reading.copies).items()}
    statistics = current_statistics(db)
    found, meaning, scale = _search(db, caller, reading, words, statistics, embedder if words.asked else None)
    wanted = {*warned, *found, *islice(climbed, BY_TERMS)}
    pool = gather(
        db, scope, reading, Query(words.every, statistics), limit, wanted, keys | phrase_keys(question), meaning
    )
    named, defining = _named(db, scope, reading, keys) if pool.totals.defined else (Named(), [])

    rows = {row.id: row for row in pool.rows}
    cited = [(note.id, Reason.ERROR) for note in explaining] + [(id, Reason.WARNING) for id in warned if id in rows]
    claims = claims_of(pool, reading, climbed, words, scale, names_a_term=bool(named.in_question))
    reasons = in_order(cited, named, claims, limit)
    notes = {note.id: note for note in (*explaining, *defining)}
    if unread := reasons.keys() - notes.keys():
        notes |= {note.id: note for note in notes_by_id(db, unread)}
    counted = sum(rows[id].on_tables and not (rows[id].catalog or notes[id].terms) for id in reasons if id in rows)
    return Ambient(
        notes=[notes[note_id] for note_id in reasons],
        omitted=max(pool.totals.fresh - counted, 0),
        withheld=pool.totals.withheld,
        reasons=reasons,
        terms=[*(note.terms[0] for note in defining), *pool.totals.glossary],
        climbed={id: way for id, way in climbed.items() if id in rows and not rows[id].on_tables},
    )


def _named(db: Connection, scope: Mapping[str, object], reading: Reading, keys: set[str]) -> tuple[Named, list[Note]]:
    """The definitions whose terms are used. A table's or a column's name does not ask for the catalog's metric."""
    related = {each.subject.table or each.subject.name for each in (*reading.upstream, *reading.copies)}
    tables, aliases = name_keys({table.name for table in reading.tables} | related, ()), name_keys((), reading.aliases)
    asked = definitions(db, scope, reading.question or "", (), not_metrics=tables)
    used = definitions(db, scope, "", keys, not_metrics=tables | (keys - aliases))

    def places(found: Sequence[Definition], reason: Reason, catalog: bool) -> list[Place]:
        kept = (each for each in found if (each.note.kind is Kind.CATALOG) == catalog)
        return [(each.note.id, Reason.NESTED if each.nested else reason) for each in kept]

    metrics = [*places(asked, Reason.TERM, True), *places(used, Reason.NAME, True)]
    named = Named(places(asked, Reason.TERM, False), places(used, Reason.NAME, False), metrics)
    return named, [each.note for each in (*asked, *used)]


def _search(
    db: Connection, caller: Caller, reading: Reading, words: Words, statistics: Statistics, embedder: Embedder | None
) -> tuple[list[int], Meaning | None, Scale | None]:
    """Ids of the notes anywhere on this connection that match the question or the statement's values."""
    candidates = Candidates(db, caller, Filters((reading.connection,) if reading.connection else None, _ASKABLE))
    valued = words.literals if any(map(str.isalpha, "".join(reading.values))) else []
    ids = [
        row.id
        for terms, most in ((words.asked, BY_TERMS), (valued, BY_VALUES))
        if terms
        for row in candidates.by_terms(Query(terms, statistics), most, at_least=1)
    ]
    if embedder:
        with suppress(EmbeddingError):  # keywords will do
            vector, scale = embed_question(embedder, reading.question or "")
            meaning = meaning_of(db, embedder, vector)
            if meaning.space.id:
                nearest = candidates.by_meaning(meaning, BY_MEANING, at_least=1)
                return [*ids, *(row.id for row in nearest)], meaning, scale
    return ids, None, None


def _fitting(notes: Sequence[Note], room: int) -> tuple[list[Note], int]:
    """The notes that share `room` bytes, and the most that one may take. Only the longest are cut."""
    sizes = {note.id: len(note.text.encode()) for note in notes}
    left, most = room, room
    for place, size in enumerate(ordered := sorted(sizes.values())):
        if size > (share := left // (len(ordered) - place)):
            most = share
            break
        left -= size
    if most >= LEAST_OPENING or not (too_long := [note for note in notes if sizes[note.id] > most]):
        return list(notes), most
    return _fitting([note for note in notes if note is not too_long[-1]], room)


def _view(note: Note, most_bytes: int, reading: Reading, climbed: Inherited | None) -> NoteView:
    view = NoteView.of(note)
    if len(whole := note.text.encode()) > most_bytes:
        opening = whole[: most_bytes - len(REST.encode())].decode(errors="ignore")
        view = view.model_copy(update={"text": re.sub(r"\s+\S{0,30}$", "", opening) + REST})
    if origin := climbed or reading.origin(note):
        way = {"via": origin.via.full_name, "derived": origin.derived or None, "expression": origin.source.expression}
        return view.model_copy(update=way)
    via = next((each.via for each in reading.judgement.findings if each.note and each.note.id == note.id), None)
    return view.model_copy(update={"via": via.full_name}) if via else view
