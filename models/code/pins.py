"""Narrowing a range of commits by measurements that were taken inside it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats

# A measured step is the alert's change if it is between these multiples of it. Another testbed or a single run gives
# the size only roughly, and a step under half leaves most of the change unexplained.
LEAST_SHARE = 0.5
MOST_SHARE = 2.0
# The step must be this many times the noise of the difference between the two sides.
NOISE_WIDTHS = 3
# The series of one run share much of their noise, so no more than this many count as independent.
MOST_INDEPENDENT_SERIES = 4


class Code(NamedTuple):
    """What a result says of the code that it measured."""

    commit: str | None
    version: str | None = None


class CodeRange(NamedTuple):
    """The commits that `bad` has and `good` lacks."""

    good: Code
    bad: Code


Contains = Callable[[Code, Code], bool]
"""True if the first is known to be the second, or to have it in its history."""


def narrowed(whole: CodeRange, measured: CodeRange, contains: Contains) -> CodeRange | None:
    """The part of `whole` in which a change lies that was also measured across `measured`.

    None if the two are not known to overlap, or if the measurement rules nothing out.
    """
    good, bad = whole
    if contains(bad, measured.bad) and not contains(good, measured.bad):
        # A merged branch may have parted before the good end, which then is no end of the narrower range.
        keeps_good = contains(good, measured.good) and contains(measured.bad, good)
        found = CodeRange(good if keeps_good else measured.good, measured.bad)
    elif contains(measured.bad, bad) and contains(measured.good, good) and not contains(measured.good, bad):
        found = CodeRange(measured.good, bad) if contains(bad, measured.good) else whole
    else:
        return None
    return None if contains(good, found.good) and contains(found.bad, bad) else found


def step_between_trees(shares: Sequence[Floats], noise: Floats) -> int | None:
    """The position of the first tree of a build that has an alert's change, if one clearly is.

    The trees are in the order of the code. `shares` has an array for each, with a value for each series: its level,
    where the alert's change is 1. `noise` is one run's deviation in each series, in the same unit.
    """
    levels = np.median(np.array(shares) - shares[0], axis=1)
    independent = min(len(noise), MOST_INDEPENDENT_SERIES)
    least = max(LEAST_SHARE, NOISE_WIDTHS * float(np.median(noise)) * (2 / independent) ** 0.5)
    for first in range(1, len(levels)):
        size = np.median(levels[first:]) - np.median(levels[:first])
        if levels[first:].min() - levels[:first].max() >= least and size <= MOST_SHARE:
            return first
    return None
