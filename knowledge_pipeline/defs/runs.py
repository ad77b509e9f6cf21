"""What the sources, sensors and schedules share."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any, cast

import dagster as dg

from knowledge_pipeline.defs.automation import HOLDS_NOTES, Decorator, extensible, upon
from knowledge_pipeline.defs.resources import KnowledgeResource

DATA_VERSION, CHANGES = "dagster/data_version", "knowledge/changes"
FOLLOWS = "The assets that read it will run."
_UNFINISHED = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
]


def observed_source(
    kind: str, *, group: str, holds_notes: bool = False, checks: Sequence[dg.AssetCheckSpec] = ()
) -> Decorator:
    """Declare a source. Its function takes `knowledge`, writes nothing, and returns a `dg.ObserveResult`."""

    def declare(observe: Callable[..., Any], deps: Sequence[dg.AssetKey]) -> dg.AssetsDefinition:
        spec = dg.AssetSpec(
            observe.__name__,
            description=inspect.getdoc(observe),
            deps=deps,
            group_name=group,
            kinds={kind},
            tags={HOLDS_NOTES: ""} if holds_notes else None,
            automation_condition=upon(*([dg.AutomationCondition.any_deps_updated()] if deps else [])),
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", dg.BetaWarning)
            source: dg.AssetsDefinition = dg.multi_observable_source_asset(specs=[spec], check_specs=checks)(observe)
        return source

    return extensible(declare)


def scheduled(job: Any, cron: str) -> Callable[[Callable[..., Any]], dg.ScheduleDefinition]:
    """Declare a schedule that is on from the start. Dagster's own decorator leaves the docstring out of the UI."""

    def declare(tick: Callable[..., Any]) -> dg.ScheduleDefinition:
        on = dg.DefaultScheduleStatus.RUNNING
        return dg.schedule(cron, job=job, description=tick.__doc__, default_status=on)(tick)

    return declare


def sensing(job: Any = None, seconds: int = 30) -> Callable[[Callable[..., Any]], dg.SensorDefinition]:
    """The same for a sensor, which looks every so many seconds. One that only reports has no job."""

    def declare(tick: Callable[..., Any]) -> dg.SensorDefinition:
        on = dg.DefaultSensorStatus.RUNNING
        return dg.sensor(job=job, minimum_interval_seconds=seconds, description=tick.__doc__, default_status=on)(tick)

    return declare


def report_changes(
    context: dg.SensorEvaluationContext, knowledge: KnowledgeResource, source: dg.AssetsDefinition, otherwise: str
) -> dg.SensorResult | dg.SkipReason:
    """Observe a source with no run, and report it if its data version is new. Conditions start what follows."""
    observed = cast(dg.ObserveResult, source(knowledge))
    if not (news := new_observation(context.instance, source.key, observed)):
        return dg.SkipReason(otherwise)
    return dg.SensorResult(asset_events=[*news], skip_reason=f"{source.key.to_user_string()} changed. {FOLLOWS}")


def new_observation(
    instance: dg.DagsterInstance, key: dg.AssetKey, observed: dg.ObserveResult
) -> list[dg.AssetObservation]:
    """The event for what was observed, unless the last one has its data version."""
    tags = {DATA_VERSION: observed.data_version.value} if observed.data_version else {}
    last = [record.asset_observation for record in instance.fetch_observations(key, limit=1).records]
    if any(event and event.tags.get(DATA_VERSION) == tags.get(DATA_VERSION) for event in last):
        return []
    return [dg.AssetObservation(key, metadata=observed.metadata, tags=tags)]


def run_if_changed(
    context: dg.SensorEvaluationContext, job: str, changes: int, otherwise: str
) -> dg.RunRequest | dg.SkipReason:
    """A run, unless the job's last success was asked for at this count of changes. So a failed one is tried again."""
    last = context.instance.get_runs(dg.RunsFilter(job_name=job, statuses=[dg.DagsterRunStatus.SUCCESS]), limit=1)
    if str(changes) == (last[0].tags.get(CHANGES) if last else "0"):
        return dg.SkipReason(otherwise)
    return still_running(context, job) or dg.RunRequest(tags={CHANGES: str(changes)})


def still_running(context: dg.SensorEvaluationContext | dg.ScheduleEvaluationContext, job: str) -> dg.SkipReason | None:
    """A reason to skip while the job's last run is unfinished, so that runs never pile up."""
    if context.instance.get_run_ids(dg.RunsFilter(job_name=job, statuses=_UNFINISHED), limit=1):
        return dg.SkipReason(f"A run of {job} is still under way.")
    return None
