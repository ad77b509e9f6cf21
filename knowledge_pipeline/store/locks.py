"""Make the transactions of all processes on a store take turns."""

from sqlalchemy import Connection

from knowledge_pipeline.store.queries import named_queries

QUERIES = named_queries("store")


def take_turn(db: Connection, name: str) -> None:
    """Wait for the named lock, which is held until the transaction ends."""
    db.execute(QUERIES["lock_transaction"], {"name": name})
