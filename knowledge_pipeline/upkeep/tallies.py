"""Running totals of the query log and of deliveries, so that usage, decay and reports read only what is new."""

from enum import StrEnum

from sqlalchemy import Connection

from knowledge_pipeline.store.locks import take_turn
from knowledge_pipeline.store.queries import named_queries

QUERIES = named_queries("tallies")


class Log(StrEnum):
    QUERIES = "query_events"
    DELIVERIES = "note_deliveries"


def tally(db: Connection, log: Log) -> int:
    """Add a log's new rows, inside a transaction. Returns the id up to which it was tallied before.

    While the log is being written this does nothing, and the views over the tallies make up for it.
    """
    take_turn(db, f"tally {log}")
    after, upto = db.execute(QUERIES["range"], {"log": log.value}).one()
    if upto and upto > after:
        db.execute(QUERIES[log], {"after": after, "upto": upto})
        db.execute(QUERIES["mark"], {"log": log.value, "upto": upto})
    return int(after)
