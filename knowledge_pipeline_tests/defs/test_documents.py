from knowledge_pipeline.defs.documents import documents_sensor


def test_the_sensor_reports_an_edit_and_the_checks_say_what_was_not_read(home, daemon):
    home.configure(documents={"paths": ["data.md", "gone"]})
    (home.path / "data.md").write_text("- `orders.amount` is in cents.")
    assert daemon.tick(documents_sensor).asset_events
    assert not daemon.tick(documents_sensor).asset_events
    (home.path / "data.md").write_text("- `orders.amount` is in pence.\n- `customer_id` is never null.")
    assert daemon.tick(documents_sensor).asset_events

    result = daemon.run("catalog_entities", "document_notes")
    assert result.asset_materializations_for_node("document_notes")[0].metadata["dagster/row_count"].value == 2
    unread, unclear = (daemon.check("document_notes", name) for name in ("documents_were_read", "passages_were_filed"))
    assert not unread.passed and "gone: It cannot be read" in unread.description
    assert not unclear.passed and "data.md: line 2: `customer_id` could be" in unclear.description
