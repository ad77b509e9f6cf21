"""What each session has been told, so that nothing is said twice."""

import hashlib
import json
import threading
from collections.abc import Collection
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Protocol

from cachetools import LRUCache
from sqlalchemy import Connection

from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queries import fetch, named_queries

QUERIES = named_queries("sessions")
IDLE = timedelta(minutes=30)
REMEMBERED_SESSIONS = 20_000


class Via(StrEnum):
    AMBIENT = "ambient"
    ERROR = "error"
    SEARCH = "search"
    BRIEFING = "briefing"


def session_key(caller: Caller, name: str) -> str:
    """Scoped to the caller, and a hash, since a session's name is any text that an agent chose."""
    return hashlib.sha256(json.dumps([caller.user, caller.persona, name]).encode()).hexdigest()[:32]


class Ledger(Protocol):
    def running_session(self, caller: Caller, now: datetime) -> str:
        """The session of a caller who names none."""

    def briefed_here(self, session: str) -> bool:
        """Whether this process knows, without asking the store, that the session has had its briefing."""

    def first_briefing(self, session: str, now: datetime) -> bool:
        """True once for each session."""

    def unstored(self, session: str) -> Collection[int]:
        """The notes pushed to the session that the store has no record of."""

    def deliver(
        self, db: Connection, session: str, caller: Caller, ids: Collection[int], via: Via, now: datetime
    ) -> Collection[int]:
        """Returns the ids that were not pushed to this session before."""


class StoredLedger:
    """In the store, so that any server can take a session's next call."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._briefed: LRUCache[str, bool] = LRUCache(REMEMBERED_SESSIONS)  # only spares a query
        self._lock = threading.Lock()

    def running_session(self, caller: Caller, now: datetime) -> str:
        with self._store.reading() as db:
            key = session_key(caller, "")
            started = db.scalar(QUERIES["continue_idle"], {"caller_key": key, "now": now, "idle": IDLE})
        return session_key(caller, f"since {started.timestamp()}")

    def briefed_here(self, session: str) -> bool:
        return session in self._briefed

    def first_briefing(self, session: str, now: datetime) -> bool:
        with self._store.reading() as db:
            first = bool(db.scalar(QUERIES["brief"], {"session": session, "now": now}))
        with self._lock:
            self._briefed[session] = True
        return first

    def unstored(self, session: str) -> Collection[int]:
        return ()

    def deliver(
        self, db: Connection, session: str, caller: Caller, ids: Collection[int], via: Via, now: datetime
    ) -> Collection[int]:
        if not ids:
            return ()
        delivery = {"ids": list(ids), "session": session, "caller": caller.user, "via": via.value, "now": now}
        return [row.note_id for row in fetch(db, QUERIES["deliver"], delivery)]


class LocalLedger:
    """In this process, for a server that may not write."""

    def __init__(self) -> None:
        self._briefed: LRUCache[str, bool] = LRUCache(REMEMBERED_SESSIONS)
        self._pushed: LRUCache[str, frozenset[int]] = LRUCache(REMEMBERED_SESSIONS)
        self._running: LRUCache[str, tuple[datetime, datetime]] = LRUCache(REMEMBERED_SESSIONS)
        self._lock = threading.Lock()

    def running_session(self, caller: Caller, now: datetime) -> str:
        key = session_key(caller, "")
        with self._lock:
            started, last_seen = self._running.get(key, (now, now))
            started = now if now - last_seen > IDLE else started
            self._running[key] = started, now
        return session_key(caller, f"since {started.timestamp()}")

    def briefed_here(self, session: str) -> bool:
        return session in self._briefed

    def first_briefing(self, session: str, now: datetime) -> bool:
        with self._lock:
            first = session not in self._briefed
            self._briefed[session] = True
        return first

    def unstored(self, session: str) -> Collection[int]:
        with self._lock:
            return self._pushed.get(session, frozenset())

    def deliver(
        self, db: Connection, session: str, caller: Caller, ids: Collection[int], via: Via, now: datetime
    ) -> Collection[int]:
        if via not in (Via.AMBIENT, Via.ERROR):
            return ids
        with self._lock:
            before = self._pushed.get(session, frozenset())
            self._pushed[session] = before.union(ids)
        return set(ids) - before
