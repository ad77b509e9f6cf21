"""The asking of one warehouse for its catalog, no oftener and no deeper than is needed."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from knowledge_pipeline.catalog import entities
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.sqltext.inventory import Inventory
from knowledge_pipeline.warehouse.engines.base import Warehouse

QUICK_READ_SECONDS = 0.5


@dataclass(frozen=True)
class Seen:
    inventory: Inventory
    fingerprint: str
    stamp: str | None  # the warehouse's `schema_stamp` from just before


class Lookout:
    """Safe to share among threads, which take turns."""

    def __init__(self, warehouse: Callable[[], Warehouse]) -> None:
        self.seen: Seen | None = None
        self.failure: KnowledgeError | None = None
        self.asked_at = float("-inf")
        self._warehouse = warehouse
        self._turn = threading.Lock()
        self._rest_until = 0.0
        self._is_kept = False

    def look(self, keep: Callable[[Seen], None] | None = None) -> None:
        """Ask, unless the last answer was slow and came just now. `keep` gets each answer once."""
        with self._turn:
            if time.monotonic() >= self._rest_until:
                started = time.monotonic()
                try:
                    self.seen, self.failure, self._is_kept = self._ask(), None, False
                except KnowledgeError as error:
                    self.failure = error
                self.asked_at = time.monotonic()
                took = self.asked_at - started
                self._rest_until = self.asked_at + min(5 * took, 30) if took > QUICK_READ_SECONDS else 0
            if self.failure:
                raise KnowledgeError(self.failure.kind, self.failure.message)
            if keep and self.seen and not self._is_kept:
                keep(self.seen)
                self._is_kept = True

    def _ask(self) -> Seen:
        warehouse = self._warehouse()
        stamp = warehouse.schema_stamp()
        if stamp is not None and self.seen and self.seen.stamp == stamp and not self.seen.inventory.unread:
            return self.seen
        inventory = warehouse.discover()
        return Seen(inventory, entities.fingerprint(inventory), stamp)
