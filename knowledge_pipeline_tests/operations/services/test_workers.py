import json
import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import dagster as dg
import pytest

from knowledge_pipeline.definitions import defs
from knowledge_pipeline.operations.instance import open_instance
from knowledge_pipeline_tests.homes import COMMAND
from knowledge_pipeline_tests.programs import eventually, free_port, program

PASSWORD = "hunter2"


@contextmanager
def running(home, name, *command):
    log = home.path / f"{name}.log"
    with log.open("w") as output:
        options = {"env": home.env, "cwd": home.path, "stdout": output, "stderr": output, "start_new_session": True}
        with subprocess.Popen(list(map(str, command)), **options) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def has_said(home, name, words):
    return words in (home.path / f"{name}.log").read_text()


def workers_by_step(instance):
    found = {}
    for run in instance.get_runs():
        for entry in instance.all_logs(run.run_id, dg.DagsterEventType.ENGINE_EVENT):
            if worker := entry.dagster_event.engine_event_data.metadata.get("Celery worker"):
                found.setdefault(entry.step_key, []).append(worker.value.partition("@")[0])
    return found


def test_a_broker_that_is_down_is_told_without_its_password(home):
    home.configure(dagster={"broker_url": f"redis://:{PASSWORD}@127.0.0.1:{free_port()}"})
    done = home.run("worker", check=False)

    assert done.returncode == 1
    assert "The Celery broker does not answer" in done.stderr
    assert PASSWORD not in done.stderr


@pytest.mark.slow
def test_a_pass_on_two_workers_finishes_though_one_is_killed_within_a_step(home, runtime):
    port = free_port()
    home.configure(dagster={"broker_url": f"redis://:{PASSWORD}@127.0.0.1:{port}", "redelivery_seconds": 15})
    redis = (program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--requirepass", PASSWORD, "--save", "")

    with ExitStack() as stack:
        instance = stack.enter_context(open_instance(runtime.settings))
        stack.enter_context(running(home, "redis", *redis))
        eventually(lambda: has_said(home, "redis", "Ready to accept"))
        workers = {
            name: stack.enter_context(running(home, name, *COMMAND, "worker", "--name", name, "--concurrency", 1))
            for name in ("one", "two")
        }
        eventually(lambda: all(has_said(home, name, "ready.") for name in workers))

        with runtime.store.exclusive("catalog_notes"):  # holds that step, so that the kill finds it running
            refresh = stack.enter_context(running(home, "refresh", *COMMAND, "refresh"))
            killed = eventually(lambda: workers_by_step(instance).get("catalog_notes"), 240)[0]
            os.killpg(workers.pop(killed).pid, signal.SIGKILL)

        assert refresh.wait(300) == 0, (home.path / "refresh.log").read_text()
        [run], [survivor] = instance.get_runs(), workers
        assert run.status is dg.DagsterRunStatus.SUCCESS
        assert workers_by_step(instance)["catalog_notes"][:2] == [killed, survivor]
        assets = defs.resolve_asset_graph().materializable_asset_keys
        assert all(instance.get_latest_materialization_events(assets).get(asset) for asset in assets)
        assert PASSWORD not in repr([run, instance.all_logs(run.run_id)])

    assert json.loads(home.run("status", "--json").stdout)["notes"]["catalog"]["live"] > 0
