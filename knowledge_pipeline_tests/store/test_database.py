import subprocess
import sys

import pytest
from sqlalchemy import exc

from knowledge_pipeline.store.database import Role
from knowledge_pipeline.store.embedded import EmbeddedPostgres
from knowledge_pipeline_tests.homes import Home, put

SAVE_TWENTY_AT_ONCE = """
import sys
from concurrent.futures import ThreadPoolExecutor
from knowledge_pipeline.actions.runtime import Runtime
from knowledge_pipeline.actions.write import Claim, write_claim
from knowledge_pipeline.memory.notes import Kind
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline.store.database import Role

runtime = Runtime(load_settings(), Role.SERVER)
caller, claim = runtime.caller("analyst@example.com", "analyst"), Claim(Kind.NOTE, "Status 3 is refunded.")
print("ready", flush=True)
sys.stdin.read()
with ThreadPoolExecutor(20) as threads:
    for saved in threads.map(lambda _: write_claim(runtime, caller, claim), range(20)):
        print(saved.id, saved.action)
"""


def test_two_processes_start_one_embedded_store_and_forty_saves_of_a_claim_give_one_row(tmp_path):
    home = Home(tmp_path / "a new home")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    try:
        savers = [subprocess.Popen([sys.executable, "-c", SAVE_TWENTY_AT_ONCE], env=home.env, **pipes) for _ in "ab"]
        assert [saver.stdout.readline() for saver in savers] == ["ready\n"] * 2
        for saver in savers:
            saver.stdin.close()
        lines = []
        for saver in savers:
            with saver:
                lines += saver.stdout.read().splitlines()
        assert [saver.wait() for saver in savers] == [0, 0]
        with home.runtime().store.reading() as db:
            assert db.exec_driver_sql("SHOW listen_addresses").scalar() == ""
            [only] = db.exec_driver_sql("SELECT id FROM memory_records").scalars()
        assert sorted(lines) == [f"{only} created"] + [f"{only} unchanged"] * 39
    finally:
        home.close()
        EmbeddedPostgres(home.path).stop()


def test_the_servers_role_can_delete_from_no_table(home):
    with home.runtime(Role.SERVER).store.reading() as db:
        deletable = db.exec_driver_sql(
            "SELECT tablename, has_table_privilege(tablename, 'DELETE, TRUNCATE') FROM pg_tables "
            "WHERE schemaname = 'public'"
        ).all()
    assert ("memory_records", False) in deletable
    assert not any(allowed for _, allowed in deletable)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM memory_records",
        "UPDATE memory_records SET text = 'Something else.'",
        "UPDATE memory_events SET actor = 'nobody'",
        "UPDATE api_keys SET persona = 'admin'",
        "CREATE TABLE extra (id int)",
        "ALTER TABLE memory_records ADD extra int",
        "DROP TABLE memory_links",
    ],
)
def test_the_servers_role_can_rewrite_neither_history_nor_the_schema(home, runtime, statement):
    put(runtime, "The amount is in cents.")
    with pytest.raises(exc.ProgrammingError) as refused, home.runtime(Role.SERVER).store.transaction() as db:
        db.exec_driver_sql(statement)
    assert refused.value.orig.sqlstate == "42501"


def test_a_connection_that_the_server_closed_is_replaced_before_it_is_used(home, runtime):
    for opened in (runtime.store.reading, runtime.store.transaction):
        with opened() as db:
            backend = db.exec_driver_sql("SELECT pg_backend_pid()").scalar()
        with home.runtime().store.reading() as db:
            assert db.exec_driver_sql("SELECT pg_terminate_backend(%s, 60000)", (backend,)).scalar()
        with opened() as db:
            assert db.exec_driver_sql("SELECT pg_backend_pid()").scalar() != backend
