"""Finding the right notes: search, ambient recall and the briefing."""
