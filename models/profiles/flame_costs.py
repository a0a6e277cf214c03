"""What the frames of a flame graph cost on each side, and whether the difference is more than noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats
from benchlake.models.profiles.call_tree import CallTree, Frames, SideRuns

# A graph has up to a thousand frames. At this many deviations, chance colours about three of them.
LEAST_DEVIATIONS = 3.0
# The ratio of the two sides' costs is itself uncertain by a few percent, and it applies to every frame.
LEAST_CHANGE = 0.05
# A smaller change still counts on the way to a cause, where it is this much of the whole change.
LEAST_SHARE_OF_CHANGE = 0.5
# Below this, the two sides cost the same but for rounding.
_LEAST_WHOLE_CHANGE = 1e-4


class Cost(NamedTuple):
    before: float | None
    after: float
    """Shares of each side. A single run has no `before`."""
    change: float | None
    """Of the cost, not of the share: 0.5 is half as much again. None if there was no cost before."""
    share_of_change: float | None
    """None if the whole cost did not change."""
    is_clear: bool
    """True if the change is neither noise nor negligible."""


def costs_of(tree: CallTree, sets: Sequence[Frames]) -> list[Cost]:
    """The cost of each set of frames. No set may be empty."""
    after, after_variance = _shares(tree.runs["after"], sets)
    if not tree.is_differential:
        return [Cost(None, share, None, None, False) for share in after.tolist()]
    before, before_variance = _shares(tree.runs["before"], sets)
    rise = after * tree.cost_ratio - before
    deviation = np.sqrt(before_variance + after_variance * tree.cost_ratio**2)
    whole_rise = tree.cost_ratio - 1
    has_changed = abs(whole_rise) >= _LEAST_WHOLE_CHANGE
    matters = np.abs(rise) >= LEAST_CHANGE * before
    if has_changed:
        matters |= rise / whole_rise >= LEAST_SHARE_OF_CHANGE
    is_clear = matters & (np.abs(rise) > LEAST_DEVIATIONS * deviation)
    return [
        Cost(old, new, more / old if old else None, more / whole_rise if has_changed else None, clear)
        for old, new, more, clear in zip(before.tolist(), after.tolist(), rise.tolist(), is_clear.tolist(), strict=True)
    ]


def _shares(runs: SideRuns, sets: Sequence[Frames]) -> tuple[Floats, Floats]:
    """Each set's share of the pooled runs, and its variance: that of sampling, or that between the runs if greater."""
    together = Frames(0, np.concatenate([each.firsts for each in sets]), np.concatenate([each.ends for each in sets]))
    sizes = np.array([each.size for each in sets])
    by_run = np.add.reduceat(runs.shares(together), np.cumsum(sizes) - sizes)
    shares = np.minimum(by_run @ runs.parts, 1.0)
    variance = by_run.var(axis=1, ddof=1) / len(runs.parts) if len(runs.parts) > 1 else np.zeros(len(sets))
    if runs.samples:
        # A frame without a sample may still have a cost, so each counts as having one more.
        sampling = (shares + 1 / runs.samples) * (1 - shares) / runs.samples
        variance = np.maximum(variance, sampling)
    return shares, variance
