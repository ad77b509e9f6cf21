"""What each session has been told, so that it is not told again while it still remembers."""

import hashlib
import json
import threading
from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Protocol

from cachetools import LRUCache, TTLCache
from sqlalchemy import Connection

from knowledge_pipeline.memory.callers import Caller
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queries import array, fetch, named_queries

QUERIES = named_queries("sessions")
RETAINED = timedelta(minutes=30)  # how long a conversation is trusted to keep what it was told
IDLE = timedelta(minutes=30)
LONGEST_SITTING = timedelta(hours=4)  # else a client that never rests would never show a pattern
HEARTBEAT = timedelta(minutes=1)  # how often the store hears that a sitting goes on
REMEMBERED_SESSIONS = 20_000


class Via(StrEnum):
    AMBIENT = "ambient"
    ERROR = "error"
    SEARCH = "search"
    BRIEFING = "briefing"
    UNSURE = "unsure"  # in a reply too long to be sure that it was read, or only quoted in a warning
    NOTICE = "notice"  # not the note, but word that it has stopped holding


PUSHED = (Via.AMBIENT, Via.ERROR)


def session_key(caller: Caller, name: str) -> str:
    """A hash of the caller and the session's name, which may be any text that an agent chose."""
    return hashlib.sha256(json.dumps([caller.user, caller.persona, name]).encode()).hexdigest()[:32]


# Takes a conversation's key, and its new question if it has one. Returns its last question.
Questions = Callable[[str, str | None], str | None]


class LocalQuestions:
    """Keeps each conversation's question for that turn's statements, in this process. A question is never stored."""

    def __init__(self) -> None:
        self._last: TTLCache[str, str] = TTLCache(REMEMBERED_SESSIONS, RETAINED.total_seconds())
        self._lock = threading.Lock()

    def __call__(self, conversation: str, new: str | None) -> str | None:
        with self._lock:
            if new is not None:
                self._last[conversation] = new
            return self._last.get(conversation)


class Ledger(Protocol):
    def running_session(self, caller: Caller, now: datetime) -> str:
        """The key of the caller's sitting: a run of calls that name no conversation, which counts as one."""

    def was_briefed(self, session: str, since: datetime) -> bool:
        """Whether this process knows, without asking the store, that the session has had a briefing `since`."""

    def claim_briefing(self, session: str, now: datetime, pause: timedelta = RETAINED) -> bool:
        """True once in each `pause` for each session."""

    def recent(self, db: Connection, session: str, ways: Collection[Via], since: datetime) -> set[int]:
        """Ids of the notes that the session was given in one of these ways."""

    def unstored(self, session: str) -> Collection[int]:
        """Ids of the notes that the session was given and still believes, if the store has no record of them."""

    def deliver(
        self, db: Connection, session: str, caller: Caller, ids: Collection[int], via: Via, now: datetime
    ) -> Collection[int]:
        """Returns the ids but for those that another call has just pushed to this session."""

    def forget(self, db: Connection, session: str) -> None:
        """The session has lost its briefing and its notes, so all may come again. It still gets their notices."""


class _ProcessMemory:
    """When each session was last briefed, and each caller's sitting began and was last seen, as this process knows."""

    def __init__(self) -> None:
        self._briefed: LRUCache[str, datetime] = LRUCache(REMEMBERED_SESSIONS)
        self._sittings: LRUCache[str, tuple[datetime, datetime]] = LRUCache(REMEMBERED_SESSIONS)
        self._lock = threading.RLock()

    def was_briefed(self, session: str, since: datetime) -> bool:
        with self._lock:
            last = self._briefed.get(session)
        return last is not None and last > since

    def _forget_briefing(self, session: str) -> None:
        with self._lock:
            self._briefed.pop(session, None)


class StoredLedger(_ProcessMemory):
    """Keeps sessions in the store, so that any server can take a session's next call."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store

    def running_session(self, caller: Caller, now: datetime) -> str:
        key = session_key(caller, "")
        with self._lock:
            sitting = self._sittings.get(key)
        if sitting is None or now - sitting[1] > HEARTBEAT:
            spans = {"idle": IDLE, "longest": LONGEST_SITTING}
            with self._store.reading() as db:
                sitting = db.scalar(QUERIES["continue_idle"], {"caller_key": key, "now": now, **spans}), now
            with self._lock:
                self._sittings[key] = sitting
        return session_key(caller, f"since {sitting[0].timestamp()}")

    def claim_briefing(self, session: str, now: datetime, pause: timedelta = RETAINED) -> bool:
        with self._store.reading() as db:
            [row] = fetch(db, QUERIES["brief"], {"session": session, "now": now, "since": now - pause})
        with self._lock:
            self._briefed[session] = row.at
        return bool(row.first)

    def recent(self, db: Connection, session: str, ways: Collection[Via], since: datetime) -> set[int]:
        rows = fetch(db, QUERIES["recent"], {"session": session, "ways": array(ways), "since": since})
        return {row.note_id for row in rows}

    def unstored(self, session: str) -> Collection[int]:
        return ()

    def deliver(
        self, db: Connection, session: str, caller: Caller, ids: Collection[int], via: Via, now: datetime
    ) -> Collection[int]:
        delivery = {"ids": array(ids), "session": session, "caller": caller.user, "via": via.value, "now": now}
        return [row.note_id for row in fetch(db, QUERIES["deliver"], delivery)] if ids else ()

    def forget(self, db: Connection, session: str) -> None:
        db.execute(QUERIES["forget"], {"session": session})
        self._forget_briefing(session)


class LocalLedger(_ProcessMemory):
    """Keeps sessions in this process, for a server that may not write."""

    def __init__(self) -> None:
        super().__init__()
        self._told: LRUCache[str, dict[tuple[int, Via], datetime]] = LRUCache(REMEMBERED_SESSIONS)

    def running_session(self, caller: Caller, now: datetime) -> str:
        key = session_key(caller, "")
        with self._lock:
            started, last_seen = self._sittings.get(key, (now, now))
            started = now if now - last_seen > IDLE or now - started > LONGEST_SITTING else started
            self._sittings[key] = started, now
        return session_key(caller, f"since {started.timestamp()}")

    def claim_briefing(self, session: str, now: datetime, pause: timedelta = RETAINED) -> bool:
        with self._lock:
            if first := not self.was_briefed(session, now - pause):
                self._briefed[session] = now
        return first

    def recent(self, db: Connection, session: str, ways: Collection[Via], since: datetime) -> set[int]:
        with self._lock:
            return {note for (note, via), at in self._told.get(session, {}).items() if via in ways and at > since}

    def unstored(self, session: str) -> Collection[int]:
        with self._lock:
            return {note for note, _ in self._told.get(session, {})}

    def deliver(
        self, db: Connection, session: str, caller: Caller, ids: Collection[int], via: Via, now: datetime
    ) -> Collection[int]:
        with self._lock:
            told = self._told.setdefault(session, {})
            if via is Via.NOTICE:  # forgotten, so that it is pushed at once if it holds again
                self._told[session] = {key: at for key, at in told.items() if key[0] not in ids}
                return ids
            new = {*ids} - self.recent(db, session, PUSHED, now - RETAINED) if via in PUSHED else ids
            told.update({(note, via): now for note in new})
        return new

    def forget(self, db: Connection, session: str) -> None:
        with self._lock:
            self._told[session] = {(note, Via.UNSURE): at for (note, _), at in self._told.get(session, {}).items()}
        self._forget_briefing(session)
