"""Whether memory pays: a model answers the same questions with and without it."""
