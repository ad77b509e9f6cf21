"""Measures how far a statement and its question ask for each note: by their words, their meaning and their values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np

from knowledge_pipeline.catalog.lineage.inheritance import Inherited
from knowledge_pipeline.delivery.readings import MAX_WORDS, Reading
from knowledge_pipeline.search import ranking
from knowledge_pipeline.search.closeness import is_asked_for
from knowledge_pipeline.search.likeness import Scale, likeness_of
from knowledge_pipeline.search.matching import Mask, Matches, Query, sorted_keys
from knowledge_pipeline.search.statistics import Floats, Statistics
from knowledge_pipeline.search.terms import SUBJECT, TEXT, WORD, Term, name_key, name_terms, terms_of

FEW = 2  # a value that more notes mention picks none of them out
MOST_VALUES = 20
_CODE = re.compile(r"\b(?:[^\W\d_]{1,3}\d{1,4}|\d{1,2}[^\W\d_]{1,2}\d{0,2}(?<!st|nd|rd|th)|[A-Z]{2,5})\b")
# The pieces of an id such as 0b9a75d9 are no words, and would meet the 9 of any note.
_ID = re.compile(r"\b(?=[\w-]{0,64}?\d[a-f]+\d)[\da-f][\da-f-]{5,63}\b", re.IGNORECASE)
# What may stand before and after a value. 7 is not in 17, nor in 1.7.
_WHOLE = re.compile(r"(?<!\w)(?<!\d[.,-])"), re.compile(r"(?!\w|[.,-]\d)")
_QUOTED = re.compile(r"""(?<=(?<!\w)(?<!\d[.,-])['"`])"""), re.compile(r"""['"`](?!\w|[.,-]\d)""")


@dataclass(frozen=True)
class Words:
    """The search terms of a statement and its question."""

    asked: list[Term]  # of the question
    literals: list[Term]
    every: list[Term]  # with the statement's names

    @classmethod
    def of(cls, reading: Reading) -> Self:
        asked = list(terms_of(_ID.sub(" ", reading.question or "")))
        literals = [term for value in reading.values for term in terms_of(_ID.sub(" ", value))]
        return cls(
            asked, literals, [*chain.from_iterable(map(name_terms, reading.names[:MAX_WORDS])), *asked, *literals]
        )


@dataclass(frozen=True)
class Relevance:
    """How well the pool's notes fit a statement. Each field has an entry for each note."""

    scores: Floats
    close: Mask  # to the question
    names_read: Mask  # its text names a column that is read
    names_any: Mask  # or any column of the tables
    shares_words: Mask  # other than the tables' names


def measure(
    rows: Mapping[str, Sequence[Any]],
    reading: Reading,
    words: Words,
    statistics: Statistics,
    scale: Scale | None,
    on_column: Mask,
    origins: Sequence[Inherited | None],
) -> Relevance:
    """Scores each note of the pool, whose columns are in `rows`."""
    query = Query(words.every, statistics)
    matches = Matches(rows["profile"], query)
    read = sorted_keys(name_key(name) for _, name in reading.columns)
    in_text = matches.having(TEXT) & matches.having(WORD)
    names_read = matches.total(matches.among(read) & in_text) > 0
    held = sorted_keys(name_key(column.name) for table in reading.tables for column in table.columns)
    names_any = matches.total(matches.among(held) & in_text) > 0
    values = sorted_keys(term.key for term in words.literals)
    signals = ranking.ambient_signals(matches, query, read, values, bool(words.asked))
    hops = np.array([origin.hops if origin else 0 for origin in origins])
    signals |= ranking.filing_signals(np.array(rows["share_read"]), on_column | names_any, hops)
    signals |= ranking.Standing(rows["trust"], rows["usefulness"], rows["written"]).signals()
    tables = sorted_keys(term.key for table in reading.tables for term in name_terms(table.name))
    close = np.zeros(len(origins), bool)
    if words.asked:
        question, likeness = Query(words.asked, statistics), likeness_of(np.array(rows["cosine"], float), scale)
        answers = Matches(rows["profile"], question)
        blend = (np.zeros(len(origins)), 0.0) if likeness is None else (likeness, ranking.PUSHED_SEMANTIC_WEIGHT)
        signals |= {
            f"question: {name}": each for name, each in ranking.question_signals(answers, question, *blend).items()
        }
        # That a note names the table which the question names says nothing, and nor does where it is filed.
        telling = ~answers.among(tables) & (answers.having(TEXT) | ~answers.having(SUBJECT))
        close = is_asked_for(answers, question, likeness, telling)
    shared = matches.total(matches.matched & matches.having(WORD) & ~matches.among(tables))
    return Relevance(ranking.total(signals), close, names_read, names_any, shared > 0)


def mentioning(reading: Reading, texts: Sequence[str], anywhere: Mask, on_tables: Mask, on_column: Mask) -> Mask:
    """Which of the notes are picked out, by a value that few of them have.

    The more ordinary a value is, the nearer a note must be filed: a number on a column that is read, a word on a table
    that is read, and a name, a code or a quoted word anywhere.
    """

    def having(value: str, among: Mask, *, by_case: bool = False, quoted: bool = False) -> set[int]:
        spelled, wanted = (texts, value) if by_case else (lowered, value.lower())
        return {at for at in among.nonzero()[0].tolist() if _holds(spelled[at], wanted, quoted)}

    lowered = [text.lower() for text in texts]
    found = [having(code, anywhere, by_case=code.isalpha()) for code in _codes(reading)]
    for value in reading.values[:MOST_VALUES]:
        if len(value) < 2 or not any(map(str.isalpha, value)):
            found.append(having(value, anywhere & on_column))
        else:
            as_name = having(value, anywhere, by_case=True, quoted=value.islower())
            found.append(having(value, anywhere & on_tables) | as_name)
    picked = np.zeros(len(texts), bool)
    picked[[at for notes in found if len(notes) <= FEW for at in notes]] = True
    return picked


def _holds(text: str, value: str, quoted: bool) -> bool:
    """Whether the value stands whole in the text. A pattern for each value would take longer to compile than to use."""
    opening, closing = _QUOTED if quoted else _WHOLE
    start = -1
    while (start := text.find(value, start + 1)) >= 0:
        if opening.match(text, start) and closing.match(text, start + len(value)):
            return True
    return False


def _codes(reading: Reading) -> list[str]:
    question = reading.question or ""
    codes = (code for code in _CODE.findall(question) if not (code.isalpha() and question.isupper()))
    return list(dict.fromkeys(codes))[:MOST_VALUES]
