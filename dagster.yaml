# dagster-postgres, in a database beside the store of KNOWLEDGE_HOME. The address comes from the settings.
storage:
  custom:
    module: knowledge_pipeline.operations.instance
    class: HomeStorage

# Dagster's default launcher, which can also tell that a run's process has died.
run_launcher:
  module: knowledge_pipeline.operations.instance
  class: WatchedRunLauncher

run_monitoring:
  enabled: true
  poll_interval_seconds: 15
  start_timeout_seconds: 90

concurrency:
  runs:
    max_concurrent_runs: 3  # so that a fix waits neither for the catalog nor for vectors

# The UI has no login, so it shows what assets log on purpose, and not whatever a library prints.
compute_logs:
  module: knowledge_pipeline.operations.internals
  class: NoOpComputeLogManager

retention:
  schedule:
    purge_after_days: 30
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30
      success: 30

telemetry:
  enabled: false

nux:
  enabled: false
