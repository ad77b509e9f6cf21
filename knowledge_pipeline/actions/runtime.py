"""The settings, store, warehouses and embedder of one home."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING

from knowledge_pipeline.actions.sessions import Ledger, LocalLedger, LocalQuestions, Questions, StoredLedger
from knowledge_pipeline.catalog.directory import Directory
from knowledge_pipeline.memory.callers import Caller, identify
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.database import Role, Store

if TYPE_CHECKING:
    from knowledge_pipeline.embedding.providers import Embedder


class Runtime:
    """What every action needs. Each part connects on first use, and threads may share it."""

    def __init__(
        self, settings: Settings, role: Role = Role.OWNER, clock: Callable[[], datetime] = lambda: datetime.now(UTC)
    ) -> None:
        self.settings = settings
        self.now = clock
        self.store = Store(settings, role)
        self.directory = Directory(settings, self.store)
        self.ledger: Ledger = StoredLedger(self.store) if settings.memory.writes else LocalLedger()
        self.questions: Questions = LocalQuestions()

    @cached_property
    def embedder(self) -> "Embedder | None":
        from knowledge_pipeline.embedding.providers import open_embedder

        return open_embedder(self.settings.embedding)

    def caller(self, user: str, persona: str) -> Caller:
        return identify(self.settings, user, persona)

    def close(self) -> None:
        if embedder := vars(self).get("embedder"):
            embedder.close()
        self.directory.close()
        self.store.close()
