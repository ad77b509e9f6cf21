"""Memory for data agents."""

import os

from knowledge_pipeline import aliases

# Set before any library that reads them is imported, and inherited by every process that we start.
os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "1")
os.environ.setdefault("DATAHUB_TELEMETRY_ENABLED", "false")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

aliases.install()
