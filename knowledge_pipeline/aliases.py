"""The import paths of earlier releases, which lead to where their modules and names are now."""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

ROOT = "knowledge_pipeline"
# A module that moved whole, by its released path.
MODULES = {
    "actions.identity": "identity.tokens",
    "actions.keys": "identity.keys",
    "catalog.datahub": "catalog.sources.datahub",
    "catalog.datahub_blocks": "datahub.blocks",
    "catalog.datahub_client": "datahub.client",
    "catalog.datahub_entities": "datahub.entities",
    "catalog.datahub_naming": "catalog.sources.datahub_naming",
    "catalog.dbt": "catalog.sources.dbt",
    "catalog.dbt_artifacts": "catalog.sources.dbt_artifacts",
    "catalog.urns": "datahub.urns",
    "learning.advice": "advice.errors",
    "learning.candidates": "advice.candidates",
    "learning.catalog_notes": "upkeep.catalog_notes",
    "learning.changes": "learning.fixes.differences",
    "learning.checks": "upkeep.checks",
    "learning.conditions": "advice.conditions",
    "learning.dialects": "learning.fixes.dialects",
    "learning.episodes": "learning.log.episodes",
    "learning.episodic_log": "learning.log.episodic_log",
    "learning.evidence": "learning.log.evidence",
    "learning.filters": "advice.filters",
    "learning.lessons": "learning.log.lessons",
    "learning.mistakes": "learning.fixes.mistakes",
    "learning.name_fixes": "learning.fixes.name_fixes",
    "learning.readings": "advice.readings",
    "learning.shapes": "learning.log.shapes",
    "learning.spelling": "learning.fixes.spelling",
    "learning.staleness": "upkeep.staleness",
    "learning.suggestions": "advice.suggestions",
    "learning.syntax_fixes": "learning.fixes.syntax_fixes",
    "learning.type_fixes": "learning.fixes.type_fixes",
    "learning.usage": "upkeep.usage",
    "learning.verifications": "upkeep.verifications",
    "learning.watch": "upkeep.watch",
    "operations.archive": "operations.backup.archive",
    "operations.archive_file": "operations.backup.archive_file",
    "operations.execution": "operations.refresh.execution",
    "operations.housekeeping": "operations.refresh.housekeeping",
    "operations.passes": "operations.refresh.passes",
    "operations.processes": "operations.services.processes",
    "operations.supervisor": "operations.services.supervisor",
    "operations.workers": "operations.services.workers",
    "warehouse.analysis": "sqltext.analysis",
    "warehouse.error_masking": "sqltext.error_masking",
    "warehouse.guard": "sqltext.guard",
    "warehouse.masking": "sqltext.masking",
    "warehouse.outline": "sqltext.outline",
    "warehouse.tokens": "sqltext.tokens",
    "warehouse.vocabulary": "sqltext.vocabulary",
}
# A name that left its module or was renamed, by that module's path today.
NAMES = {
    "actions.views.Failure": "actions.views.ErrorView",
    "catalog.directory.QUICK_READ_SECONDS": "catalog.lookout.QUICK_READ_SECONDS",
    "catalog.sources.Reading": "catalog.sources.annotating.SourceReading",
    "catalog.sources.changed_connections": "catalog.sources.annotating.changed_connections",
    "catalog.sources.dbt_artifacts.Test": "catalog.sources.dbt_artifacts.DataTest",
    "catalog.sources.read_datahub": "catalog.sources.annotating.read_datahub",
    "catalog.sources.read_dbt": "catalog.sources.annotating.read_dbt",
    "catalog.sources.store_reading": "catalog.sources.annotating.store_reading",
    "catalog.sources.stored_inventories": "catalog.sources.annotating.stored_inventories",
    "evaluation.models.Model": "evaluation.models.ChatModel",
    "evaluation.models.OllamaModel": "evaluation.models.OllamaChat",
    "evaluation.models.OpenAIModel": "evaluation.models.OpenAIChat",
    "evaluation.questions.Question": "evaluation.questions.GradedQuestion",
    "evaluation.sessions.Session": "evaluation.sessions.Trial",
    "identity.tokens.ALGORITHMS": "identity.oidc.ALGORITHMS",
    "identity.tokens.CLOCK_SKEW_SECONDS": "identity.oidc.CLOCK_SKEW_SECONDS",
    "identity.tokens.PROVIDER_SECONDS": "identity.oidc.PROVIDER_SECONDS",
    "importing.postgres_logs.log_records": "importing.log_formats.log_records",
    "learning.distillation.Totals": "learning.distillation.DistilledTotals",
    "learning.fixes.FIXABLE": "learning.fixes.pairing.FIXABLE",
    "learning.fixes.MAX_TEXT": "learning.fixes.pairing.MAX_TEXT",
    "learning.fixes.differences.Change": "learning.fixes.differences.Difference",
    "learning.fixes.explain": "learning.fixes.pairing.explain",
    "learning.log.episodic_log.Totals": "learning.log.episodic_log.LogTotals",
    "memory.lifecycle.Change": "memory.lifecycle.Transition",
    "memory.queue.COMPARED_CHARACTERS": "memory.claims.COMPARED_CHARACTERS",
    "operations.doctor.Finding": "operations.doctor.Diagnosis",
    "operations.refresh.Progress": "operations.refresh.running.Progress",
    "operations.refresh.passes.Outcome": "operations.refresh.passes.PassOutcome",
    "operations.refresh.refresh": "operations.refresh.running.refresh",
    "operations.refresh.refresh_if_due": "operations.refresh.running.refresh_if_due",
    "operations.services.Addresses": "operations.services.control.Addresses",
    "operations.services.DEMO_FOLDER": "operations.services.control.DEMO_FOLDER",
    "operations.services.serving": "operations.services.control.serving",
    "operations.services.stop_home": "operations.services.control.stop_home",
    "operations.services.up": "operations.services.control.up",
    "operations.status.Status": "operations.status.HomeStatus",
    "recall.ambient.BUSY": "recall.places.BUSY",
    "recall.ambient.POOL": "recall.pool.POOL",
    "recall.ambient.POSTINGS": "recall.pool.POSTINGS",
    "recall.ambient.RANKED": "recall.pool.RANKED",
    "recall.briefing.Place": "recall.briefing.BriefedConnection",
    "recall.candidates.Evidence": "recall.candidates.RankingFacts",
    "sqltext.masking.Kind": "sqltext.masking.LexemeKind",
    "sqltext.outline.Role": "sqltext.outline.TermRole",
    "sqltext.outline.Term": "sqltext.outline.SqlTerm",
    "warehouse.duckdb_messages.Failure": "warehouse.duckdb_messages.Refusal",
    "warehouse.model.Column": "sqltext.inventory.Column",
    "warehouse.model.Datatype": "sqltext.inventory.Datatype",
    "warehouse.model.ForeignKey": "sqltext.inventory.ForeignKey",
    "warehouse.model.Index": "sqltext.inventory.Index",
    "warehouse.model.Inventory": "sqltext.inventory.Inventory",
    "warehouse.model.Table": "sqltext.inventory.Table",
    "web.notes.edit": "web.writing.edit",
}


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    _holders = frozenset(name.rpartition(".")[0] for name in NAMES)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        root, _, module = name.partition(".")
        if root != ROOT:
            return None
        if module in MODULES:
            return ModuleSpec(name, _Moved(name, f"{ROOT}.{MODULES[module]}"))
        if module in self._holders and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _WithOldNames(name, spec.origin)
            return spec
        return None


class _Moved(SourceFileLoader):
    """Gives the very module, not a copy, so that classes, caches and patches are shared under both paths."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(self.path)


class _WithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["__getattr__"] = partial(_old_name, module.__name__)


def _old_name(module: str, name: str) -> object:
    target = NAMES.get(f"{module.removeprefix(f'{ROOT}.')}.{name}")
    if target is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    path, _, attribute = target.rpartition(".")
    return getattr(import_module(f"{ROOT}.{path}"), attribute)
