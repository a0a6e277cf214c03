"""What earlier runs say about the next one: its level, its noise, and how often it strays far."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from benchlake.models.arrays import Floats, Mask
from benchlake.models.comparison import moderated_variance, ratio, shared_noise
from benchlake.models.detection.batches import BATCH_CELLS
from benchlake.models.detection.judging import judge
from benchlake.models.detection.stretches import SORTABLE_LIMIT, Stretches

LEAST_RUNS = 3
"""The fewest runs from which a series' noise is estimated. Two would give it a single degree of freedom."""
_SPIKE_SCORE = 4.5
"""In noise widths. A value further out says something about the tails, not about the width."""
RUNS_TO_TELL_SPIKES = 10
"""In a shorter series the width is too uncertain to call any value a spike, so all count as noise."""
_SCORES_TO_FIT_TAILS = 200
"""Fewer scores have too few in their tails to show how heavy those are."""
_MOST_SCORES = 20_000
"""More are thinned to evenly spaced ranks, which have the same tails."""
_TAIL_FREEDOMS = (2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 10, 14, 20, 40, 100)
"""The degrees of freedom that are tried for Student's t, from very heavy tails to nearly normal ones."""
_FITTING_ROUNDS = 8  # of reweighting, for the width of each
_MEDIAN_TO_WIDTH = 1.4826  # the standard deviation of normal noise over its median absolute deviation
# Relative to the level. Anything smaller is the rounding of floats, in a series without noise.
_LEAST_WIDTH = 1e-9
_LEAST_VARIANCE = 1e-18
_LEAST_RESIDUAL = 1e-12
_ACCIDENTAL_SPIKES = 2
"""Spikes in this many earlier builds are accidents. More are a habit of the lab."""


class Baselines(NamedTuple):
    """What is expected of each series' next run."""

    level: Floats
    size: Floats
    """The runs at that level."""
    noise: Floats
    """NaN where there are too few runs."""
    freedom: Floats
    """The degrees of freedom of `noise`."""
    scores: Floats
    """For each value, how far it lay from its level, in the noise of the other values."""


NO_BASELINES = Baselines(*[np.empty(0)] * len(Baselines._fields))


class _Residuals(NamedTuple):
    """How far the values of some series lie from their levels."""

    series: Stretches
    segments: Stretches
    residuals: Floats
    is_usual: Mask
    """False for a spike."""
    sums: tuple[Floats, Floats, Floats, Floats]
    """For each series: its last noise unit, and its usual residuals' count, sum of squares and of fourth powers."""


def baselines(values: Floats, series: Stretches) -> Baselines:
    """The level since each series' last step, and the noise around all its levels."""
    if not len(values):
        return NO_BASELINES
    judged = judge(values, series, drifts=False)
    return baselines_around(values, series, judged.segments, judged.levels)


def baselines_around(values: Floats, series: Stretches, segments: Stretches, levels: Floats) -> Baselines:
    """`baselines` for series whose steps are known: `segments` cut the series, and each has one of `levels`."""
    first_segments = segments.holding(series.offsets)
    last_segments = first_segments[1:] - 1
    places = _parts(series)
    parts = []
    for own, rows in places:
        cuts = slice(first_segments[own.start], first_segments[own.stop])
        stretches = Stretches.of(series.sizes[own]), Stretches.of(segments.sizes[cuts])
        parts.append(_residuals(values[rows], *stretches, levels[cuts]))
    unit, counts, squares, fourths = map(np.concatenate, zip(*(part.sums for part in parts), strict=True))

    # Each series' own variance is drawn towards the one that all share.
    own_freedom = counts - np.diff(first_segments)
    own_variance = ratio(squares, own_freedom)
    shared = shared_noise(own_variance, own_freedom * _efficiency(counts, squares, fourths))
    variance, freedom = moderated_variance(own_variance, own_freedom, shared)

    scores = np.empty(len(values))
    for (own, rows), part in zip(places, parts, strict=True):
        scores[rows] = _scores(part, variance[own], freedom[own])
    noise = np.where(series.sizes >= LEAST_RUNS, np.sqrt(variance) * unit, np.nan)
    return Baselines(levels[last_segments], segments.sizes[last_segments].astype(float), noise, freedom, scores)


def _parts(series: Stretches) -> list[tuple[slice, slice]]:
    """The series and the values of each part. A part has whole series, and stays in the processor's cache."""
    firsts = np.unique(series.holding(np.arange(0, series.offsets[-1], BATCH_CELLS)))
    bounds = pairwise([*firsts, len(series.sizes)])
    return [(slice(first, end), slice(series.offsets[first], series.offsets[end])) for first, end in bounds]


def _residuals(values: Floats, series: Stretches, segments: Stretches, levels: Floats) -> _Residuals:
    level_of_value = segments.spread(levels)
    unit = _noise_unit(values, series, level_of_value)
    residuals = (values - level_of_value) / unit
    is_usual = _is_not_spike(residuals, series)
    squares = _usual_squares(residuals, is_usual)
    sums = (unit[series.offsets[1:] - 1], series.sum(is_usual), series.sum(squares), series.sum(squares**2))
    return _Residuals(series, segments, residuals, is_usual, sums)


