"""What pairs of measurements say. The two of a pair are taken back to back, so a machine's drift cancels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from benchlake.models.arrays import Floats

TRIMMED_SHARE = 0.2
"""The share of gaps that is dropped at each end before their mean is taken, so that outliers do not move it."""
DEGREES_OF_FREEDOM = 3
"""Of the Student's t that models noise. So few give it heavy tails, so that one outlier cannot rule a commit out."""
_LARGEST_GAP = 2  # between zero and any other value
# The sizes of step and of noise that are considered, as multiples of the gap between the ends, which only estimates the
# step and says little about the noise.
_STEP_FACTORS = np.linspace(0.4, 1.6, 13)
_NOISE_FACTORS = np.geomspace(1 / 8, 8, 13)


def gap(before: float, after: float) -> float:
    """The difference of two values, relative to their mean size.

    Unlike a ratio, it only changes sign if the two swap, and it takes zero and negative values.
    """
    return 2 * (after - before) / (abs(after) + abs(before)) if after != before else 0.0


def is_like(value: float, earlier: Sequence[float]) -> bool:
    """True if the value lies no further outside the earlier ones than their range is wide."""
    width = max(earlier) - min(earlier)
    return min(earlier) - width <= value <= max(earlier) + width


def percent(size: float) -> float:
    """A gap as the usual change in percent, `after / before - 1`."""
    if size < _LARGEST_GAP:
        size = max(size, -_LARGEST_GAP)  # the end of an interval can lie beyond any real gap
        return 100 * size / (1 - size / 2)
    return float("inf")


class GapEstimate(NamedTuple):
    """The gap between two commits, and its confidence interval, from `pairs` pairs of measurements."""

    size: float
    low: float
    high: float
    pairs: int

    @staticmethod
    def of(gaps: Sequence[float], confidence: float) -> "GapEstimate":
        """The trimmed mean, with Tukey and McLaughlin's interval."""
        ordered = np.sort(gaps)
        cut = int(TRIMMED_SHARE * len(gaps))
        kept = ordered[cut : len(gaps) - cut]
        if kept[0] == kept[-1]:  # a coarse clock gives ties, and trimming would leave no sign of its noise
            kept = ordered
        winsorised = ordered.clip(kept[0], kept[-1])
        error = winsorised.std(ddof=1) * len(gaps) ** 0.5 / len(kept)
        size = float(kept.mean())
        margin = float(error * stdtrit(len(kept) - 1, (1 + confidence) / 2))
        return GapEstimate(size, size - margin, size + margin, len(gaps))

    @property
    def is_clear(self) -> bool:
        """True if the interval excludes zero."""
        return self.low > 0 or self.high < 0

    @property
    def largest(self) -> float:
        """The largest gap, in either direction, that the interval allows."""
        return max(-self.low, self.high)


class StepPosterior:
    """The probability that each commit is the first changed one, given the gaps that were measured.

    The step's size and the noise are unknown too, so it keeps a weight for each commit, size and noise.
    """

    def __init__(self, commits: int, size: float) -> None:
        sizes, noises = np.meshgrid(size * _STEP_FACTORS, abs(size) * _NOISE_FACTORS)
        self._sizes = sizes.ravel()
        self._noises = noises.ravel()
        self._log_weights = np.zeros((commits, sizes.size))
        self._log_weights[0] = -np.inf  # the good end does not have the change

    def add(self, before: int, after: int, found: float) -> None:
        """Weigh in the gap that was `found` between two commits."""
        without_step = self._log_density(found)
        with_step = self._log_density(found - self._sizes)
        self._log_weights += without_step
        # The gap spans the step if that lies after `before`, and no later than `after`.
        self._log_weights[before + 1 : after + 1] += with_step - without_step

    def cumulative(self) -> Floats:
        """For each commit, the probability that it has the change."""
        weights = np.exp(self._log_weights - self._log_weights.max())
        sums: Floats = weights.sum(axis=1).cumsum()
        return sums / float(sums[-1])

    def _log_density(self, residual: float | Floats) -> Floats:
        """The logarithm of Student's t density at each noise level, less a constant."""
        tail = np.log1p((residual / self._noises) ** 2 / DEGREES_OF_FREEDOM)
        return np.asarray(-np.log(self._noises) - (DEGREES_OF_FREEDOM + 1) / 2 * tail)
