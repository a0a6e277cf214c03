"""What pairs of measurements say. The two of a pair are taken back to back, so a machine's drift cancels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

TRIMMED_SHARE = 0.2
FREEDOM = 3
"""Of the Student's t that models noise. Its heavy tails let no outlier decide anything."""


def gap(before: float, after: float) -> float:
    """A relative difference that only changes sign if the two swap, and that takes zero and negative values."""
    return 2 * (after - before) / (abs(after) + abs(before)) if after != before else 0.0


def is_like(value: float, earlier: Sequence[float]) -> bool:
    """True if the value lies no further outside the earlier ones than their range is wide."""
    width = max(earlier) - min(earlier)
    return min(earlier) - width <= value <= max(earlier) + width


def percent(size: float) -> float:
    """A gap as the usual change, `after / before - 1`."""
    return 100 * max(size, -2) / (1 - max(size, -2) / 2) if size < 2 else float("inf")


class Change(NamedTuple):
    """A gap and its confidence interval."""

    size: float
    low: float
    high: float
    pairs: int

    @staticmethod
    def of(gaps: Sequence[float], confidence: float) -> "Change":
        """The trimmed mean, with Tukey and McLaughlin's interval."""
        ordered = np.sort(gaps)
        cut = int(TRIMMED_SHARE * len(gaps))
        kept = ordered[cut : len(gaps) - cut]
        if kept[0] == kept[-1]:  # a coarse clock gives ties, and trimming would leave no sign of its noise
            kept = ordered
        error = ordered.clip(kept[0], kept[-1]).std(ddof=1) * len(gaps) ** 0.5 / len(kept)
        size = float(kept.mean())
        margin = float(error * stdtrit(len(kept) - 1, (1 + confidence) / 2))
        return Change(size, size - margin, size + margin, len(gaps))

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0

    @property
    def most(self) -> float:
        return max(-self.low, self.high)


class Belief:
    """The probability that each commit is the first changed one. The step's size and the noise are unknown too."""

    def __init__(self, commits: int, size: float) -> None:
        sizes, noises = np.meshgrid(size * np.linspace(0.4, 1.6, 13), abs(size) * np.geomspace(1 / 8, 8, 13))
        self._sizes = sizes.ravel()
        self._noises = noises.ravel()
        self._logs = np.zeros((commits, sizes.size))
        self._logs[0] = -np.inf

    def add(self, before: int, after: int, found: float) -> None:
        """The gap spans the step if that lies after `before`, and no later than `after`."""
        level = self._log_density(found)
        self._logs += level
        self._logs[before + 1 : after + 1] += self._log_density(found - self._sizes) - level

    def cumulative(self) -> NDArray[np.float64]:
        """For each commit, the probability that it has the change."""
        sums: NDArray[np.float64] = np.exp(self._logs - self._logs.max()).sum(axis=1).cumsum()
        return sums / float(sums[-1])

    def _log_density(self, residual: float | NDArray[np.float64]) -> NDArray[np.float64]:
        tail = np.log1p((residual / self._noises) ** 2 / FREEDOM)
        return np.asarray(-np.log(self._noises) - (FREEDOM + 1) / 2 * tail)