def _usual_squares(residuals: Floats, is_usual: Mask) -> Floats:
    return np.where(is_usual & (np.abs(residuals) > _LEAST_RESIDUAL), residuals**2, 0)


def _scores(part: _Residuals, variance: Floats, freedom: Floats) -> Floats:
    """`Baselines.scores` for a part whose series have this variance and freedom."""
    series, segments, residuals, is_usual, _ = part
    # A value pulls its level and its noise towards itself, which the next run will not. Its score leaves that out.
    sizes = segments.sizes.astype(float)
    pull = segments.spread(ratio(sizes, sizes - 1))
    others = series.spread(variance * freedom) - _usual_squares(residuals, is_usual) * pull
    variance_of_others = ratio(others, series.spread(freedom) - is_usual)
    is_known = (variance_of_others > _LEAST_VARIANCE) & series.spread(series.sizes >= RUNS_TO_TELL_SPIKES)
    return np.asarray(residuals * np.sqrt(pull / np.where(is_known, variance_of_others, np.nan)))


def _noise_unit(values: Floats, series: Stretches, level_of_value: Floats) -> Floats:
    """For each value, what its noise is relative to: its level, or the largest size if its series is not positive."""
    if values.min() > 0:
        return level_of_value
    is_positive = series.reduce(np.minimum, values) > 0
    largest = series.reduce(np.maximum, np.abs(values))
    return np.where(series.spread(is_positive), level_of_value, series.spread(np.where(largest, largest, 1)))


def _is_not_spike(residuals: Floats, series: Stretches) -> Mask:
    width = _MEDIAN_TO_WIDTH * series.median(np.minimum(np.abs(residuals), SORTABLE_LIMIT))
    cannot_tell = (width < _LEAST_WIDTH) | (series.sizes < RUNS_TO_TELL_SPIKES)
    return np.asarray((np.abs(residuals) <= _SPIKE_SCORE * series.spread(width)) | series.spread(cannot_tell))


def _efficiency(counts: Floats, squares: Floats, fourths: Floats) -> float:
    """How much a value tells about a variance, from 0 to 1, where a value of normal noise tells 1.

    With heavy tails it tells less, and series with the same noise would otherwise seem to differ.
    """
    kurtosis = ratio(counts * fourths, squares**2) * (counts + 2) / np.maximum(1, counts)
    known = kurtosis[np.isfinite(kurtosis) & (counts >= RUNS_TO_TELL_SPIKES)]
    return 2 / max(2, float(known.mean()) - 1) if len(known) else 1


def tail_p_values(scores: Floats, past: Floats) -> Floats:
    """The two-sided p-value of each score, under the Student's t that fits the `past` scores best.

    All are zero if there are too few past scores to fit.
    """
    past = past[np.isfinite(past) & (past != 0)]
    if len(past) < _SCORES_TO_FIT_TAILS:
        return np.zeros(len(scores))
    squares = np.square(past, out=past)
    squares.sort()
    if len(squares) > _MOST_SCORES:
        squares = squares[((np.arange(_MOST_SCORES) + 0.5) * len(squares) / _MOST_SCORES).astype(int)]
    _, freedom, width = max(_fit_student(squares, freedom) for freedom in _TAIL_FREEDOMS)
    return np.asarray(2 * special.stdtr(freedom, -np.abs(scores) / width))


def _fit_student(squares: Floats, freedom: float) -> tuple[float, float, float]:
    """The mean log-likelihood, the degrees of freedom, and the width that suits them."""
    variance = float(np.median(squares)) * 2
    for _ in range(_FITTING_ROUNDS):
        weights = 1 / (freedom + squares / variance)
        variance = float((weights * squares).sum() / weights.sum())
    mean_cost = (freedom + 1) / 2 * np.log1p(squares / variance / freedom).mean()
    log_likelihood = -mean_cost - special.betaln(freedom / 2, 0.5) - np.log(freedom * variance) / 2
    return float(log_likelihood), freedom, variance**0.5


def spike_p_values(scores: Floats, past: Floats, builds: NDArray[np.integer]) -> Floats:
    """The two-sided p-value of each score, from how many earlier builds had one as far out on the same side.

    Spikes are counted because no curve fits such rare values. `builds` has the build of each `past` score.
    """
    is_known = np.isfinite(past)
    names, build = np.unique(builds[is_known], return_inverse=True)
    counts = np.zeros(len(scores))
    for direction in (1, -1):
        furthest = np.zeros(len(names))
        np.maximum.at(furthest, build, direction * past[is_known])
        is_spike = direction * scores > _SPIKE_SCORE
        counts[is_spike] = len(names) - np.searchsorted(np.sort(furthest), direction * scores[is_spike])
    return np.asarray(2 * np.maximum(0, counts - _ACCIDENTAL_SPIKES) / max(1, int(is_known.sum())))
