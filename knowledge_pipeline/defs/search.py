"""What search and ambient recall read."""

import dagster as dg
import pandas as pd
from pydantic import Field

from knowledge_pipeline.defs.automation import memory_asset
from knowledge_pipeline.defs.executor import executor
from knowledge_pipeline.defs.metadata import read_frame, table_metadata, this_run
from knowledge_pipeline.defs.resources import KnowledgeResource
from knowledge_pipeline.defs.runs import sensing, still_running
from knowledge_pipeline.recall import index, vectors
from knowledge_pipeline.recall.statistics import current_statistics

_BANDS = {"2 to 9": 1, "10 to 99": 9, "100 to 999": 99, "1,000 or more": 999}


class SearchConfig(dg.Config):
    rebuild: bool = Field(default=False, description="Compute it again for every note, not only the new ones.")


@memory_asset(group="search", reads_notes=True, awaited=True)
def term_statistics(knowledge: KnowledgeResource, config: SearchConfig) -> dg.MaterializeResult[None]:
    """The keyword index, and how many notes have each term. A rare term counts for more in a ranking."""
    store = knowledge.open().store
    indexed = index.index_missing(store, recount=True, rebuild=config.rebuild)
    with store.reading() as db:
        statistics = current_statistics(db)
        counts = statistics.counts
        # Terms are stored as hashes, so the preview can only show how they are spread.
        bands = pd.cut(pd.Series(counts), [*_BANDS.values(), float("inf")], labels=[*_BANDS])
        preview = bands.value_counts(sort=False).rename_axis("found in notes").reset_index(name="terms")
        figures = {"live_notes": statistics.notes} | this_run(indexed=indexed)
        return dg.MaterializeResult(metadata=table_metadata(db, "term_statistics", preview, len(counts), **figures))


@memory_asset(
    group="search",
    kinds={"pgvector"},
    reads_notes=True,
    awaited=True,
    op_tags={"dagster/priority": "-1"},  # it is the slowest, so a pass on a budget does all else first
    check_specs=[
        dg.AssetCheckSpec(
            "every_note_has_a_vector",
            asset="note_embeddings",
            description="The embedder answered for each live note. One without a vector is found by keyword only.",
        )
    ],
)
def note_embeddings(knowledge: KnowledgeResource, config: SearchConfig) -> dg.MaterializeResult:  # type: ignore[type-arg]
    """A vector for each live note, by model, under an HNSW index. Only the missing ones are computed."""
    runtime = knowledge.open()
    embedder = runtime.embedder
    outcome = vectors.embed_missing(runtime.store, embedder, rebuild=config.rebuild)
    figures = {"missing": outcome.missing} | this_run(embedded=outcome.embedded)
    model = f"{embedder.provider}: {embedder.model}" if embedder else "none"
    with runtime.store.reading() as db:
        models = read_frame(db, vectors.QUERIES["models"])
        metadata = table_metadata(db, "note_embeddings", models, int(models["vectors"].sum()), model=model, **figures)
    complete = dg.AssetCheckResult(
        passed=not outcome.missing,
        severity=dg.AssetCheckSeverity.WARN,
        description=outcome.problem and f"{outcome.missing:,} note(s) have no vector yet. {outcome.problem}",
        metadata={"missing": outcome.missing},
    )
    return dg.MaterializeResult(metadata=metadata, check_results=[complete])


@dg.asset_check(asset=note_embeddings)
def no_vector_is_a_placeholder(knowledge: KnowledgeResource) -> dg.AssetCheckResult:
    """Each vector has its model's size and a length of 1."""
    with knowledge.open().store.reading() as db:
        malformed = db.scalar(vectors.QUERIES["malformed"])
    return dg.AssetCheckResult(passed=not malformed, metadata={"malformed": malformed})


@dg.asset_check(asset=term_statistics)
def every_note_is_indexed(knowledge: KnowledgeResource) -> dg.AssetCheckResult:
    """Keyword search can find each note."""
    with knowledge.open().store.reading() as db:
        unindexed = len(index.unindexed(db))
    return dg.AssetCheckResult(
        passed=not unindexed, severity=dg.AssetCheckSeverity.WARN, metadata={"unindexed": unindexed}
    )


embedding_job = dg.define_asset_job(
    "embed_missing_notes",
    selection=[note_embeddings],
    description="Embed the notes that have no vector of the configured model.",
    executor_def=executor,
)


@sensing(embedding_job)
def provider_recovery_sensor(
    context: dg.SensorEvaluationContext, knowledge: KnowledgeResource
) -> dg.RunRequest | dg.SkipReason:
    """Runs when vectors are missing and the embedder answers: after an outage, or a change of model."""
    runtime = knowledge.open()
    if runtime.embedder is None:
        return dg.SkipReason('`embedding.provider` is "none".')
    missing = vectors.count_missing(runtime.store, runtime.embedder)
    if not missing:
        return dg.SkipReason("Every live note has a vector.")
    if problem := runtime.embedder.problem():
        return dg.SkipReason(f"{missing:,} note(s) wait for a vector. {problem}")
    return still_running(context, embedding_job.name) or dg.RunRequest()


defs = dg.Definitions(
    assets=[term_statistics, note_embeddings],
    asset_checks=[no_vector_is_a_placeholder, every_note_is_indexed],
    jobs=[embedding_job],
    sensors=[provider_recovery_sensor],
)
