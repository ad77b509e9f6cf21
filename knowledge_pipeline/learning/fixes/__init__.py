"""Errors, and the changes that repaired them."""
