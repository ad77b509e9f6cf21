"""Find the notes that a new one may repeat or contradict. They are shown to its writer, and never retired for it."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

import numpy as np
from sqlalchemy import Connection

from knowledge_pipeline.embedding.model import EmbeddingError, Purpose
from knowledge_pipeline.embedding.providers import Embedder
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.notes import Draft, Kind, Note
from knowledge_pipeline.search.candidates import Candidates, Evidence, Filters, RankingFacts
from knowledge_pipeline.search.matching import Matches, Query
from knowledge_pipeline.search.statistics import current_statistics
from knowledge_pipeline.search.terms import WORD, subject_terms, terms_of
from knowledge_pipeline.search.vectors import NO_SPACE, Meaning, meaning_of, passage_of, stored_meaning
from knowledge_pipeline.store.database import Store

MOST = 3
CANDIDATES = 15
NEAR = 0.6
SAME_SUBJECT = 0.3  # a correction may share few words with what it corrects
UNRELATED_COSINE = 0.3  # about what any two notes on one warehouse have


def similar(store: Store, embedder: Embedder | None, caller: Caller, note: Note) -> list[Note]:
    with store.reading() as db:
        meaning = stored_meaning(db, embedder, note) if embedder else None
        return _nearest(db, caller, note, note.subjects, note.subject_ids, meaning)


def similar_to_draft(store: Store, embedder: Embedder | None, caller: Caller, draft: Draft) -> list[Note]:
    """The same for a note that is not saved yet. While the embedder is down, only its words are compared."""
    names, vector = [subject.full_name for subject in draft.subjects], None
    if embedder:
        with suppress(EmbeddingError):
            [vector] = embedder.embed_quickly([passage_of(names, draft.text)], Purpose.NOTE)
    with store.reading() as db:
        meaning = meaning_of(db, embedder, vector) if embedder and vector is not None else None
        return _nearest(db, caller, draft, names, [subject.id for subject in draft.subjects], meaning)


def _nearest(
    db: Connection,
    caller: Caller,
    claim: Note | Draft,
    subjects: Sequence[str],
    subject_ids: Sequence[int],
    meaning: Meaning | None,
) -> list[Note]:
    kinds = (Kind.PREFERENCE,) if claim.kind is Kind.PREFERENCE else (Kind.INSIGHT, Kind.NOTE)
    filters = Filters(tuple(claim.connections) or None, kinds, include_stale=True)
    candidates = Candidates(db, caller, filters, Evidence(meaning.space if meaning else NO_SPACE, subject_ids))
    query = Query(chain(terms_of(claim.text), subject_terms(subjects)), current_statistics(db))
    by_meaning = candidates.by_meaning(meaning, CANDIDATES) if meaning else []
    found = RankingFacts.of([*candidates.by_terms(query, CANDIDATES), *by_meaning], meaning)
    if not found:
        return []
    matches = Matches(found.profiles, query)
    words = matches.share_of_query(query.having(WORD)), matches.share_of_note(matches.rarity * matches.having(WORD))
    alike = np.fmax(np.maximum(*words), (found.cosines - UNRELATED_COSINE) / (1 - UNRELATED_COSINE))
    alike += SAME_SUBJECT * np.array(found.direct)
    itself = claim.id if isinstance(claim, Note) else None
    near = [found.ids[at] for at in np.argsort(-alike) if alike[at] >= NEAR and found.ids[at] != itself][:MOST]
    return candidates.notes(near) if near else []
