"""Whether changes that coincide are more than chance would give in a lab of this size."""

from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats

FALSE_ALERTS = 0.05
"""How many alerts noise alone may be expected to raise, over the whole history."""
_DIRECTIONS = 2


class SearchSpace(NamedTuple):
    """How many places a change could have turned up in."""

    series: int
    moments: float


class Subset(NamedTuple):
    surplus: float
    """Its evidence, less what chance would give. Above zero, it is significant."""
    least_evidence: float
    """That of its weakest change."""


def strongest_subset(evidence: Floats, space: SearchSpace) -> Subset:
    """Of these independent changes, the subset with the most evidence beyond chance.

    Evidence is a log-likelihood ratio. Picking k series out of N costs at most k log(eN/k), so a change that is
    too weak alone counts once others moved with it; picking the moment and the direction is paid for once.
    """
    if not len(evidence):
        return Subset(-np.inf, np.inf)
    ranked = np.sort(evidence)[::-1]
    sizes = np.arange(1, len(ranked) + 1)
    surplus = np.cumsum(ranked) - sizes * np.log(np.e * np.maximum(1, space.series / sizes))
    best = int(surplus.argmax())
    cost_of_moment = np.log(_DIRECTIONS * max(1, space.moments) / FALSE_ALERTS)
    return Subset(float(surplus[best] - cost_of_moment), float(ranked[best]))
