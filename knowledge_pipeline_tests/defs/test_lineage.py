from knowledge_pipeline.catalog.sources.annotating import read_dbt, stored_inventories
from knowledge_pipeline_tests.catalog.lineages import sources
from knowledge_pipeline_tests.catalog.manifests import model, write_manifest

TABLES = "".join(f"CREATE TABLE {name} (cents INT);" for name in ("stg", "mart", "egg", "hen", "broken"))
MODELS = {
    "stg": "select amount as cents from main.orders",
    "mart": "select * from main.stg where cents > (select max(cents) from main.mart)",
    "egg": "select cents from main.hen",
    "hen": "select cents from main.egg union all select cents from main.stg",
    "broken": "select cents from main.stg where {{ nothing",
}


def project(home, **changed):
    parents = {"depends_on": {"nodes": ["model.shop.stg"]}}
    nodes = [model(name, compiled_code=sql, **parents) for name, sql in (MODELS | changed).items()]
    return write_manifest(home.path / "project", {key: node for each in nodes for key, node in each.items()})


def run(home, *assets):
    *_, event = home.materialize(*assets, "column_lineage").get_asset_materialization_events()
    counts = event.materialization.metadata
    return [counts[name].value for name in ("parsed_in_this_run", "in_cycles_in_all", "unparsable_in_all")]


def test_only_changed_sql_is_parsed_and_what_cannot_be_followed_is_counted(home):
    home.database("shop", TABLES, dbt=str(project(home)))
    runtime = home.runtime()

    def upstream(name):
        with runtime.store.reading() as db:
            return sources(runtime.directory.lineage(db, "shop"), name)

    def version():
        inventories = stored_inventories(runtime.settings, runtime.store, runtime.directory)
        return read_dbt(runtime.settings, inventories, runtime.now()).versions

    assert run(home, "catalog_entities") == [5, 2, 1]
    assert (upstream("egg.cents"), upstream("broken.cents")) == ("hen.cents orders.amount stg.cents", "")
    assert upstream("broken") == ".orders .stg"

    before = version()
    project(home, stg="select status as cents from main.orders", mart="")  # as after `dbt run --select stg`
    assert version() != before and run(home) == [1, 2, 1]
    assert upstream("mart.cents") == "orders.status stg.cents"

    (home.path / "project" / "target" / "manifest.json").write_text("{")
    assert run(home) == [0, 2, 1] and upstream("mart.cents") == "orders.status stg.cents"
