"""Where a run's steps execute: in the run's own process, or on Celery workers."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import dagster as dg

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.settings import DagsterSettings, load_settings

HOME_OPTION = {"home": dg.Field(str, is_required=False, description="The home's folder. Left out: KNOWLEDGE_HOME.")}


@dg.executor(name="local_or_celery", config_schema=HOME_OPTION)
def executor(context: dg.InitExecutorContext) -> dg.Executor:
    """Steps go to Celery if `dagster.broker_url` is set. The URL is read here, so no run's config shows it."""
    home = context.executor_config.get("home")
    settings = load_settings(Path(str(home)) if home else None).dagster
    if settings.broker_url is None:
        return _made(dg.in_process_executor, {})
    celery: dg.Executor = celery_executor(settings)
    return celery


def celery_executor(settings: DagsterSettings) -> Any:
    """Workers configure themselves from it too, so that both ends agree."""
    if settings.broker_url is None:
        raise KnowledgeError(ErrorKind.INVALID, "No Celery broker is configured. Set `broker_url` under [dagster].")
    try:
        import dagster_celery
    except ImportError:
        message = "`dagster.broker_url` is set, but Celery is not installed. Install the `celery` extra."
        raise KnowledgeError(ErrorKind.UNAVAILABLE, message) from None

    url = settings.broker_url.get_secret_value()
    # A step is acknowledged only when it ends, so the broker gives a lost worker's step to another.
    options = {
        "task_acks_late": True,
        "task_reject_on_worker_lost": True,
        "broker_transport_options": {
            "max_retries": 3,
            "visibility_timeout": settings.redelivery_seconds,
            "unacked_restore_throttle": 1,
        },
    }
    results = url if url.startswith("redis") else "rpc://"
    return _made(dagster_celery.celery_executor, {"broker": url, "backend": results, "config_source": options})


def _made(definition: dg.ExecutorDefinition, config: dict[str, object]) -> dg.Executor:
    """One of Dagster's own executors, which read nothing of their context but its config."""
    context: Any = SimpleNamespace(executor_config={"retries": {"enabled": {}}, **config})
    assert definition.executor_creation_fn
    return definition.executor_creation_fn(context)
