"""All that we take from Dagster's private parts, for want of public ones. A test fails if an upgrade moves any."""

import dagster as dg
from dagster._core.errors import DagsterUserCodeUnreachableError
from dagster._core.launcher import CheckRunHealthResult as CheckRunHealthResult
from dagster._core.launcher import LaunchRunContext as LaunchRunContext
from dagster._core.launcher import WorkerStatus as WorkerStatus
from dagster._core.storage.noop_compute_log_manager import NoOpComputeLogManager as NoOpComputeLogManager
from dagster._grpc.types import GetCurrentRunsResult
from dagster._serdes import ConfigurableClassData as ConfigurableClassData
from dagster_postgres import DagsterPostgresStorage
from sqlalchemy import Engine


def is_served(launcher: dg.DefaultRunLauncher, run: dg.DagsterRun) -> bool | None:
    """Whether the code server that launched a run still has it. None if no code server did."""
    code_server = launcher._get_grpc_client_for_termination(run.run_id)  # type: ignore[no-untyped-call]
    if code_server is None:
        return None
    try:
        return run.run_id in dg.deserialize_value(code_server.get_current_runs(), GetCurrentRunsResult).current_runs
    except DagsterUserCodeUnreachableError:
        return False


def use_engine(storage: DagsterPostgresStorage, engine: Engine) -> None:
    """Dagster's own engines start a Postgres process for every statement."""
    for part in (storage._run_storage, storage._event_log_storage, storage._schedule_storage):
        part._engine = engine
