"""Pack a note's terms for the keyword index. They depend on that note alone, so they never need updating."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from pgvector import SparseVector

from knowledge_pipeline.search.terms import KEYS, WORD, Term, subject_terms, terms_of

ENTRY = np.dtype([("key", "<i4"), ("opening", "<f2"), ("roles", "u1")])
MAX_TERMS = 10_000  # a sparsevec holds 16,000


@dataclass(frozen=True, slots=True)
class Profile:
    keys: list[int]
    packed: bytes  # an ENTRY for each key, which the final ranking reads
    weights: str  # a sparsevec, whose product with a query's picks the notes that are worth ranking


def profile_of(text: str, subjects: Iterable[str]) -> Profile:
    terms = merged(chain(subject_terms(subjects), terms_of(text)))
    words = sum(term.roles & WORD for term in terms)
    opening = sum(term.opening for term in terms) + 0.2
    weights = {key: 0.1 + first / opening + (1.5 / (words + 1) if roles & WORD else 0) for key, roles, first in terms}
    packed = np.array([(term.key, term.opening, term.roles) for term in terms], ENTRY).tobytes()
    return Profile([term.key for term in terms], packed, sparse_vector(weights))


def merged(terms: Iterable[Term]) -> list[Term]:
    """Each term once, with all its roles, in key order."""
    found: dict[int, Term] = {}
    for term in islice(terms, MAX_TERMS):
        earlier = found.get(term.key)
        found[term.key] = (
            Term(term.key, term.roles | earlier.roles, max(term.opening, earlier.opening)) if earlier else term
        )
    return [found[key] for key in sorted(found)]


def sparse_vector(weights: Mapping[int, float]) -> str:
    """A `sparsevec` literal. Keys count from 1, as in Postgres, and the library's indices from 0."""
    return SparseVector({key - 1: round(weight, 3) for key, weight in weights.items()}, KEYS).to_text()
