"""The notes that a new one may repeat or contradict. They are only shown: likeness never retires a note."""

from itertools import chain

import numpy as np

from knowledge_pipeline.embedding.providers import Embedder
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.notes import Kind, Note
from knowledge_pipeline.recall.candidates import Candidates, Filters
from knowledge_pipeline.recall.matching import Matches, Query
from knowledge_pipeline.recall.statistics import current_statistics
from knowledge_pipeline.recall.terms import WORD, subject_terms, terms_of
from knowledge_pipeline.recall.vectors import stored_meaning
from knowledge_pipeline.store.database import Store

MOST = 3
CANDIDATES = 15
NEAR = 0.6
SAME_SUBJECT = 0.3  # a correction may share few words with what it corrects
UNRELATED_COSINE = 0.3  # about what any two notes on one warehouse have


def similar(store: Store, embedder: Embedder | None, caller: Caller, note: Note) -> list[Note]:
    kinds = (Kind.PREFERENCE,) if note.kind is Kind.PREFERENCE else (Kind.INSIGHT, Kind.NOTE)
    with store.reading() as db:
        candidates = Candidates(db, caller, Filters(note.connections or None, kinds, include_stale=True))
        query = Query(chain(terms_of(note.text), subject_terms(note.subjects)), current_statistics(db))
        meaning = stored_meaning(db, embedder, note) if embedder else None
        ids = candidates.by_terms(query, CANDIDATES) + (candidates.by_meaning(meaning, CANDIDATES) if meaning else [])
        found = candidates.evidence({*ids} - {note.id}, meaning, note.subject_ids)
        if not found:
            return []
        matches = Matches(found.profiles, query)
        words = matches.share_of_query(query.having(WORD)), matches.share_of_note(matches.rarity * matches.having(WORD))
        alike = np.fmax(np.maximum(*words), (found.cosines - UNRELATED_COSINE) / (1 - UNRELATED_COSINE))
        alike += SAME_SUBJECT * np.array(found.direct)
        near = [found.ids[place] for place in np.argsort(-alike)[:MOST] if alike[place] >= NEAR]
        return candidates.notes(near) if near else []
