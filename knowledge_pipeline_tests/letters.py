"""A toy embedding model, for tests of where vectors go. Tests of how well they rank use real models."""

import numpy as np


class Letters:
    """All texts come out near each other, so a search by meaning offers every note that it may."""

    name, retry_seconds = "letters", 1

    def embed(self, texts, purpose, seconds):
        return np.array([[1 + text.count(letter) for letter in "aeiou"] for text in texts], np.float32)

    def close(self):
        pass
