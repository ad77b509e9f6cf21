"""Score candidate notes. A score is the sum of named signals, so each can be shown and measured."""

from collections.abc import Sequence

import numpy as np

from knowledge_pipeline.memory.notes import Trust
from knowledge_pipeline.recall.matching import Matches, Query
from knowledge_pipeline.recall.statistics import Floats
from knowledge_pipeline.recall.terms import EXACT, VALUE, WORD

Signals = dict[str, Floats]
SEMANTIC_WEIGHT = 0.6
_TRUST = {Trust.VERIFIED: 1.0, Trust.REVIEWED: 0.8, Trust.OBSERVED: 0.4, Trust.CLAIMED: 0.0}
_MONTH = 30 * 86_400


def keyword_signals(matches: Matches, query: Query) -> Signals:
    return {
        "query covered": 0.5 * matches.share_of_query(query.keys),
        "note covered": 0.3 * matches.share_of_note(matches.rarity * matches.having(WORD)),
        "opening covered": 0.3 * matches.share_of_note(matches.opening),
        "other values": -0.2 * matches.missed(matches.having(VALUE)),
        "exact": 2 * matches.share_of_query(query.having(EXACT)),
    }


def standing_signals(trust: Sequence[Trust], usefulness: Sequence[float], written: Sequence[float]) -> Signals:
    """Small enough to break only near-ties. Age counts from the newest candidate."""
    times = np.array(written)
    return {
        "trust": 0.01 * np.array([_TRUST[level] for level in trust]),
        "usefulness": 0.01 * np.array(usefulness),
        "recency": 0.003 / (1 + (times.max() - times) / _MONTH),
    }


def total(signals: Signals) -> Floats:
    return np.asarray(sum(signals.values()), np.float64)
