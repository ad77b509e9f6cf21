"""A home's Dagster instance, and the two classes that `dagster.yaml` names."""

import tempfile
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

import dagster as dg
import yaml
from dagster._core.errors import DagsterUserCodeUnreachableError
from dagster._core.launcher import CheckRunHealthResult, LaunchRunContext, WorkerStatus
from dagster._core.storage.dagster_run import FINISHED_STATUSES
from dagster._grpc.types import GetCurrentRunsResult
from dagster._serdes import ConfigurableClassData
from dagster_postgres import DagsterPostgresStorage

from knowledge_pipeline.defs.executor import HOME_OPTION
from knowledge_pipeline.operations.refresh import passes
from knowledge_pipeline.operations.services.processes import dagster_folder
from knowledge_pipeline.settings import Settings, load_settings
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.queries import SQL_FOLDER

PASS_TAG = "knowledge/pass"
RUNS_KEPT_FOR = timedelta(days=30)
RUNS_FORGOTTEN_AT_ONCE = 10
TEMPLATE = SQL_FOLDER.with_name("dagster.yaml")  # the checkout's, which a wheel carries too


class HomeStorage(DagsterPostgresStorage):
    """Finds its database through the home's settings, so no file or command line holds a password."""

    @classmethod
    def config_type(cls) -> dict[str, dg.Field]:
        return HOME_OPTION

    @classmethod
    def from_config_value(
        cls, inst_data: ConfigurableClassData | None, config_value: Mapping[str, Any]
    ) -> "HomeStorage":
        with _store(config_value.get("home")) as store:
            url = store.companion("dagster").set(drivername="postgresql+psycopg2")  # psycopg 3 fails on NOTIFY
            with store.exclusive("dagster tables"):
                return cls(url.render_as_string(hide_password=False), inst_data=inst_data)


class WatchedRunLauncher(dg.DefaultRunLauncher):
    """Lets run monitoring fail a killed run, which would otherwise hold its sensor and a place in the queue."""

    _home: str | None = None

    @classmethod
    def config_type(cls) -> dict[str, dg.Field]:
        return HOME_OPTION

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData, config_value: Mapping[str, Any]) -> Self:
        launcher = cls(inst_data)
        launcher._home = config_value.get("home")
        return launcher

    def launch_run(self, context: LaunchRunContext) -> None:
        forget_old_runs(self._instance, datetime.now(UTC))
        super().launch_run(context)

    @property
    def supports_check_run_worker_health(self) -> bool:
        return True

    def check_run_worker_health(self, run: dg.DagsterRun) -> CheckRunHealthResult:
        if self._is_alive(run):
            return CheckRunHealthResult(WorkerStatus.RUNNING)
        return CheckRunHealthResult(WorkerStatus.NOT_FOUND, "Its process is gone. The next run takes up its work.")

    def _is_alive(self, run: dg.DagsterRun) -> bool:
        if PASS_TAG in run.tags:
            with _store(self._home) as store:
                return passes.is_running(store)
        code_server = self._get_grpc_client_for_termination(run.run_id)  # type: ignore[no-untyped-call]
        if code_server is None:
            return True  # started by a program of the user's, of which we know nothing
        try:
            return run.run_id in dg.deserialize_value(code_server.get_current_runs(), GetCurrentRunsResult).current_runs
        except DagsterUserCodeUnreachableError:
            return False


def open_instance(settings: Settings) -> dg.DagsterInstance:
    """Also writes the home's `dagster.yaml`, for the webserver and the daemon."""
    folder = dagster_folder(settings.home)
    config = yaml.safe_load(TEMPLATE.read_text(encoding="utf-8"))
    config["storage"]["custom"]["config"] = {"home": str(settings.home)}
    config["run_launcher"]["config"] = {"home": str(settings.home)}
    with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as draft:
        draft.write("# Written by knowledge-pipeline, which overwrites any change.\n" + yaml.safe_dump(config))
    Path(draft.name).replace(folder / TEMPLATE.name)
    return dg.DagsterInstance.from_config(str(folder))


def forget_old_runs(instance: dg.DagsterInstance, now: datetime) -> None:
    """Dagster keeps every run for ever. Each new run makes room by deleting a few old ones."""
    old = dg.RunsFilter(statuses=FINISHED_STATUSES, created_before=now - RUNS_KEPT_FOR)
    for run in instance.get_runs(old, limit=RUNS_FORGOTTEN_AT_ONCE, ascending=True):
        instance.delete_run(run.run_id)


def _store(home: str | None) -> closing[Store]:
    return closing(Store(load_settings(Path(home) if home else None)))
