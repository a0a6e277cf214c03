"""How strongly the values support a change, as a log-likelihood ratio against none, and where a step may lie."""

import numpy as np

from benchlake.models.arrays import Floats, Integers, Mask, Positions
from benchlake.models.detection.noise import Fit, student_cost
from benchlake.models.detection.stretches import Stretches

_PLAUSIBLE_LOSS = 4
"""In log-likelihood. A step may as well lie at any place that is at least a 55th as likely."""
_MOST_MISPLACED = 8
"""In runs: how far to each side such places are looked for. It bounds the work for each step."""
_NEWEST_RUN_FREEDOM = 8
"""For Student's t. These tails are lighter than a step's; the lab's own past outliers set a second limit."""


def step_evidence(values: Floats, series: Stretches, fitted: Fit, steps: Positions, noise: Floats) -> Floats:
    """The evidence for each step. `values` are scaled, and `noise` has an item for each step."""
    segments = fitted.segments
    owners = series.holding(steps)
    after = segments.holding(steps)
    old = fitted.levels[after - 1]
    new = fitted.levels[after]
    old_size = segments.sizes[after - 1]
    new_size = segments.sizes[after]
    rows, pairs = fitted.around(after)

    def cost(level: Floats) -> Floats:
        return pairs.sum(student_cost((values[rows] - level) / pairs.spread(noise)))

    # With heavy tails, the best single level may be one segment's own, with the other's values as outliers.
    mean = (old * old_size + new * new_size) / (old_size + new_size)
    at_one_level = np.min([cost(pairs.spread(level)) for level in (mean, old, new)], axis=0)
    gain = at_one_level - cost(segments.spread(fitted.levels)[rows])

    inflation = fitted.inflation[owners]
    t_scores = (new - old) / noise / np.sqrt(inflation * (1 / old_size + 1 / new_size))
    return _limit_to_t_test(gain / inflation, t_scores, series.sizes[owners] - 2)


def plausible_range(
    values: Floats, series: Stretches, fitted: Fit, steps: Positions, noise: Floats
) -> tuple[Positions, Positions]:
    """The earliest and the latest position at which each step may as well lie."""
    after = fitted.segments.holding(steps)
    old = fitted.levels[after - 1, None]
    new = fitted.levels[after, None]
    most_loss = _PLAUSIBLE_LOSS * fitted.inflation[series.holding(steps), None]
    distances = np.arange(_MOST_MISPLACED)

    def furthest_shift(direction: int, segment_sizes: Integers) -> Integers:
        """How many values on one side of each step would fit the other level nearly as well."""
        offsets = distances if direction > 0 else -1 - distances
        beside = values[np.clip(steps[:, None] + offsets, 0, len(values) - 1)]
        at_old = student_cost((beside - old) / noise[:, None])
        at_new = student_cost((beside - new) / noise[:, None])
        loss = (direction * (at_old - at_new)).cumsum(axis=1)
        leaves_a_value = distances < segment_sizes[:, None] - 1
        return np.asarray((((loss <= most_loss) & leaves_a_value) * (distances + 1)).max(axis=1))

    sizes = fitted.segments.sizes
    return steps - furthest_shift(-1, sizes[after - 1]), steps + furthest_shift(1, sizes[after])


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
