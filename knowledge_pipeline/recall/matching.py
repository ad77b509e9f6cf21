"""Measure how the terms of some notes meet those of a query."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from knowledge_pipeline.recall.profiles import ENTRY, merged, sparse_vector
from knowledge_pipeline.recall.statistics import Floats, Keys, Statistics
from knowledge_pipeline.recall.terms import Term

Mask = NDArray[np.bool_]
_SHARE_PRIOR = 0.12  # one word in common is less evidence than five, even if it is all that a note says
_HALF_MISSED = 0.6


class Query:
    def __init__(self, terms: Iterable[Term], statistics: Statistics) -> None:
        distinct = merged(terms)
        self.statistics = statistics
        self.keys: Keys = np.array([term.key for term in distinct], np.int32)
        self.roles = np.array([term.roles for term in distinct], np.uint8)
        self.rarity = statistics.rarity(self.keys)

    def having(self, roles: int) -> Keys:
        return self.keys[self.roles & roles != 0]

    def weights(self, without: Collection[int] = ()) -> str:
        pairs = zip(self.keys.tolist(), self.rarity.tolist(), strict=True)
        return sparse_vector({key: rarity for key, rarity in pairs if key not in without})

    def rarest(self, postings: float) -> list[int]:
        """The rarest terms whose notes number about `postings`, so that the work does not grow with the store."""
        counts = self.statistics.count(self.keys)
        order = counts.argsort(kind="stable")
        taken = max(1, int(np.count_nonzero(counts[order].cumsum() <= postings)))
        return [int(key) for key in self.keys[order[:taken]]]


class Matches:
    """The terms of all the notes, end to end. Each measure gives one number for each note."""

    def __init__(self, profiles: Sequence[bytes], query: Query) -> None:
        entries = np.frombuffer(b"".join(profiles), ENTRY)
        self._size = len(profiles)
        self._notes = np.repeat(np.arange(self._size), [len(profile) // ENTRY.itemsize for profile in profiles])
        self._keys = np.ascontiguousarray(entries["key"])
        self._roles = entries["roles"]
        self._statistics = query.statistics
        self.rarity = query.statistics.rarity(self._keys)
        self.opening = self.rarity * entries["opening"]
        self.matched = self.among(query.keys)

    def among(self, keys: Keys) -> Mask:
        """Which terms are one of the sorted `keys`."""
        if not len(keys):
            return np.zeros(len(self._keys), bool)
        return np.asarray(keys.take(keys.searchsorted(self._keys), mode="clip") == self._keys)

    def having(self, roles: int) -> Mask:
        return np.asarray(self._roles & roles != 0)

    def total(self, weights: Floats | Mask) -> Floats:
        return np.asarray(np.bincount(self._notes, weights, self._size), np.float64)

    def share_of_query(self, keys: Keys) -> Floats:
        """How much of these query terms the note has, with rare ones counting for more."""
        return self.total(self.rarity * self.among(keys)) / (float(self._statistics.rarity(keys).sum()) or 1)

    def share_of_note(self, weights: Floats, matched: Mask | None = None) -> Floats:
        """How much of the note's weight the query has."""
        found = self.matched if matched is None else matched
        return self.total(weights * found) / (self.total(weights) + _SHARE_PRIOR)

    def missed(self, terms: Mask) -> Floats:
        """From 0, when the query has all these terms of the note, toward 1."""
        weight = self.total(self.rarity * (terms & ~self.matched))
        return weight / (weight + _HALF_MISSED)
