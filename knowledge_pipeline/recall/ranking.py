"""Score candidate notes. A score is a sum of named signals, so that each can be shown and measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from knowledge_pipeline.memory.notes import Trust
from knowledge_pipeline.recall.matching import Mask, Matches, Query, sorted_keys
from knowledge_pipeline.recall.statistics import Floats, Keys
from knowledge_pipeline.recall.terms import CODE, PAIR, PROSE, VALUE, WORD, terms_of

Signals = dict[str, Floats]

SEARCH_WEIGHTS = {
    "query covered": 1.0,
    "note covered": 4.0,
    "other value": 0.75,  # this and the next are the most that they take off "note covered", as a share
    "other connection": 1.0,
    "exact": 6.0,  # more than all the others can give
}
AMBIENT_WEIGHTS = {
    "names a column": 0.4,
    "query covered": 0.3,
    "note covered": 0.2,
    "question": 0.4,
    "literals": 0.15,
    "other value": -0.4,
    "other code": -0.3,
    "length": -0.1,
}
FILING_WEIGHTS = {"subjects read": 0.3, "about a column": 0.5, "hops": -0.05}
QUESTION_WEIGHTS = {"meaning": 0.3, "question covered": 0.3, "prose covered": 0.5, "phrases": 0.1}
COSINE = 0.35  # that a likeness of 1 counts as, which is about what it is in the built-in model
ASKED, CLOSE = 0.8, 1.0
# What any question about data may say, whatever its topic.
_ASKING = sorted_keys(
    term.key
    for term in terms_of(
        "all any average calculate count data each every find get give many most much not number per show sum tell "
        "than total list about among more one top many us my we no"
    )
    if term.roles & WORD
)
_TRUST = {Trust.VERIFIED: 1.0, Trust.REVIEWED: 0.8, Trust.OBSERVED: 0.4, Trust.CLAIMED: 0.0}
_MONTH = 30 * 86_400


@dataclass(frozen=True)
class Standing:
    """For each candidate, what is known of it besides its words."""

    trust: Sequence[Trust]
    usefulness: Sequence[float]
    written: Sequence[float]  # seconds since 1970

    def signals(self) -> Signals:
        """Small enough to break only near-ties. Age counts from the newest candidate."""
        written = np.array(self.written)
        return {
            "trust": 0.02 * np.array([_TRUST[level] for level in self.trust]),
            "usefulness": 0.03 * np.array(self.usefulness),
            "recency": 0.005 / (1 + (written.max() - written) / _MONTH),
        }


def search_signals(
    matches: Matches, query: Query, cosines: Floats, connections: Sequence[str], semantic_weight: float
) -> Signals:
    """Both shares are squared, so that one word in common does not outweigh what a note means."""
    weights, lexical = SEARCH_WEIGHTS, 1 - semantic_weight
    of_query, of_note = matches.share_of_query(query.having(WORD)), matches.share_of_note(matches.opening)
    covered = lexical * weights["note covered"] * of_note**2
    other_value = covered * weights["other value"] * matches.missed(matches.having(VALUE) & matches.having(WORD))
    exact = matches.total(matches.among(query.exact))
    agreement = _agreement(connections, 2 * of_query + of_note + 4 * cosines)
    return {
        "meaning": semantic_weight * cosines,
        "query covered": lexical * weights["query covered"] * of_query**2,
        "note covered": covered,
        "other value": -other_value,
        "other connection": -(covered - other_value) * weights["other connection"] * (1 - agreement),
        "exact": weights["exact"] * query.exactness * ((exact > 0) & (exact == exact.max())),
    }


def ambient_signals(matches: Matches, query: Query, columns: Keys, literals: Keys, asked: bool) -> Signals:
    """`query` holds the statement's names and literals, and the user's question if one was `asked`."""
    words = matches.having(WORD)
    of_note = matches.share_of_note(matches.opening)
    measures = {
        "names a column": matches.total(matches.among(columns) & words) > 0,
        "query covered": matches.share_of_query(query.having(WORD)),
        "note covered": of_note,
        "question": of_note * asked,
        "literals": matches.share_of_query(literals),
        "other value": matches.missed(matches.having(VALUE) & words),
        "other code": matches.missed(matches.having(CODE) & words),
        "length": np.log1p(matches.total(words)),
    }
    return _weighted(AMBIENT_WEIGHTS, measures)


def filing_signals(share_read: Floats, about_column: Mask, hops: Floats) -> Signals:
    measures = {"subjects read": share_read, "about a column": about_column, "hops": hops}
    return _weighted(FILING_WEIGHTS, measures)


def question_signals(matches: Matches, question: Query, likeness: Floats | None) -> Signals:
    measures = {
        "meaning": matches.total(matches.rarity * 0) if likeness is None else likeness,
        "question covered": matches.share_of_query(question.having(WORD)),
        "prose covered": matches.share_of_note(matches.rarity * matches.having(PROSE) * matches.having(WORD)),
        "phrases": matches.total(matches.rarity * (matches.matched & matches.having(PAIR))),
    }
    return _weighted(QUESTION_WEIGHTS, measures)


def closeness(matches: Matches, query: Query, likeness: Floats | None, telling: Mask | None = None) -> Floats:
    """From `CLOSE` up, a note is likely to answer the query. Only the `telling` terms of the notes count as shared."""
    topical = np.setdiff1d(query.having(WORD), _ASKING)
    shared = matches.among(topical) & (True if telling is None else telling)
    prose = matches.rarity * (matches.having(PROSE) & matches.having(WORD) & ~matches.among(_ASKING))
    of_query = matches.total(matches.rarity * shared) / (float(query.statistics.rarity(topical).sum()) or 1)
    words = np.maximum(of_query, matches.total(prose * shared) / (matches.total(prose) + 0.12))
    return 2 * words if likeness is None else 1.2 * (words + likeness)


def _weighted(weights: Mapping[str, float], measures: Mapping[str, ArrayLike]) -> Signals:
    return {name: weight * np.asarray(measures[name], np.float64) for name, weight in weights.items()}


def total(signals: Signals) -> Floats:
    return np.asarray(sum(signals.values()), np.float64)


def _agreement(connections: Sequence[str], relevance: Floats) -> Floats:
    """How far the best candidates agree on each one's connection. A note of no connection goes with any."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(("", *connections)))}
    groups = np.array([numbers[name] for name in connections])
    votes = np.bincount(groups, np.exp(4 * (relevance - relevance.max())))
    shares = (votes + votes[0]) / votes.sum()
    shares[0] = 1
    return np.asarray(shares[groups], np.float64)
