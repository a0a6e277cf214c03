"""Telling a step from a streak of runs on a rare kind of runner, which *stray* runs elsewhere show too."""

import numpy as np

from benchlake.models.arrays import Floats
from benchlake.models.detection.pairs import Pairs
from benchlake.models.detection.partitioning import OUTLIER_SCORE
from benchlake.models.detection.stretches import Stretches

_FEWEST_STRAYS = 3
"""Fewer do not show that a level is visited by chance, and may be the step itself, misplaced."""


def gains_over_strays(pairs: Pairs, series: Stretches) -> Floats:
    """For each step: twice the log-likelihood ratio of its shorter segment against a streak of the other's outliers.

    It is infinite if the longer segment has too few outliers that are nearer to the shorter one's level.
    """
    spread = pairs.stretches.spread
    total = pairs.stretches.sum
    is_after_shorter = 2 * total(pairs.is_after) < pairs.stretches.sizes
    in_shorter = pairs.is_after == spread(is_after_shorter)
    to_shorter = np.abs(pairs.values - spread(np.where(is_after_shorter, pairs.new, pairs.old)))
    to_longer = np.abs(pairs.values - spread(np.where(is_after_shorter, pairs.old, pairs.new)))
    is_nearer = to_shorter < to_longer

    # Only strays as near to that level as its own values count, or spikes of any size would explain any step.
    reach = spread(OUTLIER_SCORE * pairs.stretches.reduce(np.minimum, np.where(in_shorter, pairs.noise, np.inf)))
    is_stray = ~in_shorter & is_nearer & (to_longer > reach) & (to_shorter < reach)
    strays = total(is_stray)
    chance = np.maximum(1, strays) / (total(~in_shorter) + 1)
    size = total(in_shorter)
    hits = total(in_shorter & is_nearer)
    misses = size - hits
    gains = hits * np.log(np.maximum(1, hits) / size / chance)
    gains += misses * np.log(np.maximum(1, misses) / size / (1 - chance))
    # A streak that is over was also picked from among all lengths.
    is_newest = is_after_shorter & np.isin(pairs.rows[pairs.stretches.offsets[1:] - 1] + 1, series.offsets)
    gains -= np.log(size) * ~is_newest
    return np.where(strays >= _FEWEST_STRAYS, 2 * gains, np.inf)
