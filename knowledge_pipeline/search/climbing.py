"""Finds the notes that were taught on a view or model, and hold for the column that it copies too."""

import re
from collections.abc import Sequence

from sqlalchemy import Connection

from knowledge_pipeline.catalog.lineage.inheritance import Inherited
from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.search.natures import explains_values
from knowledge_pipeline.store.queries import array, fetch, named_queries

QUERIES = named_queries("climbing")
MOST = 300


def climbing_notes(db: Connection, caller: Caller, copies: Sequence[Inherited]) -> dict[int, list[Inherited]]:
    """By note, the copies that it climbs from. It is filed on such a column, or on its table and names it.

    Past a WHERE only units, zones and codes climb. Whether a rule climbs is for `advice` to judge.
    """
    if not copies:
        return {}
    subjects = {subject for each in copies for subject in (each.subject.id, each.subject.table_id) if subject}
    found = {}
    for note in fetch(db, QUERIES["taught_on"], {"subjects": array(subjects), "limit": MOST, **caller.visibility}):
        words = set(re.findall(r"\w+", note.text.casefold()))
        ways = [
            each
            for each in copies
            if each.subject.id in note.subject_ids
            or (each.subject.table_id in note.subject_ids and each.subject.name.casefold() in words)
        ]
        if ways := ways if explains_values(note.text) else [each for each in ways if not each.source.filtered]:
            found[note.id] = ways
    return found
