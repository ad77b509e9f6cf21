"""A sample warehouse, and a scripted story of the loop on it."""
