import dagster as dg
import pytest

from knowledge_pipeline.definitions import defs
from knowledge_pipeline.defs.resources import KnowledgeResource, close_all


class Daemon:
    """What Dagster's daemon does, one step at a time, in this process."""

    def __init__(self, home, instance):
        self.instance = instance
        self._resources = {"knowledge": KnowledgeResource(home=str(home.path))}
        self._config = {
            "resources": {"knowledge": {"config": {"home": str(home.path)}}},
            "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
        }
        self._cursor = None
        self._cursors = {}

    def tick(self, sensor):
        """Evaluate a sensor, and record what it reports."""
        cursor = self._cursors.get(sensor.name)
        context = dg.build_sensor_context(self.instance, cursor, resources=self._resources, definitions=defs)
        result = sensor.evaluate_tick(context)
        self._cursors[sensor.name] = result.cursor
        for event in result.asset_events:
            self.instance.report_runless_asset_event(event)
        return result

    def due(self, at=None):
        """The assets that the automation conditions ask for."""
        keys = [spec.key for spec in defs.resolve_all_asset_specs()]
        result = dg.evaluate_automation_conditions(
            defs, self.instance, dg.AssetSelection.assets(*keys), at, self._cursor
        )
        self._cursor = result.cursor
        return {key.path[0] for key in keys if result.get_num_requested(key)}

    def run(self, *assets, job="refresh", tags=None):
        selection = [dg.AssetKey(asset) for asset in assets] or None
        return defs.resolve_job_def(job).execute_in_process(
            self._config, self.instance, raise_on_error=False, asset_selection=selection, tags=tags
        )

    def check(self, asset, name):
        """The latest result of a check."""
        key = dg.AssetCheckKey(dg.AssetKey(asset), name)
        return self.instance.get_latest_asset_check_evaluation_record(key).evaluation


@pytest.fixture
def daemon(home):
    with dg.DagsterInstance.ephemeral() as instance:
        yield Daemon(home, instance)
    close_all()
