"""Whether changes that coincide are more than chance would give in a lab of this size."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FALSE_ALERTS = 0.05
"""How many alerts noise alone may be expected to raise, over the whole history."""


class Search(NamedTuple):
    """How many places a change could have turned up in."""

    series: int
    moments: float


def strongest(evidence: NDArray[np.float64], search: Search) -> tuple[float, float]:
    """The surplus of evidence in the best subset of independent changes, and the least evidence in that subset.

    Evidence is a log-likelihood ratio. Picking k series out of N costs at most k log(eN/k), so a change that is
    too weak alone counts once others moved with it; picking the moment and the direction is paid for once.
    """
    if not len(evidence):
        return -np.inf, np.inf
    ranked = np.sort(evidence)[::-1]
    sizes = np.arange(1, len(ranked) + 1)
    surplus = np.cumsum(ranked) - sizes * np.log(np.e * np.maximum(1, search.series / sizes))
    best = int(surplus.argmax())
    return float(surplus[best] - np.log(2 * max(1, search.moments) / FALSE_ALERTS)), float(ranked[best])
