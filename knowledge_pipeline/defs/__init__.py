"""Dagster assets, checks, sensors and schedules, by domain."""
