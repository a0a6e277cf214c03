"""What earlier runs say about the next one: its level, its noise, and how often it strays far."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from benchlake.models.arrays import Floats
from benchlake.models.comparison import moderated, ratio, shared_noise
from benchlake.models.detection.judging import judge
from benchlake.models.detection.stretches import Stretches

LEAST_RUNS = 3
_SPIKE = 4.5
"""In noise widths. A value further out says something about the tails, not about the width."""
RUNS_TO_TELL_SPIKES = 10
"""The runs that it takes to tell a spike from noise."""
_SCORES_TO_FIT_TAILS = 200
_MOST_SCORES = 20_000
"""More are thinned to evenly spaced ranks, which have the same tails."""
_TAIL_FREEDOMS = (2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 10, 14, 20, 40, 100)
_ACCIDENTS = 2
"""Spikes in this many earlier builds are accidents. More are a habit of the lab."""


class Baselines(NamedTuple):
    level: Floats
    size: Floats
    """The runs at that level."""
    noise: Floats
    """NaN where there are too few runs."""
    freedom: Floats
    scores: Floats
    """For each value, how far it lay from its level, in the noise of the other values."""


NO_BASELINES = Baselines(*[np.empty(0)] * len(Baselines._fields))


def baselines(values: Floats, series: Stretches) -> Baselines:
    """The level since each series' last step, and the noise around all its levels."""
    if not len(values):
        return NO_BASELINES
    segments, levels, _, _ = judge(values, series, drifts=False)
    return baselines_around(values, series, segments, levels)


def baselines_around(values: Floats, series: Stretches, segments: Stretches, levels: Floats) -> Baselines:
    """The same, where the steps are known: `segments` cut the series, and each has one of `levels`."""
    last = segments.holding(series.offsets[1:] - 1)
    # Noise grows with the level, which only positive series can say.
    is_positive = series.reduce(np.minimum, values) > 0
    extent = series.reduce(np.maximum, np.abs(values))
    unit = np.where(series.spread(is_positive), segments.spread(levels), series.spread(np.where(extent, extent, 1)))
    residuals = (values - segments.spread(levels)) / unit
    width = 1.4826 * series.median(np.minimum(np.abs(residuals), 1.9))
    is_usual = (np.abs(residuals) <= _SPIKE * series.spread(width)) | series.spread(
        (width < 1e-9) | (series.sizes < RUNS_TO_TELL_SPIKES)
    )
    squares = np.where(is_usual & (np.abs(residuals) > 1e-12), residuals**2, 0)
    own_freedom = series.sum(is_usual) - (last - segments.holding(series.starts) + 1)
    total = series.sum(squares)
    shared = shared_noise(ratio(total, own_freedom), own_freedom * _efficiency(squares, is_usual, series))
    variance, freedom = moderated(ratio(total, own_freedom), own_freedom, shared)

    # A value pulls its level and its noise towards itself, which the next run will not.
    sizes = segments.spread(segments.sizes).astype(float)
    pull = ratio(sizes, sizes - 1)
    others = ratio(series.spread(variance * freedom) - squares * pull, series.spread(freedom) - is_usual)
    scores = ratio(residuals * np.sqrt(pull), np.sqrt(np.where(others > 1e-18, others, 0)))
    scores[series.spread(series.sizes < RUNS_TO_TELL_SPIKES)] = np.nan
    noise = np.where(series.sizes >= LEAST_RUNS, np.sqrt(variance) * unit[series.offsets[1:] - 1], np.nan)
    return Baselines(levels[last], segments.sizes[last].astype(float), noise, freedom, scores)


def _efficiency(squares: Floats, is_usual: NDArray[np.bool_], series: Stretches) -> float:
    """What a value is worth to a variance, against a Gaussian one. Heavy tails make like series look unlike."""
    counts = series.sum(is_usual)
    kurtosis = ratio(counts * series.sum(squares**2), series.sum(squares) ** 2) * (counts + 2) / np.maximum(1, counts)
    known = kurtosis[np.isfinite(kurtosis) & (counts >= RUNS_TO_TELL_SPIKES)]
    return 2 / max(2, float(known.mean()) - 1) if len(known) else 1


def tail_p_values(scores: Floats, past: Floats) -> Floats:
    """Two-sided, under the Student's t that fits the past scores best. Zero where those are too few to tell."""
    past = past[np.isfinite(past) & (past != 0)]
    if len(past) < _SCORES_TO_FIT_TAILS:
        return np.zeros(len(scores))
    squares = np.sort(past**2)
    if len(squares) > _MOST_SCORES:
        squares = squares[((np.arange(_MOST_SCORES) + 0.5) * len(squares) / _MOST_SCORES).astype(int)]
    _, freedom, width = max(_fit_student(squares, freedom) for freedom in _TAIL_FREEDOMS)
    return np.asarray(2 * special.stdtr(freedom, -np.abs(scores) / width))


def _fit_student(squares: Floats, freedom: float) -> tuple[float, float, float]:
    """The mean log-likelihood, the degrees of freedom, and the width that suits them."""
    variance = float(np.median(squares)) * 2
    for _ in range(8):
        weights = 1 / (freedom + squares / variance)
        variance = float((weights * squares).sum() / weights.sum())
    surprise = (freedom + 1) / 2 * np.log1p(squares / variance / freedom).mean()
    return float(-surprise - special.betaln(freedom / 2, 0.5) - np.log(freedom * variance) / 2), freedom, variance**0.5


def spike_p_values(scores: Floats, past: Floats, builds: NDArray[np.integer]) -> Floats:
    """Two-sided, from how many earlier builds had a value as far out on the same side. No curve fits rare spikes."""
    is_known = np.isfinite(past)
    names, build = np.unique(builds[is_known], return_inverse=True)
    counts = np.zeros(len(scores))
    for way in (1, -1):
        furthest = np.zeros(len(names))
        np.maximum.at(furthest, build, way * past[is_known])
        own = way * scores > _SPIKE
        counts[own] = len(names) - np.searchsorted(np.sort(furthest), way * scores[own])
    return np.asarray(2 * np.maximum(0, counts - _ACCIDENTS) / max(1, int(is_known.sum())))
