"""How often one person, or one address, may do something on one server."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from cachetools import TTLCache

from knowledge_pipeline.errors import ErrorKind, KnowledgeError

WINDOW_SECONDS = 60


@dataclass
class _Window:
    count: int = 0


class RateLimit:
    """Allows each key `most` in the minute that starts with its first. `what` names them, in the plural."""

    def __init__(self, most: int, what: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._most = most
        self._what = what
        self._windows: TTLCache[str, _Window] = TTLCache(math.inf, WINDOW_SECONDS, clock)
        self._lock = threading.RLock()

    def check(self, key: str) -> None:
        """Raises if the key has none left."""
        with self._lock:
            if self._windows.get(key, _Window()).count >= self._most:
                message = f"That is over {self._most:,} {self._what} in a minute. Wait, then try again."
                raise KnowledgeError(ErrorKind.RATE_LIMITED, message)

    def spend(self, key: str) -> None:
        with self._lock:
            self.check(key)
            self._windows.setdefault(key, _Window()).count += 1
