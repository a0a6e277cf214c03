"""A test that may be looked at after every pair of measurements, and still errs no more often than it says.

To test whether gaps lie above some level, it bets on each that it does, and keeps the winnings in play. If they scatter
evenly around that level, every such bet is fair, whatever the shape of the noise. The chance that fair bets *ever*
multiply the stake by 100 is at most 1 in 100 (Ville's inequality), so such a gain is evidence at any moment.
"""

import math

import numpy as np

from benchlake.models.arrays import Floats

SCALES = np.array([0.001, 0.01, 0.03, 0.1])
"""A gap this far from the level, or further, wins or loses a whole bet. Small scales judge as a median does, which
suits spikes; large ones judge as a mean does, which suits smooth noise."""
BETS = np.array([0.9, 0.5, 0.25, 0.12])
"""The shares of the winnings that are bet. Large ones prove a clear change soon, and small ones a faint change at all.
The stake is split evenly among all pairings of a scale and a bet, so nothing has to be known about the noise."""
_LARGEST_GAP = 2.0  # between zero and any other value
_HALVINGS = 22  # finds a bound to a millionth


def lie_above(gaps: Floats, level: float, risk: float, resolution: float = 0) -> bool:
    """True if, at any time so far, the gaps showed that they lie above `level`. It errs with a chance of `risk`.

    `resolution` is the step between rounded values, as a gap. Only the mean of such values tells of a smaller change.
    """
    scales = np.maximum(SCALES, 2 * resolution)
    returns = np.clip((gaps - level) / scales[:, None], -1, 1)
    log_winnings = np.log1p(BETS[:, None, None] * returns).cumsum(axis=2).reshape(-1, len(gaps))
    log_total = np.logaddexp.reduce(log_winnings, axis=0) - math.log(len(log_winnings))
    return bool(log_total.max() >= -math.log(risk))


def lower_bound(gaps: Floats, risk: float, resolution: float = 0) -> float | None:
    """The highest level that the gaps `lie_above`, or None if they are too few to lie above any."""
    low = -_LARGEST_GAP
    high = _LARGEST_GAP
    if not lie_above(gaps, low, risk, resolution):
        return None
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if lie_above(gaps, middle, risk, resolution):
            low = middle
        else:
            high = middle
    return low


def fewest_pairs(risk: float) -> int:
    """How many pairs the boldest bet needs to prove a change, however large that is."""
    return math.ceil(math.log(len(BETS) / risk) / math.log1p(BETS.max()))
