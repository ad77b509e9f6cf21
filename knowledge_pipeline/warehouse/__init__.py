"""Engines, the read-only guard and SQL analysis."""
