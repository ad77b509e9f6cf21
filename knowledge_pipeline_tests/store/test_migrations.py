import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.store.migrations import REVISIONS
from knowledge_pipeline_tests.homes import Home, put


def test_servers_that_migrate_at_once_leave_one_whole_schema(postgres_url, tmp_path):
    home = Home(tmp_path, {"url": postgres_url})
    stores, together = [home.runtime().store for _ in range(4)], threading.Barrier(4)

    def migrate(store):
        together.wait()
        store.prepare()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(migrate, stores))

    with stores[0].reading() as db:
        assert db.scalars(text("SELECT version_num FROM knowledge_version")).all() == REVISIONS[-1:]
    assert put(home.runtime(), "The store takes a note.").id == 1
    home.close()


def test_a_store_from_a_newer_release_is_refused_and_not_written_to(home, runtime):
    with runtime.store.transaction() as db:
        db.execute(text("UPDATE knowledge_version SET version_num = '9999'"))

    with pytest.raises(KnowledgeError, match=r"format 9999, from a newer release.*Upgrade"):
        put(home.runtime(), "This must not be saved.")
    refused = home.run("refresh", check=False)

    assert (refused.returncode, "from a newer release" in refused.stderr) == (1, True)
    with runtime.store.reading() as db:
        assert db.scalar(text("SELECT version_num FROM knowledge_version")) == "9999"
        assert db.scalar(text("SELECT (SELECT count(*) FROM memory_records) + count(*) FROM refresh_passes")) == 0
