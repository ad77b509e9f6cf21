"""Passes, each a run over every asset."""
