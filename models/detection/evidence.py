"""How strongly the values support a change, as a log-likelihood ratio against none, and where a step may lie."""

from typing import NamedTuple

import numpy as np

from benchlake.models.arrays import Floats, Integers, Mask, Positions
from benchlake.models.detection.noise import Fit, continues_direction, fit, student_cost
from benchlake.models.detection.pairs import Pairs, pairs_around
from benchlake.models.detection.periods import History
from benchlake.models.detection.stretches import Stretches, gather_ranges

PLAUSIBLE_LOSS = 4
"""In log-likelihood. A step may as well lie at any place that is at least a 55th as likely."""
_MOST_MISPLACED = 8
"""In runs: how far to each side such places are looked for. It bounds the work for each step."""
_QUICK_SUCCESSION = 12
"""In runs. A level that lasts longer has evidence enough of its own."""
_NEWEST_RUN_FREEDOM = 8
"""For Student's t. These tails are lighter than a step's; the lab's own past outliers set a second limit."""


class Support(NamedTuple):
    """Steps, with how well the values support them. Each array has an item for each step."""

    position: Positions
    earliest: Positions
    latest: Positions
    """The positions from which to which the step may as well lie."""
    evidence: Floats

    def at(self, chosen: Positions | Mask) -> "Support":
        """Some of the steps."""
        return Support._make(column[chosen] for column in self)

    def improved(self, numbers: Positions, other: "Support") -> "Support":
        """These steps, with those at `numbers` replaced by the other's where that has more evidence."""
        is_better = other.evidence > self.evidence[numbers]
        best = Support(self.position.copy(), self.earliest.copy(), self.latest.copy(), self.evidence.copy())
        for own, others in zip(best, other, strict=True):
            own[numbers[is_better]] = others[is_better]
        return best


def support_of(steps: Positions, history: History, fitted: Fit) -> Support:
    """The evidence for these steps of `fitted`, and where they may lie."""
    pairs = pairs_around(steps, history, fitted)
    evidence = np.maximum(_evidence(pairs, steps, history), _evidence_with_neighbour(steps, history, fitted))

    sizes = fitted.segments.sizes
    after = fitted.segments.holding(steps)
    centres = pairs.stretches.starts + sizes[after - 1]
    distances = np.arange(_MOST_MISPLACED)

    def furthest_shift(direction: int, segment_sizes: Integers) -> Integers:
        """How many values on one side of each step would fit the other level nearly as well."""
        offsets = distances if direction > 0 else -1 - distances
        beside = np.clip(centres[:, None] + offsets, 0, len(pairs.values) - 1)
        at_old = student_cost((pairs.values[beside] - pairs.old[:, None]) / pairs.noise[beside])
        at_new = student_cost((pairs.values[beside] - pairs.new[:, None]) / pairs.noise[beside])
        is_plausible = (direction * (at_old - at_new)).cumsum(axis=1) <= PLAUSIBLE_LOSS * pairs.inflation[:, None]
        leaves_a_value = distances < segment_sizes[:, None] - 1
        return np.asarray(((is_plausible & leaves_a_value) * (distances + 1)).max(axis=1))

    earliest = steps - furthest_shift(-1, sizes[after - 1])
    return Support(steps, earliest, steps + furthest_shift(1, sizes[after]), evidence)


def _evidence(pairs: Pairs, steps: Positions, history: History) -> Floats:
    lengths = history.series.sizes[history.series.holding(steps)]
    return _limit_to_t_test(pairs.gains(student_cost), (pairs.new - pairs.old) / pairs.standard_errors(), lengths - 2)


def _evidence_with_neighbour(steps: Positions, history: History, fitted: Fit) -> Floats:
    """For two steps the same way in quick succession: the evidence for both, or less for the smaller. Else zero.

    The few runs between them prove little, and a large change must not go unreported because it came in two parts.
    """
    after = fitted.segments.holding(steps)
    rises = fitted.rises(after)
    firsts = np.flatnonzero(continues_direction(after, rises) & (np.diff(steps) < _QUICK_SUCCESSION))
    seconds = firsts + 1

    # Each such pair becomes a series of its own, of the level before and the level after.
    offsets = fitted.segments.offsets
    starts = np.column_stack((offsets[after[firsts] - 1], steps[seconds])).ravel()
    ends = np.column_stack((steps[firsts], offsets[after[seconds] + 1])).ravel()
    rows, levels = gather_ranges(starts, ends)
    joined = Stretches(levels.offsets[::2])
    outer = History.of(history.values[rows], history.rounding[rows], joined)
    joints = levels.starts[1::2]
    both = _evidence(pairs_around(joints, outer, fit(outer, joints)), joints, outer)

    evidence = np.zeros(len(steps))
    larger = np.maximum(np.abs(rises[firsts]), np.abs(rises[seconds]))
    for own in (firsts, seconds):
        evidence[own] = np.maximum(evidence[own], both * (rises[own] / larger) ** 2)
    return evidence


def newest_run_evidence(scores: Floats, pending: Positions, is_past_outlier: Mask, freedom: Integers) -> Floats:
    """The evidence of each newest value at `pending`. It is lower where values as far out have come and gone before."""
    distances = np.abs(scores[pending])
    past = np.sort(np.abs(scores[is_past_outlier]))
    as_far_out = len(past) - np.searchsorted(past, distances)
    with np.errstate(divide="ignore"):  # with none as far out, the past sets no limit
        rarity = np.log(len(scores) / as_far_out) - np.log(2)
    evidence = _limit_to_t_test(student_cost(distances, _NEWEST_RUN_FREEDOM), distances, freedom)
    return np.asarray(np.minimum(evidence, rarity))


def _limit_to_t_test(evidence: Floats, t_scores: Floats, freedom: Integers) -> Floats:
    """The evidence, or that of a t-test if it is less. A short series may look quiet by luck, which that allows for."""
    freedom = np.maximum(1, freedom)
    return np.minimum(evidence, freedom / 2 * np.log1p(t_scores**2 / freedom))
