"""Find notes by their words, their meaning or their subject."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import islice

import numpy as np

from knowledge_pipeline.embedding.model import EmbeddingError, Purpose
from knowledge_pipeline.embedding.providers import Embedder
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.notes import Note
from knowledge_pipeline.recall import ranking
from knowledge_pipeline.recall.candidates import Candidates, Evidence, Filters
from knowledge_pipeline.recall.matching import Matches, Query
from knowledge_pipeline.recall.statistics import current_statistics
from knowledge_pipeline.recall.terms import spaced
from knowledge_pipeline.recall.vectors import Meaning, meaning_of
from knowledge_pipeline.store.database import Store

BY_TERMS, BY_MEANING, BY_SUBJECT = 80, 30, 200  # candidates from each
Scored = dict[int, dict[str, float]]  # each note's signals, best note first


class Strategy(StrEnum):
    AUTO = "auto"
    SEMANTIC = "semantic"
    LEXICAL = "lexical"
    SUBJECT = "subject"


class Ranking(StrEnum):
    HYBRID = "hybrid"
    LEXICAL = "lexical"
    SUBJECT = "subject"


@dataclass(frozen=True, kw_only=True)
class SearchRequest(Filters):
    query: str | None = None
    follow_links: bool = False
    strategy: Strategy = Strategy.AUTO
    limit: int = 10


@dataclass(frozen=True)
class Hit:
    note: Note
    score: float
    signals: Mapping[str, float]  # they add up to the score


@dataclass(frozen=True)
class Found:
    strategy: Strategy
    ranking: Ranking
    degraded: bool
    note: str | None
    hits: list[Hit]


def search(
    store: Store, embedder: Embedder | None, caller: Caller, request: SearchRequest, semantic_weight: float
) -> Found:
    strategy = _strategy(request, embedder)
    words = None if strategy is Strategy.SUBJECT else request.query
    vector, why, degraded = None, None, False
    if words and strategy is Strategy.SEMANTIC and embedder:
        try:
            [vector] = embedder.embed_quickly([spaced(words)], Purpose.QUERY)
        except EmbeddingError as error:
            why, degraded = f"Ranked by keywords alone. {error.message}", True
    elif strategy is Strategy.SEMANTIC:
        why = 'Ranked by keywords alone, since `embedding.provider` is "none".'
    with store.reading() as db:
        candidates = Candidates(db, caller, request)
        if words:
            meaning = meaning_of(db, embedder, vector) if embedder and vector is not None else None
            if meaning and not meaning.space.id and candidates.by_meaning_exactly(meaning, 1):
                meaning = vector = None
                why = "Ranked by keywords alone, as no note has a vector of this model yet. `refresh` makes them."
            query = Query.typed(words, current_statistics(db))
            scored = _by_query(candidates, query, meaning, semantic_weight, request.limit)
        else:
            scored = _by_subject(candidates, request.limit)
        if request.follow_links:
            # A link is deliberate, so it may lead to another connection.
            candidates = Candidates(db, caller, replace(request, connections=None))
            scored = _with_linked(scored, candidates.linked(scored), request.limit)
        hits = [Hit(note, sum(scored[note.id].values()), scored[note.id]) for note in candidates.notes(list(scored))]
    achieved = Ranking.SUBJECT if not words else Ranking.LEXICAL if vector is None else Ranking.HYBRID
    return Found(strategy, achieved, degraded, why, hits)


def _strategy(request: SearchRequest, embedder: Embedder | None) -> Strategy:
    has_query = bool(request.query and request.query.strip())
    if request.strategy is Strategy.SUBJECT and not request.subject:
        raise KnowledgeError(ErrorKind.INVALID, "The strategy `subject` needs `subject`. Name a table or a column.")
    if not has_query and not request.subject:
        raise KnowledgeError(ErrorKind.INVALID, "Pass `query`, `subject` or both.")
    if not has_query:
        return Strategy.SUBJECT
    if request.strategy is Strategy.AUTO:
        return Strategy.SEMANTIC if embedder else Strategy.LEXICAL
    return request.strategy


def _by_query(candidates: Candidates, query: Query, meaning: Meaning | None, weight: float, limit: int) -> Scored:
    ids = candidates.by_terms(query, max(BY_TERMS, limit), at_least=1 if meaning else limit)
    if meaning:
        ids += candidates.by_meaning(meaning, max(BY_MEANING, limit), at_least=limit)
    found = candidates.evidence({*ids}, meaning, ())
    if not found:
        return {}
    # A note that still waits for its vector is taken to be of middling likeness, not of none.
    known = found.cosines[~np.isnan(found.cosines)]
    cosines = np.nan_to_num(found.cosines, nan=np.median(known) if 0 < len(known) < len(found.ids) else 0)
    matches = Matches(found.profiles, query)
    signals = ranking.search_signals(matches, query, cosines, found.connections, weight if len(known) else 0)
    return _best(found, signals, limit)


def _by_subject(candidates: Candidates, limit: int) -> Scored:
    subject = candidates.filters.subject
    found = subject and candidates.evidence(candidates.by_subject(subject, BY_SUBJECT), None, [subject.id])
    if not found:
        return {}
    signals = {"not from the catalog": 0.5 * ~np.array(found.catalog), "on the subject": 0.25 * np.array(found.direct)}
    return _best(found, signals, limit)


def _best(found: Evidence, relevance: ranking.Signals, limit: int) -> Scored:
    signals = relevance | found.standing.signals()
    order = np.lexsort((np.array(found.ids), ranking.total(signals)))[::-1][:limit]
    return {found.ids[place]: {name: float(values[place]) for name, values in signals.items()} for place in order}


def _with_linked(scored: Scored, links: list[tuple[int | None, int]], limit: int) -> Scored:
    """A linked note comes right after the note that leads to it, with its score. Those linked to the subject end it."""
    merged: Scored = {}
    score = 0.0
    for origin in (*scored, None):
        if origin is not None and origin not in merged:
            merged[origin], score = scored[origin], sum(scored[origin].values())
        merged |= {key: {"linked": score} for start, key in links if start == origin and key not in merged}
    return dict(islice(merged.items(), limit))
