"""Names that an unknown table or column may have meant, from the catalog and from learned fixes."""

from collections.abc import Iterator, Mapping, Sequence

from knowledge_pipeline.advice.candidates import Signal, Signals, column_candidates, table_candidates
from knowledge_pipeline.learning.fixes.spelling import is_slip
from knowledge_pipeline.sqltext.inventory import Inventory
from knowledge_pipeline.sqltext.outline import SqlTerm, TermRole
from knowledge_pipeline.warehouse.failures import ErrorClass, Failure

MAX_SUGGESTIONS = 3
# Set, not fitted: a name that fixed this very error leads, and then one that was only mistyped.
DECISIVE: Signals = {Signal.LEARNED: 8, Signal.SLIP: 4}
# Log-odds, as `python -m benchmarks.suggestions` fits them.
WEIGHTS: dict[ErrorClass, Signals] = {
    ErrorClass.UNKNOWN_TABLE: {
        **DECISIVE,
        Signal.ALREADY_USED: -1.0,
        Signal.SPELLING: 1.0,
        Signal.HAS_THE_WORDS: 1.9,
        Signal.HAS_NO_OTHER_WORDS: 0.9,
        Signal.HAS_THE_COLUMNS: 3.0,
        Signal.HAS_THEM_EXACTLY: 2.2,
        Signal.HAS_SUCH_A_COLUMN: 1.8,
        Signal.JOINS_THE_SCOPE: 2.9,
        Signal.ANOTHER_UNKNOWN_TABLE: 2.2,
        Signal.WIDTH: 1.3,
    },
    ErrorClass.UNKNOWN_COLUMN: {
        **DECISIVE,
        Signal.ALREADY_USED: -3.9,
        Signal.SPELLING: 1.0,
        Signal.HAS_THE_WORDS: 2.6,
        Signal.HAS_NO_OTHER_WORDS: 1.0,
        Signal.FITS_WITH_ITS_TABLE: 2.2,
        Signal.NAMES_THE_THING: 3.2,
        Signal.REFERS_TO_THE_THING: 1.7,
        Signal.IN_THE_SEARCHED_TABLE: 0.9,
        Signal.IN_SCOPE: 1.2,
        Signal.IS_THE_JOIN_KEY: 0.7,
        Signal.TYPE_FITS: 0.6,
        Signal.TIME_FOR_A_TIME: 0.2,
    },
}
LACKING_COLUMNS = 0.1  # what is left of a decisive signal for a table that lacks the statement's columns


def suggest(terms: Sequence[SqlTerm], failure: Failure, inventory: Inventory, learned: Mapping[str, int]) -> list[str]:
    """Bare names, best first. `learned` counts the sessions in which a name fixed this error."""
    weights = WEIGHTS.get(failure.error_class, {})
    scores = [
        (sum(weights.get(signal, 0) * strength for signal, strength in signals.items()), name)
        for name, signals in candidates(terms, failure, inventory, learned)
    ]
    ranked: dict[str, str] = {}
    for _, name in sorted(scores, key=lambda pair: -pair[0]):
        ranked.setdefault(name.casefold(), name)
    return list(ranked.values())[:MAX_SUGGESTIONS]


def candidates(
    terms: Sequence[SqlTerm], failure: Failure, inventory: Inventory, learned: Mapping[str, int]
) -> Iterator[tuple[str, Signals]]:
    name = failure.name.rpartition(".")[2]
    if not name or failure.error_class not in WEIGHTS:
        return
    if failure.error_class is ErrorClass.UNKNOWN_TABLE:
        role, found = TermRole.TABLE, table_candidates(name, terms, inventory, learned)
    else:
        role, found = TermRole.COLUMN, column_candidates(name, terms, failure, inventory)
    used = {term.word for term in terms if term.role is role}
    most_learned = max([1, *learned.values()])
    for candidate, signals in found:
        is_in_place = signals.get(Signal.IN_THE_SEARCHED_TABLE, True)
        slip = is_in_place and is_slip(name, candidate)
        # Who writes a name correctly in one place seldom means it by another word, but may mistype it or join on it.
        is_used = candidate.casefold() in used and not (slip or (is_in_place and signals.get(Signal.IS_THE_JOIN_KEY)))
        usable = 0 if is_used else 1 if signals.get(Signal.HAS_THEM_EXACTLY, 1) == 1 else LACKING_COLUMNS
        signals[Signal.ALREADY_USED] = is_used
        signals[Signal.SLIP] = usable * slip
        signals[Signal.LEARNED] = usable * learned.get(candidate, 0) / most_learned
        yield candidate, signals
