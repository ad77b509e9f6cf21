"""95% intervals. Each value is one question's mean, since repeats of a question are not independent."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, sqrt
from statistics import NormalDist, fmean

import numpy as np

Z = NormalDist().inv_cdf(0.975)
RESAMPLES = 5000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None = None  # None: one question shows no spread
    high: float | None = None


def share(values: Sequence[float]) -> Estimate:
    """Wilson's, which stays wide when a few questions are all right or all wrong."""
    return Estimate(*_wilson(values))


def share_gain(after: Sequence[float], before: Sequence[float]) -> Estimate:
    """Newcombe's, from the two Wilson intervals. It ignores the pairing, which as a rule makes it wider."""
    (new, new_low, new_high), (old, old_low, old_high) = _wilson(after), _wilson(before)
    gain = new - old
    return Estimate(gain, gain - hypot(new - new_low, old_high - old), gain + hypot(new_high - new, old - old_low))


def mean(values: Sequence[float]) -> Estimate:
    """A seeded percentile bootstrap, since costs are skewed."""
    if len(values) < 2:
        return Estimate(fmean(values))
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    return Estimate(fmean(values), *map(float, np.quantile(means, [0.025, 0.975])))


def mean_gain(after: Sequence[float], before: Sequence[float]) -> Estimate:
    return mean([new - old for new, old in zip(after, before, strict=True)])


def _wilson(values: Sequence[float]) -> tuple[float, float, float]:
    value, pull = fmean(values), Z * Z / len(values)
    centre, reach = (value + pull / 2) / (1 + pull), sqrt(pull * value * (1 - value) + pull * pull / 4) / (1 + pull)
    return value, max(0, min(value, centre - reach)), min(1, max(value, centre + reach))
