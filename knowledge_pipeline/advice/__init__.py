"""What a statement gets wrong, and what to write instead."""
