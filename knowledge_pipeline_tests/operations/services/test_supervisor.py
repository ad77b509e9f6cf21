import errno
from types import SimpleNamespace

from knowledge_pipeline.operations.services import supervisor
from knowledge_pipeline.settings import load_settings


def test_a_service_that_cannot_start_is_tried_ever_less_often_and_a_full_disk_ends_nothing(tmp_path, monkeypatch):
    def spawn(*arguments):
        tries.append(now)
        raise OSError(errno.ENOSPC, "No space left on device")

    tries = []
    watching = supervisor.Supervisor(load_settings(tmp_path), tmp_path)
    watching._running["mcp"] = SimpleNamespace(poll=lambda: 1, returncode=1)
    monkeypatch.setattr(supervisor, "spawn", spawn)
    for now in range(0, 100, 2):
        watching.patrol(now)
    assert tries == [0, 2, 6, 14, 30, 60, 90]
