"""How large a drift is, and the sharp steps on top of it, from the measured values at their ends."""

from statistics import median_low
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Positions
from benchlake.models.detection.drifts import Ramp

_FEWEST_RUNS = 3
"""For the level at an end. The median of fewer may be a spike."""
_MOST_BIAS = 2
"""In standard errors: how far the slope may move an end's level. A ramp's ends lie where noise exaggerates it."""
_MEDIAN_ERROR = 1.25
"""The standard error of a median of normal noise, over that of a mean."""


class DriftSizes(NamedTuple):
    before: float
    after: float
    """`after` is where the drift alone would have led, without the steps on top of it."""
    steps_before: Floats
    steps_after: Floats
    """The levels just beside each of those steps."""


def drift_sizes(values: Floats, ramp: Ramp, crossed: Positions) -> DriftSizes:
    """The levels at the ends of a ramp, and beside the sharp steps at the positions `crossed`.

    Each is a median of the runs on the level there. Where those are few, the nearest runs of the ramp count too.
    """
    # The median of n runs on a slope is off by half their rise, and its standard error falls with the root of n.
    wanted = (2 * _MOST_BIAS * _MEDIAN_ERROR / max(abs(ramp.slope), 1 / len(values))) ** (2 / 3)
    firsts = []
    lasts = []
    for start, stop in zip([ramp.start, *crossed], [*crossed, ramp.stop], strict=True):
        # Beside a step, the slope would add to the step's size and take from the drift's, so fewer runs are used.
        first_runs, last_runs = (
            max(_FEWEST_RUNS, min(round(wanted if is_end else wanted / 4), (stop - start) // 3))
            for is_end in (start == ramp.start, stop == ramp.stop)
        )
        firsts.append(median_low(values[start : min(stop, max(start + first_runs, ramp.onset))]))
        lasts.append(median_low(values[max(start, min(stop - last_runs, ramp.end)) : stop]))

    steps_before = np.array(lasts[:-1])
    steps_after = np.array(firsts[1:])
    if min(*firsts, *lasts) > 0:
        after = lasts[-1] * np.prod(steps_before / steps_after)
    else:
        after = lasts[-1] - np.sum(steps_after - steps_before)
    return DriftSizes(firsts[0], float(after), steps_before, steps_after)
