"""Score candidate notes. A score is a sum of named signals, so that each can be shown and measured."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knowledge_pipeline.memory.notes import Trust
from knowledge_pipeline.recall.matching import Matches, Query
from knowledge_pipeline.recall.statistics import Floats, Keys
from knowledge_pipeline.recall.terms import CODE, VALUE, WORD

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
    return {name: weight * np.asarray(measures[name], np.float64) for name, weight in AMBIENT_WEIGHTS.items()}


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
