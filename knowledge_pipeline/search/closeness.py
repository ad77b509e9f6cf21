"""Decide whether a note is relevant to a question at all. A ranking only says which notes are nearest."""

import numpy as np

from knowledge_pipeline.search.matching import Mask, Matches, Query, sorted_keys
from knowledge_pipeline.search.statistics import Floats
from knowledge_pipeline.search.terms import PROSE, VALUE, WORD, terms_of

_BY_WORDS = 0.45  # the share of words in common that is enough with no embedder
_ALL_WORDS = 0.9
_BY_MEANING = 1.45  # the likeness that is enough with no word in common; notes on one topic reach about 1.2
# Words that any question about data may use, whatever its topic.
_QUESTION_WORDS = sorted_keys(
    term.key
    for term in terms_of(
        "about all among any average calculate count data each every find get give list many mean more most much my "
        "no not number one per show sum tell than top total us we"
    )
    if term.roles & WORD
)


def may_answer(matches: Matches, query: Query, likeness: Floats | None) -> Mask:
    """Which notes may answer a search. Meaning alone can be enough, and a word or two in common adds little."""
    words = np.maximum(*_shares(matches, query, matches.matched)[:2])
    if likeness is None:
        return np.asarray(words >= _BY_WORDS)
    # The nearest of many notes is nearer by chance: the greatest of many draws grows with the root of their log.
    enough = max(0.68, 0.32 * np.sqrt(np.log1p(query.statistics.notes)))
    # A long question says enough to be matched well, so a loose match is less likely to be its answer.
    enough += np.interp(query.statistics.rarity(query.having(WORD)).sum(), (4.5, 8), (0, 0.3))
    return np.asarray((0.7 * words**3 + likeness >= enough) | (words >= _ALL_WORDS))


def is_asked_for(matches: Matches, query: Query, likeness: Floats | None, counted: Mask) -> Mask:
    """Which notes are relevant enough to push. Only the terms marked in `counted` count as shared words."""
    words = np.maximum.reduce(_shares(matches, query, counted))
    if likeness is None:
        return np.asarray(words >= _BY_WORDS)
    return np.asarray((words > 0) & (words + 0.5 * likeness >= 0.85) | (likeness >= _BY_MEANING))


def _shares(matches: Matches, query: Query, counted: Mask) -> tuple[Floats, Floats, Floats]:
    """The shared words, as a share of the query's words, of the note's prose, and of the note's values."""
    topical, words = np.setdiff1d(query.having(WORD), _QUESTION_WORDS, assume_unique=True), matches.having(WORD)
    shared = matches.among(topical) & counted
    prose = matches.rarity**2 * (matches.having(PROSE) & words & ~matches.among(_QUESTION_WORDS))
    values = matches.rarity * (matches.having(VALUE) & words)
    of_query = matches.total(matches.rarity * shared) / (float(query.statistics.rarity(topical).sum()) or 1)
    return of_query, matches.share_of_note(prose, shared), matches.share_of_note(values, shared)
