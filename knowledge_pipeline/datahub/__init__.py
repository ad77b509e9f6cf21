"""DataHub's client, its names, and our blocks in its text."""
