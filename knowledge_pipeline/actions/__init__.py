"""What a caller does: write, query, review."""
