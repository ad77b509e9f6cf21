import duckdb
import psutil
import pytest

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.sqltext.inventory import Datatype
from knowledge_pipeline.warehouse.model import QueryError
from knowledge_pipeline_tests.warehouse.engines.sites import LIMITS


def workers():
    return [child for child in psutil.Process().children() if "duckdb_worker" in "".join(child.cmdline())]


def test_the_engine_alone_keeps_a_query_from_other_files(duckdb_shop, connect, tmp_path, unguarded):
    (tmp_path / "private.csv").write_text("a\n1\n")
    warehouse = connect(duckdb_shop.url)

    for sql in (
        f"SELECT * FROM '{tmp_path}/private.csv'",
        f"SELECT * FROM read_text('{tmp_path}/private.csv')",
        f"COPY orders TO '{tmp_path}/made.csv'",
        f"ATTACH '{tmp_path}/made.duckdb' (READ_WRITE)",
        "SET enable_external_access = true",
    ):
        with pytest.raises(QueryError):
            warehouse.query(sql, LIMITS)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["private.csv", "shop.duckdb"]


def test_comments_enums_and_views_over_an_allowed_folder_are_read(duckdb_shop, connect, tmp_path):
    (tmp_path / "lake").mkdir()
    duckdb_shop.as_owner(f"""
        COPY orders TO '{tmp_path}/lake/orders.parquet';
        CREATE SCHEMA lake; CREATE VIEW lake.old AS FROM '{tmp_path}/lake/orders.parquet';
        CREATE TYPE mood AS ENUM ('ok', 'it''s bad'); CREATE TABLE reviews (mood mood);
        COMMENT ON TABLE reviews IS 'One a sale'; COMMENT ON COLUMN reviews.mood IS 'As ticked'
    """)
    warehouse = connect(f"{duckdb_shop.url}&allowed_directories=lake")

    inventory = warehouse.discover()

    reviews = inventory.find("reviews")
    assert (reviews.comment, reviews.columns[0].comment) == ("One a sale", "As ticked")
    assert reviews.datatypes == (Datatype("main", "mood", "enum ('ok', 'it''s bad')"),)
    assert len(warehouse.sample(inventory.find("old", "lake"), LIMITS).rows) == 20
    assert warehouse.query("SELECT count(*) FROM 'lake/orders.parquet'", LIMITS).rows == [[20]]


def test_an_open_writer_or_a_lost_child_process_spoils_no_later_call(duckdb_shop, connect, tmp_path):
    warehouse = connect(duckdb_shop.url)
    with duckdb.connect(tmp_path / "shop.duckdb"), pytest.raises(KnowledgeError, match="close it first") as caught:
        warehouse.discover()
    assert caught.value.kind == ErrorKind.UNAVAILABLE

    before = set(workers())
    for worker in before:
        worker.kill()
        worker.wait()

    assert warehouse.query("SELECT count(*) FROM orders", LIMITS).rows == [[20]]
    warehouse.close()
    assert before and not workers()
