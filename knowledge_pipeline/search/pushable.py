"""Reads the notes that may come unasked: the definitions of some terms, and the facts for a briefing."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from sqlalchemy import Connection, TextClause, text

from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.memory.doubts import as_read_by
from knowledge_pipeline.memory.glossary import key_of_words, term_key, words_of
from knowledge_pipeline.memory.notes import Kind, Note
from knowledge_pipeline.search.terms import STOP_WORDS, spaced
from knowledge_pipeline.store.queries import fetch, named_queries, text_array

QUERIES = named_queries("ambient")
TERM_WORDS = 10  # of the longest term that is recognised
DEPTH, BREADTH = 4, 10  # of the definitions that are read for the terms that they use


@dataclass(frozen=True)
class Definition:
    note: Note
    nested: bool  # another definition uses it


def phrase_keys(text: str) -> set[str]:
    """The key of each run of words that could be a term."""
    return {key for _, _, key in _phrases(text)}


def name_keys(names: Iterable[str], aliases: Iterable[str]) -> set[str]:
    """A column asks only for the term that is its whole name: `order_id` does not ask what an order is."""
    return {term_key(spaced(name)) for name in names}.union(*(phrase_keys(spaced(alias)) for alias in aliases))


def definitions(
    db: Connection, scope: Mapping[str, object], text: str, keys: Collection[str], not_metrics: Collection[str]
) -> list[Definition]:
    """Those that the text uses or the keys name, then those that they use, but for those that the session has.

    For the keys in `not_metrics`, only people's definitions count.
    """
    reached: set[int] = set()
    found: list[Definition] = []
    users: list[tuple[Note | None, str]] = [(None, text)]
    for _ in range(DEPTH):
        if not (wanted := {*keys}.union(*(phrase_keys(words) for _, words in users))):
            break
        defined = defaultdict(list)
        for row in fetch(db, over_pushable("definitions"), {**scope, "term_keys": text_array(wanted)}):
            defined[row.key].append(row)
        used = [(user, key) for user, words in users for key in _longest(words, defined)]
        users = []
        for user, key in [*used, *((None, key) for key in defined if key in keys)]:
            for row in defined[key]:
                note = Note.from_row(row)
                as_metric = _calls_a_metric(user, note) if user else key not in not_metrics
                if row.id not in reached and (as_metric or note.kind is not Kind.CATALOG):
                    reached.add(row.id)
                    found += [] if row.seen else [Definition(note, nested=bool(user))]
                    users.append((note, note.text))
        users, keys = users[:BREADTH], ()
    return found


def facts(db: Connection, caller: Caller, share_unreviewed: bool, limit: int) -> tuple[list[Note], int]:
    """The first of people's notes that the caller may be pushed, in a briefing's order, and how many there are."""
    scope = {**caller.visibility, "share_unreviewed": share_unreviewed, "seen": "{}", "limit": limit}
    rows = fetch(db, over_pushable("facts"), scope)
    return as_read_by(db, caller, [Note.from_row(row) for row in rows]), rows[0].total if rows else 0


def _calls_a_metric(user: Note, used: Note) -> bool:
    """Metrics have everyday names such as "orders", so one counts as used only where it is called a metric."""
    names = "|".join(map(re.escape, used.terms))
    return bool(re.search(rf"\bmetric ({names})\b|\b({names}) is a metric", user.text))


def _longest(text: str, defined: Collection[str]) -> Iterator[str]:
    """In the text's order. "Net revenue" does not also ask what revenue is."""
    reached = 0
    for _, end, key in sorted((start, -end, key) for start, end, key in _phrases(text) if key in defined):
        if -end > reached:
            reached = -end
            yield key


def _phrases(text: str) -> Iterator[tuple[int, int, str]]:
    words = words_of(text)
    for start, first in enumerate(words):
        key = ""
        for end, word in enumerate(words[start : start + TERM_WORDS], start + 1):
            key += key_of_words([word])
            if end - start > 1 or first.isupper() or first.casefold() not in STOP_WORDS:  # "it" is not IT
                yield start, end, key


@cache
def over_pushable(name: str, pool: str = "on_tables") -> TextClause:
    """The named query, over the notes that may be pushed."""
    return text(f"{QUERIES['pushable'].text}\n{QUERIES[name].text}".replace("{pool}", QUERIES[pool].text))
