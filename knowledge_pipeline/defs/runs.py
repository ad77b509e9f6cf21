"""What the sources, sensors and schedules share."""

import warnings
from collections.abc import Callable
from typing import Any

import dagster as dg

_UNFINISHED = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
]


def observed_source(kind: str, *, group: str) -> Callable[[Callable[..., Any]], dg.SourceAsset]:
    """Declare a source that a run observes. Its function returns a `dg.ObserveResult`."""

    def declare(observe: Callable[..., Any]) -> dg.SourceAsset:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", dg.BetaWarning)
            tags = {f"dagster/kind/{kind}": ""}
            return dg.observable_source_asset(group_name=group, description=observe.__doc__, tags=tags)(observe)

    return declare


def scheduled(job: Any, cron: str) -> Callable[[Callable[..., Any]], dg.ScheduleDefinition]:
    """Declare a schedule that is on from the start. Dagster's own decorator leaves the docstring out of the UI."""

    def declare(tick: Callable[..., Any]) -> dg.ScheduleDefinition:
        on = dg.DefaultScheduleStatus.RUNNING
        return dg.schedule(cron, job=job, description=tick.__doc__, default_status=on)(tick)

    return declare


def sensing(job: Any, seconds: int = 30) -> Callable[[Callable[..., Any]], dg.SensorDefinition]:
    """The same for a sensor, which looks every so many seconds."""

    def declare(tick: Callable[..., Any]) -> dg.SensorDefinition:
        on = dg.DefaultSensorStatus.RUNNING
        return dg.sensor(job=job, minimum_interval_seconds=seconds, description=tick.__doc__, default_status=on)(tick)

    return declare


def run_if_changed(
    context: dg.SensorEvaluationContext, job: str, changes: int, otherwise: str
) -> dg.RunRequest | dg.SkipReason:
    """A run, if the count of changes is not what it was at the sensor's last one."""
    if str(changes) == (context.cursor or "0"):
        return dg.SkipReason(otherwise)
    if busy := still_running(context, job):
        return busy
    context.update_cursor(str(changes))
    return dg.RunRequest()


def still_running(context: dg.SensorEvaluationContext | dg.ScheduleEvaluationContext, job: str) -> dg.SkipReason | None:
    """A reason to skip while the job's last run is unfinished, so that runs never pile up."""
    if context.instance.get_run_ids(dg.RunsFilter(job_name=job, statuses=_UNFINISHED), limit=1):
        return dg.SkipReason(f"A run of {job} is still under way.")
    return None
