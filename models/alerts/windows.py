"""When changes happened. Each is known to lie in a window, between its last good run and its first bad one."""

import numpy as np

from benchlake.models.arrays import Floats

# Jobs of one night start minutes or hours apart, which must not make their windows overlap the next night's.
_MARGIN_SHARE = 0.15
_MOST_MARGIN = 4 * 3600


def trimmed(good: Floats, bad: Floats) -> tuple[Floats, Floats]:
    margin = np.minimum((bad - good) * _MARGIN_SHARE, _MOST_MARGIN)
    return good + margin, bad - margin


def busiest(opens: Floats, closes: Floats) -> tuple[float, float]:
    """The first stretch of time that the most windows share."""
    opens = np.sort(opens)
    closes = np.sort(closes)
    sharing = np.searchsorted(opens, opens, side="right") - np.searchsorted(closes, opens, side="left")
    start = opens[sharing.argmax()]
    return float(start), float(closes[np.searchsorted(closes, start, side="left")])
