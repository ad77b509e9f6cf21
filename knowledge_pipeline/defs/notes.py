"""What people and agents wrote."""

import dagster as dg

from knowledge_pipeline.defs.executor import executor
from knowledge_pipeline.defs.metadata import QUERIES, notes_metadata
from knowledge_pipeline.defs.resources import KnowledgeResource
from knowledge_pipeline.defs.runs import observed_source, run_if_changed, sensing

NOTES = ["catalog_notes", "distilled_notes", "captured_notes"]  # the assets whose rows are notes


@observed_source("postgres", group="capture")
def captured_notes(knowledge: KnowledgeResource) -> dg.ObserveResult:
    """The insights, notes and preferences that agents saved over MCP, or that an admin imported."""
    runtime = knowledge.open()
    with runtime.store.reading() as db:
        captured, changes = db.execute(QUERIES["captured"]).one(), db.scalar(QUERIES["human_changes"])
    metadata = notes_metadata(runtime, captured.newest, captured.live, awaiting_review=captured.pending)
    return dg.ObserveResult(data_version=dg.DataVersion(str(changes)), metadata=metadata)


new_notes_job = dg.define_asset_job(
    "index_new_notes",
    selection=dg.AssetSelection.assets(captured_notes.key, "term_statistics", "note_embeddings"),
    description="Bring the search assets up to date with what was just written.",
    executor_def=executor,
)


@sensing(new_notes_job)
def new_notes_sensor(
    context: dg.SensorEvaluationContext, knowledge: KnowledgeResource
) -> dg.RunRequest | dg.SkipReason:
    """Runs when a person or an agent has written, edited or forgotten a note."""
    with knowledge.open().store.reading() as db:
        changes = db.scalar(QUERIES["human_changes"])
    otherwise = "No note was written since the last run."
    return run_if_changed(context, new_notes_job.name, changes, otherwise)


defs = dg.Definitions(assets=[captured_notes], jobs=[new_notes_job], sensors=[new_notes_sensor])
