"""Put any model's cosines on one scale: unrelated texts are near 0.05 in one model, and near 0.75 in another."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from knowledge_pipeline.embedding.model import Purpose, Vectors
from knowledge_pipeline.embedding.providers import Embedder
from knowledge_pipeline.search.statistics import Floats
from knowledge_pipeline.search.terms import spaced

# Each note answers its own question, and none of the others.
_SAMPLES = (
    ("How heavy was the average parcel?", "shipments weight: It is recorded in grams, with the packaging."),
    ("Which patients came back within a month?", "A readmission is a second hospital stay within 30 days."),
    ("When does the school term begin?", "The academic year starts on the first Monday of September."),
    ("How many people watched the trailer?", "plays: A video view counts after ten seconds of playback."),
    ("What did we pay our staff last quarter?", "payroll salary: Wages are gross, and leave out bonuses."),
    ("Which machines broke down most often?", "sensors fault code: Code 7 means that the equipment failed."),
)


@dataclass(frozen=True)
class Scale:
    """Converts one model's cosines to likeness."""

    unrelated: float  # the model's usual cosine of a question and a note on something else
    answering: float  # its usual cosine of a question and the answer

    def likeness(self, cosines: Floats) -> Floats:
        """0 for a note on something else, and 1 for a typical answer."""
        return (cosines - self.unrelated) / max(self.answering - self.unrelated, 0.01)


_scales: WeakKeyDictionary[Embedder, Scale] = WeakKeyDictionary()


def embed_question(embedder: Embedder, words: str) -> tuple[Vectors, Scale]:
    """The question's vector, and the model's scale, which the first call measures. Raises `EmbeddingError`."""
    [vector] = embedder.embed_quickly([spaced(words)], Purpose.QUERY)
    if embedder not in _scales:
        # One at a time, so that each takes no longer than the question did.
        questions = np.vstack([embedder.embed_quickly([question], Purpose.QUERY) for question, _ in _SAMPLES])
        notes = np.vstack([embedder.embed_quickly([note], Purpose.NOTE) for _, note in _SAMPLES])
        cosines, answers = questions @ notes.T, np.eye(len(_SAMPLES), dtype=bool)
        _scales[embedder] = Scale(float(cosines[~answers].mean()), float(cosines[answers].mean()))
    return vector, _scales[embedder]


def likeness_of(cosines: Floats, scale: Scale | None) -> Floats | None:
    """Each note's likeness, or None if no note has a vector. A note without one gets the median."""
    lacking = np.isnan(cosines)
    if scale is None or lacking.all():
        return None
    return scale.likeness(np.where(lacking, np.nanmedian(cosines), cosines) if lacking.any() else cosines)
