"""Notes: their lifecycle, who may see them, and their history."""
