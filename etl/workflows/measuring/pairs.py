"""What pairs of measurements say. The two of a pair are taken back to back, so a machine's drift cancels."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.special import stdtrit

TRIMMED_SHARE = 0.2
"""The share of gaps that is dropped at each end before their mean is taken, so that outliers do not move it."""
_LARGEST_GAP = 2  # between zero and any other value


def gap(before: float, after: float) -> float:
    """The difference of two values, relative to their mean size.

    Unlike a ratio, it only changes sign if the two swap, and it takes zero and negative values.
    """
    return 2 * (after - before) / (abs(after) + abs(before)) if after != before else 0.0


def balanced_orders(chance: random.Random) -> Iterator[bool]:
    """For each pair, whether the older commit runs first. Of every two pairs one is reversed, at random.

    So neither going first nor a rhythm of the machine favours one commit.
    """
    while True:
        yield from reversed(chance.sample([True, False], 2))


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


class PercentChange(msgspec.Struct):
    """A change and its confidence interval, in percent."""

    change_percent: float
    low: float
    high: float

    @staticmethod
    def of(change: GapEstimate) -> "PercentChange":
        return PercentChange(percent(change.size), percent(change.low), percent(change.high))

    def __str__(self) -> str:
        return f"{self.change_percent:+.1f}% ({self.low:+.1f}% to {self.high:+.1f}%)"
