"""When changes happened. Each is known to lie in a window, between its last good run and its first bad one."""

from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Mask, Positions

# Jobs of one night start minutes or hours apart, which must not make their windows overlap the next night's.
# So each window loses this share of its length at both ends, up to this many seconds.
_MARGIN_SHARE = 0.15
_MOST_MARGIN = 4 * 3600


class Windows(NamedTuple):
    """One window for each of some changes, in seconds since the epoch."""

    opens: Floats
    closes: Floats

    @staticmethod
    def between(good: Floats, bad: Floats) -> "Windows":
        """From the times of the good runs to those of the bad ones, less a margin."""
        margin = np.minimum((bad - good) * _MARGIN_SHARE, _MOST_MARGIN)
        return Windows(good + margin, bad - margin)

    def at(self, rows: Positions | Mask) -> "Windows":
        """The windows of some of the changes."""
        return Windows(self.opens[rows], self.closes[rows])

    def holds(self, moment: float) -> Mask:
        return self.overlaps(moment, moment)

    def overlaps(self, start: float, end: float) -> Mask:
        return (self.opens <= end) & (self.closes >= start)

    def busiest(self, weights: Floats | None = None) -> tuple[float, float]:
        """The start and the end of the first stretch of time that the most windows share, or the greatest weight."""
        weights = np.ones(len(self.opens)) if weights is None else weights
        by_open = np.argsort(self.opens)
        by_close = np.argsort(self.closes)
        opens = self.opens[by_open]
        closes = self.closes[by_close]
        opened = np.cumsum(np.append(0, weights[by_open]))[np.searchsorted(opens, opens, side="right")]
        closed = np.cumsum(np.append(0, weights[by_close]))[np.searchsorted(closes, opens, side="left")]
        start = opens[(opened - closed).argmax()]
        return float(start), float(closes[np.searchsorted(closes, start, side="left")])
