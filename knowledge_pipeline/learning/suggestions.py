"""Names that an unknown table or column may have meant, from the catalog and from learned fixes."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from weakref import WeakKeyDictionary

from rapidfuzz import fuzz, process

from knowledge_pipeline.learning.mistakes import culprits, searched
from knowledge_pipeline.learning.phrases import bare
from knowledge_pipeline.learning.spelling import KEYS, LABELS, TIMES, is_respelling, coverage, resemblance, words
from knowledge_pipeline.warehouse.failures import ErrorClass, Failure
from knowledge_pipeline.warehouse.masking import Kind
from knowledge_pipeline.warehouse.model import Inventory, Table
from knowledge_pipeline.warehouse.outline import Role, Term, distinct

MAX_SUGGESTIONS = 3
MAX_TABLES = 30  # weighed in full, so that a large catalog costs no more than a small one
MAX_COLUMNS = 300
MAX_CLUES = 12
_NUMERIC = re.compile(r"int|real|double|float|dec|num|money", re.IGNORECASE)
_LABELS = {"name", "title", "label"}


class Signal(Enum):
    LEARNED = auto()  # sessions in which it fixed this error
    SPELLING = auto()
    HAS_THE_WORDS = auto()  # of the unknown name
    HAS_NO_OTHER_WORDS = auto()
    ALREADY_USED = auto()
    JOINS_THE_SCOPE = auto()  # its table has a key to one in the statement
    HAS_THE_COLUMNS = auto()  # that the statement wants of the unknown table
    HAS_SUCH_A_COLUMN = auto()  # `regions` is often only a column
    MUCH_JOINED = auto()
    IN_THE_SEARCHED_TABLE = auto()
    IN_SCOPE = auto()
    IS_THE_JOIN_KEY = auto()  # towards the other side of the `=`
    KEY_WHERE_A_KEY_BELONGS = auto()
    NAMES_THE_THING = auto()  # `customers.name` for `customer`
    TYPE_FITS = auto()
    RESPELLING = auto()
    POP = auto()
    TIME=auto()
    X1=auto()
    X2=auto()
    X3=auto()
    X4=auto()


Signals = dict[Signal, float]
TABLE_WEIGHTS: Signals = {}
COLUMN_WEIGHTS: Signals = {}

_joinable: WeakKeyDictionary[Inventory, dict[int, list[Table]]] = WeakKeyDictionary()


def suggest(terms: Sequence[Term], failure: Failure, inventory: Inventory, learned: Mapping[str, int]) -> list[str]:
    """Bare names, best first. `learned` counts the sessions in which a name fixed this error."""
    weights = TABLE_WEIGHTS if failure.error_class is ErrorClass.UNKNOWN_TABLE else COLUMN_WEIGHTS
    scored = [
        (sum(weights.get(signal, 0) * strength for signal, strength in signals.items()), name)
        for name, signals in candidates(terms, failure, inventory, learned)
    ]
    ranked = {}
    for _, name in sorted(scored, key=lambda pair: -pair[0]):
        ranked.setdefault(name.casefold(), name)
    return list(ranked.values())[:MAX_SUGGESTIONS]


def candidates(terms, failure, inventory, learned):
    name = failure.name.rpartition(".")[2]
    if failure.error_class is ErrorClass.UNKNOWN_TABLE:
        found = _tables(name, terms, inventory, learned)
    elif failure.error_class is ErrorClass.UNKNOWN_COLUMN:
        found = _columns(name, terms, failure, inventory)
    else:
        return
    used = {term.word for term in terms if term.role in (Role.TABLE, Role.COLUMN)} - {failure.word}
    for candidate, signals in found:
        yield (
            candidate,
            {
                Signal.LEARNED: math.log1p(learned.get(candidate, 0)),
                Signal.SPELLING: fuzz.ratio(name, candidate, processor=str.casefold) / 100,
                Signal.HAS_THE_WORDS: coverage(name, candidate),
                Signal.HAS_NO_OTHER_WORDS: coverage(candidate, name),
                Signal.RESPELLING: is_respelling(name,candidate),
            Signal.POP: learned.get(('pop',candidate),0),
            Signal.ALREADY_USED: candidate.casefold() in used,
                **signals,
            },
        )


def _tables(name, terms, inventory, learned):
    present = distinct([term.table for term in terms if term.table])
    near = _neighbours(inventory, present)
    wanted = list(dict.fromkeys(t.parts[-1] for t in terms if t.role is Role.COLUMN and not t.columns and not t.table))[
        :MAX_CLUES
    ]
    closest = process.extract(
        name, [t.name for t in inventory.tables], scorer=fuzz.WRatio, processor=str.casefold, limit=MAX_TABLES
    )
    pool = [inventory.tables[at] for _, _, at in closest] + near + [t for n in learned if isinstance(n,str) and (t := inventory.find(n))]
    for table in distinct(pool):
        names = [column.name for column in table.columns[:MAX_COLUMNS]] or [""]
        fits = [max(_fit(guess, table, column) for column in names) for guess in wanted]
        yield (
            table.name,
            {
                Signal.HAS_THE_COLUMNS: sum(fits) / len(fits) if fits else 0,
                Signal.HAS_SUCH_A_COLUMN: max(resemblance(name, column) for column in names) ** 2,
                Signal.X1: sum(f>.99 for f in fits)/len(fits) if fits else 0,
            Signal.X2: max([coverage(w, table.name) for w in wanted]+[0]),
            Signal.X3: max([resemblance(t.parts[-1], table.name) for t in terms if t.role is Role.TABLE and not t.table and t.word!=name.casefold()]+[0]),
            Signal.X4: math.log(len(names)),
            Signal.JOINS_THE_SCOPE: any(table is other for other in near),
                Signal.MUCH_JOINED: math.log1p(len(_neighbours(inventory, [table]))),
            },
        )


def _fit(guess, table, column):
    return (
        (coverage(guess, f"{column} {table.name}") + coverage(column, f"{guess} {table.name}"))
        / 2
        * (coverage(guess, column) > 0)
    ) ** 2


def _columns(name, terms, failure, inventory):
    uses = culprits(terms, failure)
    present = distinct([term.table for term in terms if term.table])
    looked = searched(uses[0]) if uses else present
    near = _neighbours(inventory, present)
    at = {id(t): i for i, t in enumerate(terms)}
    partners = []
    numeric = textual = False
    for use in uses[:MAX_CLUES]:
        i = at[id(use)]
        w = lambda k: terms[i + k] if 0 <= i + k < len(terms) else use
        for d in (1, -1):
            if w(d).syntax == "=" and w(2 * d).role is Role.COLUMN:
                partners.append(w(2 * d))
        numeric |= (
            w(-2).word in ("sum", "avg")
            or (w(2).kind is Kind.NUMBER
            and w(1).syntax in ("<", ">", "=", "<=", ">=", "between"))
        )
        textual |= w(2).kind is Kind.STRING
    keyish = bool(partners) or words(name)[-1] in ("id", "key", "code")
    for table in distinct([*looked, *present, *near])[:MAX_TABLES]:
        keys = {*table.primary_key, *(c for key in table.foreign_keys for c in key.columns)}
        join_keys = set()
        for partner in partners:
            for other in searched(partner):
                if other is not table:
                    join_keys |= {c for key in table.foreign_keys if key.table == other.name for c in key.columns}
                    join_keys |= {c for key in other.foreign_keys if key.table == table.name for c in key.references}
        for column in table.columns:
            is_numeric = bool(_NUMERIC.search(column.type))
            yield (
                column.name,
                {
                    Signal.HAS_THE_COLUMNS: _fit(name, table, column.name),
                    Signal.IN_THE_SEARCHED_TABLE: any(table is t for t in looked),
                    Signal.IN_SCOPE: any(table is t for t in present),
                    Signal.IS_THE_JOIN_KEY: column.name in join_keys,
                    Signal.KEY_WHERE_A_KEY_BELONGS: (column.name in keys) * (1 if keyish else -1),
                    Signal.NAMES_THE_THING: (words(column.name)[-1] in _LABELS and not keyish)
                    * resemblance(name, table.name),
                    Signal.TYPE_FITS: (numeric - textual) * (1 if is_numeric else -1),
                    Signal.HAS_SUCH_A_COLUMN: coverage(words(name)[-1], words(column.name)[-1]),
                    Signal.MUCH_JOINED: coverage(name, table.name),
                Signal.TIME: (words(name)[-1] in TIMES) * bool(TIMES.intersection(words(column.name)+words(column.type))),
                Signal.X1: _fit(name, table, column.name)**2,
                Signal.X2: (column.name in keys) * max([resemblance(name, k.table+' '+k.references[0]) for k in table.foreign_keys if column.name in k.columns and k.references]+[0]),
                Signal.X3: max([resemblance(bare(p), column.name) for p in partners]+[0]),
                Signal.X4: (words(column.name)[-1] in LABELS) * (not keyish) * textual,
                },
            )


def _neighbours(inventory: Inventory, tables: Sequence[Table]) -> list[Table]:
    if inventory not in _joinable:
        joinable = defaultdict(list)
        for table in inventory.tables:
            for other in filter(None, (inventory.find(key.table, key.schema) for key in table.foreign_keys)):
                joinable[id(table)].append(other)
                joinable[id(other)].append(table)
        _joinable[inventory] = dict(joinable)
    return distinct([other for table in tables for other in _joinable[inventory].get(id(table), ())])[:MAX_TABLES]
