"""Approved insights as catalog changes, and the changesets that make and undo them."""
