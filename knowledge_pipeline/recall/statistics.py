"""How rare each term is. Every ranking needs it for hundreds of terms, so a process keeps a copy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from knowledge_pipeline.store.queries import named_queries

QUERIES = named_queries("search_index")
Keys = NDArray[np.int32]
Floats = NDArray[np.float64]
_PRIOR_NOTES = 20  # in a store of three notes, a word that two of them share is not yet common


@dataclass(frozen=True, eq=False)
class Statistics:
    notes: int
    keys: Keys  # sorted, ending in a key that no term has; a term that is not listed is in one note at most
    counts: Keys

    @classmethod
    def of(cls, notes: int, keys: Keys, counts: Keys) -> "Statistics":
        return cls(notes, np.append(keys, 2**31 - 1).astype(np.int32), np.append(counts, 1).astype(np.int32))

    def count(self, keys: Keys) -> Keys:
        places = self.keys.searchsorted(keys)
        return np.where(self.keys[places] == keys, self.counts[places], 1)

    def rarity(self, keys: Keys) -> Floats:
        """BM25's inverse document frequency, scaled so that a term in one note has 1."""
        return np.asarray(1 - np.log((self.count(keys) + 0.5) / 1.5) / self._rarest, np.float64)

    @cached_property
    def _rarest(self) -> float:
        return float(np.log((self.notes + _PRIOR_NOTES) / 1.5))


_latest: dict[str | None, Statistics] = {}


def current_statistics(db: Connection) -> Statistics:
    fingerprint = db.scalar(QUERIES["statistics_fingerprint"])
    statistics = _latest.get(fingerprint)
    if statistics is None:
        row = db.execute(QUERIES["statistics"]).one()
        pairs = np.frombuffer(row.counts, ">i4").astype(np.int32)
        statistics = Statistics.of(row.notes, pairs[::2], pairs[1::2])
        _latest.clear()
        _latest[row.fingerprint] = statistics
    return statistics
