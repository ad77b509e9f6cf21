"""Find notes by their words, their meaning or their subject."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

import numpy as np

from knowledge_pipeline.catalog.subjects import Subject
from knowledge_pipeline.embedding.model import EmbeddingError, Purpose, Vectors
from knowledge_pipeline.embedding.providers import Embedder
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.notes import LIVE, Kind, Note, Status
from knowledge_pipeline.recall import ranking
from knowledge_pipeline.recall.candidates import Candidates, Meaning, anchors_of
from knowledge_pipeline.recall.matching import Matches, Query
from knowledge_pipeline.recall.statistics import current_statistics
from knowledge_pipeline.recall.terms import spaced, terms_of
from knowledge_pipeline.recall.vectors import Space, find_space, vector_text
from knowledge_pipeline.store.database import Store

BY_TERMS, BY_MEANING, BY_SUBJECT = 80, 50, 200  # candidates from each
SIMILAR = 3
LINK_DISCOUNT = 0.9


class Strategy(StrEnum):
    AUTO = "auto"
    SEMANTIC = "semantic"
    LEXICAL = "lexical"
    SUBJECT = "subject"


class Ranking(StrEnum):
    HYBRID = "hybrid"
    LEXICAL = "lexical"
    SUBJECT = "subject"


@dataclass(frozen=True)
class SearchRequest:
    query: str | None = None
    subject: Subject | None = None
    connections: tuple[str, ...] | None = None  # a note of no connection passes too
    kinds: tuple[Kind, ...] = ()
    follow_links: bool = False
    strategy: Strategy = Strategy.AUTO
    include_stale: bool = False
    as_of: datetime | None = None
    limit: int = 10
    owner: str | None = None
    statuses: tuple[Status, ...] = ()  # empty: the live ones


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
    store: Store, embedder: Embedder | None, caller: Caller, request: SearchRequest, semantic_weight: float | None = None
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
    weight = ranking.SEMANTIC_WEIGHT if semantic_weight is None else semantic_weight
    hits = _hits(store, embedder, caller, replace(request, query=words), vector, weight)
    achieved = Ranking.SUBJECT if not words else Ranking.LEXICAL if vector is None else Ranking.HYBRID
    return Found(strategy, achieved, degraded, why, hits)


def similar(store: Store, embedder: Embedder | None, caller: Caller, note: Note) -> list[Note]:
    """Live notes that the new one may repeat or contradict."""
    kinds = (Kind.PREFERENCE,) if note.kind is Kind.PREFERENCE else (Kind.INSIGHT, Kind.NOTE)
    request = SearchRequest(note.text, None, note.connections or None, kinds, include_stale=True, limit=SIMILAR + 1)
    hits = search(store, embedder, caller, request).hits
    return [hit.note for hit in hits if hit.note.id != note.id][:SIMILAR]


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


def _hits(
    store: Store,
    embedder: Embedder | None,
    caller: Caller,
    request: SearchRequest,
    vector: Vectors | None,
    weight: float,
) -> list[Hit]:
    with store.reading() as db:
        anchors = anchors_of(db, request.subject) if request.subject else None
        candidates = Candidates(db, _filters(caller, request), anchors)
        query = Query(terms_of(request.query), current_statistics(db)) if request.query else None
        meaning, ids = None, []
        if query:
            ids += candidates.by_terms(query, max(BY_TERMS, request.limit))
        elif request.subject:
            ids += candidates.by_subject(request.subject, max(BY_SUBJECT, request.limit))
        if embedder and vector is not None:
            meaning = Meaning(find_space(db, embedder, len(vector)) or Space(0, len(vector)), vector_text(vector))
            ids += candidates.by_meaning(meaning, max(BY_MEANING, request.limit))
        rows = candidates.evidence(list(dict.fromkeys(ids)), meaning, request.subject)
        scored = _best(rows, query, weight if meaning else 0, request.limit) if rows else {}
        if request.follow_links:
            # A link is deliberate, so it may lead to another connection.
            candidates = replace(candidates, filters={**candidates.filters, "connections": None})
            scored = _with_linked(scored, candidates.linked(list(scored)), request.limit)
        notes = candidates.notes(list(scored))
    return [Hit(notes[key], sum(signals.values()), signals) for key, signals in scored.items() if key in notes]


def _filters(caller: Caller, request: SearchRequest) -> dict[str, object]:
    return {
        **caller.visibility,
        "as_of": request.as_of,
        "statuses": sorted(map(str, request.statuses or LIVE)),
        "include_stale": request.include_stale,
        "kinds": [*map(str, request.kinds or Kind)],
        "owner": request.owner,
        "connections": None if request.connections is None else list(request.connections),
    }


def _best(rows: Sequence[Any], query: Query | None, weight: float, limit: int) -> dict[int, dict[str, float]]:
    ids, profiles, cosines, trust, usefulness, written, _connections, kinds, direct = zip(*rows, strict=True)
    if query:
        keywords = ranking.keyword_signals(Matches(profiles, query), query)
        signals = {name: (1 - weight) * values for name, values in keywords.items()}
        if weight:
            signals["meaning"] = weight * np.array([cosine or 0 for cosine in cosines])
    else:
        signals = {"on the subject": 0.25 * np.array(direct), "not catalog": 0.5 * (np.array(kinds) != Kind.CATALOG)}
    signals |= ranking.standing_signals(trust, usefulness, written)
    order = np.argsort(-ranking.total(signals), kind="stable")[:limit]
    return {ids[place]: {name: float(values[place]) for name, values in signals.items()} for place in order}


def _with_linked(
    scored: dict[int, dict[str, float]], links: list[tuple[int | None, int]], limit: int
) -> dict[int, dict[str, float]]:
    """A linked note ranks a little below the note that leads to it, unless it did better by itself."""
    scores = {key: sum(signals.values()) for key, signals in scored.items()}
    lowest, merged = min(scores.values(), default=0), dict(scored)
    for origin, key in links:
        score = LINK_DISCOUNT * max(scores.get(origin or 0, lowest), 0)
        if key not in merged or score > sum(merged[key].values()):
            merged[key] = {"linked": score}
    return dict(sorted(merged.items(), key=lambda item: -sum(item[1].values()))[:limit])
