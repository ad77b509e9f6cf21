import dagster as dg

from knowledge_pipeline.definitions import defs
from knowledge_pipeline_tests.homes import put

SOURCES = {
    *("warehouse_schemas", "dbt_project", "datahub_catalog", "query_events"),
    *("captured_notes", "note_deliveries", "review_decisions"),
}
ASSETS = {
    *("catalog_entities", "catalog_notes", "episodic_log", "distilled_notes", "note_embeddings", "term_statistics"),
    *("note_verifications", "stale_notes", "note_usage", "archived_notes", "datahub_proposals"),
}


def test_every_asset_loads_described_and_every_sensor_and_schedule_is_on():
    dg.Definitions.validate_loadable(defs)
    specs = defs.resolve_all_asset_specs()
    assert {spec.key.to_user_string() for spec in specs} >= SOURCES | ASSETS
    assert all(spec.description and spec.kinds and spec.group_name != "default" for spec in specs)
    automations = {each.name: each for each in (*defs.sensors, *defs.schedules)}
    assert {"staleness_sensor", "provider_recovery_sensor", "distillation_schedule", "decay_schedule"} < {*automations}
    assert all(each.default_status.value == "RUNNING" and each.description for each in automations.values())


def test_every_asset_shows_its_rows_and_none_shows_a_personas_text(home, runtime):
    put(runtime, "Only analysts may read this.", "orders")
    put(runtime, "Everyone may read this.", "orders", persona=None, reviewed=True)
    result = home.materialize()
    events = [event.materialization for event in result.get_asset_materialization_events()]
    events += [event.asset_observation_data.asset_observation for event in result.get_asset_observation_events()]
    shown = {event.asset_key.to_user_string(): event.metadata for event in events}
    for asset in ASSETS:
        assert {"dagster/row_count", "dagster/column_schema", "preview"} <= shown[asset].keys(), asset
    assert "Everyone may read this" in shown["captured_notes"]["preview"].value
    assert "Only analysts" not in str(shown)
