"""Find notes by their words, their meaning or their subject."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from itertools import islice
from typing import Any, Protocol

import numpy as np

from knowledge_pipeline.embedding.model import EmbeddingError, in_background
from knowledge_pipeline.embedding.providers import Embedder
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.notes import Note
from knowledge_pipeline.search import ranking
from knowledge_pipeline.search.candidates import Candidates, Evidence, Filters, RankingFacts
from knowledge_pipeline.search.closeness import may_answer
from knowledge_pipeline.search.likeness import Scale, embed_question, likeness_of
from knowledge_pipeline.search.matching import Matches, Query
from knowledge_pipeline.search.statistics import current_statistics
from knowledge_pipeline.search.vectors import NO_SPACE, Meaning, meaning_of, space_of
from knowledge_pipeline.store.database import Store

BY_TERMS, BY_MEANING, BY_SUBJECT = 80, 30, 200  # how many candidates each way gives
DEEP_BY_TERMS, DEEP_BY_MEANING, DEEP_BY_SUBJECT = 400, 100, 10_000  # for the pages after those
JUDGED = 10  # `nothing_close` looks at this many of the best notes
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
    offset: int = 0
    counted: bool = False  # whether `total` must be exact, which takes longer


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
    total: int = 0  # notes that can be paged through; unless it is `counted`, it only says whether more follow
    nothing_close: bool = False


def search(
    store: Store, embedder: Embedder | None, caller: Caller, request: SearchRequest, semantic_weight: float
) -> Found:
    strategy = _strategy(request, embedder)
    words = None if strategy is Strategy.SUBJECT else request.query
    embedder = embedder if strategy is Strategy.SEMANTIC else None
    with store.reading() as db:
        space = space_of(db, embedder) if embedder else NO_SPACE
        candidates = Candidates(db, caller, request, Evidence(space, [request.subject.id] if request.subject else ()))
        by_query = _by_query(candidates, embedder, strategy, words, request.limit, semantic_weight) if words else None
        scorer: _Scorer = by_query or _BySubject(candidates)
        end = request.offset + request.limit
        scored, close = scorer.likeliest(request.limit)
        # The likeliest notes are ranked on their own, so that the first pages are the same however far one reads.
        if request.counted or request.limit <= len(scored) <= end:
            scored |= {key: signals for key, signals in scorer.deep().items() if key not in scored}
        if request.follow_links:
            # A link is deliberate, so it may lead to another connection.
            candidates = Candidates(db, caller, replace(request, connections=None))
            scored = _with_linked(scored, candidates.linked(scored))
        page = candidates.notes(list(scored)[request.offset : end])
    hits = [Hit(note, sum(scored[note.id].values()), scored[note.id]) for note in page]
    if by_query is None:
        return Found(strategy, Ranking.SUBJECT, False, None, hits, len(scored), nothing_close=not close)
    achieved = Ranking.HYBRID if by_query.meaning else Ranking.LEXICAL
    return Found(strategy, achieved, by_query.degraded, by_query.why, hits, len(scored), nothing_close=not close)


def _by_query(
    candidates: Candidates, embedder: Embedder | None, strategy: Strategy, words: str, limit: int, weight: float
) -> "_ByQuery":
    """Look the words up in the store while the model embeds them."""
    embedding = in_background(partial(embed_question, embedder, words)) if embedder else None
    query = Query.typed(words, current_statistics(candidates.db))
    by_terms = partial(candidates.by_terms, query, max(BY_TERMS, limit))

    def by_keywords(why: str | None, degraded: bool = False) -> _ByQuery:
        return _ByQuery(candidates, query, by_terms(at_least=limit), why=why, degraded=degraded)

    if not (embedder and embedding):
        lacking = 'Ranked by keywords alone, since `embedding.provider` is "none".'
        return by_keywords(lacking if strategy is Strategy.SEMANTIC else None)
    by_words = by_terms(at_least=1)
    try:
        vector, scale = embedding.result()
    except EmbeddingError as error:
        return by_keywords(f"Ranked by keywords alone. {error.message}", degraded=True)
    meaning = meaning_of(candidates.db, embedder, vector)
    if not meaning.space.id and candidates.by_meaning_exactly(meaning, 1):
        return by_keywords("Ranked by keywords alone, as no note has a vector of this model yet. `refresh` makes them.")
    return _ByQuery(candidates, query, by_words, meaning, scale, weight)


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


class _Scorer(Protocol):
    def likeliest(self, limit: int) -> tuple[Scored, bool]:
        """The notes for the first pages, and whether one of the best is likely to be an answer."""

    def deep(self) -> Scored:
        """Many more notes, for later pages and for an exact count."""


@dataclass(frozen=True)
class _ByQuery:
    candidates: Candidates
    query: Query
    by_words: list[Any]  # the likeliest notes by their words
    meaning: Meaning | None = None
    scale: Scale | None = None
    semantic_weight: float = 0
    why: str | None = None  # why meaning was not used, though it was wanted
    degraded: bool = False

    def likeliest(self, limit: int) -> tuple[Scored, bool]:
        return self._score(self.by_words, max(BY_MEANING, limit), at_least=limit)

    def deep(self) -> Scored:
        by_words = self.candidates.by_terms(self.query, DEEP_BY_TERMS, at_least=DEEP_BY_TERMS)
        return self._score(by_words, DEEP_BY_MEANING, at_least=DEEP_BY_MEANING)[0]

    def _score(self, by_words: list[Any], nearest: int, at_least: int) -> tuple[Scored, bool]:
        by_meaning = self.candidates.by_meaning(self.meaning, nearest, at_least) if self.meaning else []
        found = RankingFacts.of([*by_words, *by_meaning], self.meaning)
        if not found:
            return {}, False
        likeness, matches = likeness_of(found.cosines, self.scale), Matches(found.profiles, self.query)
        relevance = ranking.search_signals(matches, self.query, likeness, found.connections, self.semantic_weight)
        scored = _best(found, relevance)
        close = dict(zip(found.ids, may_answer(matches, self.query, likeness), strict=True))
        first = islice(scored.items(), JUDGED)
        return scored, any(close[key] or signals["exact"] > 1 for key, signals in first)


@dataclass(frozen=True)
class _BySubject:
    candidates: Candidates

    def likeliest(self, limit: int) -> tuple[Scored, bool]:
        scored = self._score(BY_SUBJECT)
        return scored, bool(scored)

    def deep(self) -> Scored:
        return self._score(DEEP_BY_SUBJECT)

    def _score(self, limit: int) -> Scored:
        subject = self.candidates.filters.subject
        found = subject and RankingFacts.of(self.candidates.by_subject(subject, limit))
        if not found:
            return {}
        written, direct = ~np.array(found.catalog), np.array(found.direct)
        return _best(found, {"not from the catalog": 0.5 * written, "on the subject": 0.25 * direct})


def _best(found: RankingFacts, relevance: ranking.Signals) -> Scored:
    signals = relevance | found.standing.signals()
    order = np.lexsort((np.array(found.ids), ranking.total(signals)))[::-1]
    values = np.column_stack(list(signals.values())).tolist()
    return {found.ids[place]: dict(zip(signals, values[place], strict=True)) for place in order}


def _with_linked(scored: Scored, links: list[tuple[int | None, int]]) -> Scored:
    """Put each linked note right after the note that links to it, with its score. The subject's links come last."""
    merged: Scored = {}
    leads = defaultdict(list)
    for start, key in links:
        leads[start].append(key)
    score = 0.0
    for origin in (*scored, None):
        if origin is not None and origin not in merged:
            merged[origin], score = scored[origin], sum(scored[origin].values())
        merged |= {key: {"linked": score} for key in leads[origin] if key not in merged}
    return merged
