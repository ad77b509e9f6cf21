"""The export of a whole store, and its import."""
