"""The noise of each series: from its trend, or else from repeated runs, or else from the trials within runs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchlake.etl.workflows.gate.series_rows import is_higher_better, sample_of
from benchlake.etl.workflows.gate.sides import ReferenceKind
from benchlake.etl.workflows.gate.trend import TrendFit, host_effect
from benchlake.models import comparison
from benchlake.models.arrays import Floats, Mask
from benchlake.models.comparison import Difference, SampleStatistics, ratio

TrialReader = Callable[[pl.DataFrame], pl.DataFrame]
"""Takes points, and returns `row`, `role` and `value` for each of their trials."""

LEAST_RUN_NOISE = 0.005
"""The least share of a value by which runs are assumed to differ. Trials share one set-up, so they cannot show it."""
_RUN_NOISE_FREEDOM = 10
"""The degrees of freedom of that assumed noise: few, because it is only roughly known."""
_LEAST_REPEAT_FREEDOM = 2
"""Two runs a side, or three on one. One run against two says too little about the noise."""
_TESTS_TO_SHOW_NOISE = 8
"""With fewer tests, their scatter says too little about the noise between runs."""
_SHARE_OF_RUNS_ON_ONE_MACHINE = 0.5
"""Where machines differ, the level of one of them rests on only part of the trend's runs."""
_MEDIAN_TO_DEVIATION = 1.4826
"""Turns the median absolute deviation of Gaussian values into their standard deviation."""


class NoisyDifference(NamedTuple):
    """The two sides of each series, and their difference with its standard error."""

    ref: SampleStatistics
    """Scaled to the machines on which the build ran."""
    cmp: SampleStatistics
    difference: Difference
    noise_from: NDArray[np.str_]
    """`trend`, `runs` or `trials`. Empty, with NaN in `difference`, where none of them shows the noise."""


class _RepeatNoise(NamedTuple):
    stdev: Floats
    freedom: Floats
    """Including the degrees of freedom that are borrowed from series with like noise."""
    own_freedom: Floats


def estimate_noise(
    rows: pl.DataFrame, points: pl.DataFrame, against: ReferenceKind, trend: TrendFit, read_trials: TrialReader
) -> NoisyDifference:
    """Compare the two sides of each series, using the first source of noise that the series has."""
    parent = sample_of(rows, points, "ref")
    cmp = sample_of(rows, points, "cmp")
    repeats = _repeat_noise(parent, cmp)
    ref_effect = host_effect(rows, points.filter(role="ref"), trend)
    cmp_effect = host_effect(rows, points.filter(role="cmp"), trend)
    ref = trend.sample if against == "trend" else parent
    ref = ref._replace(mean=ref.mean * cmp_effect / ref_effect)

    if against == "trend":
        runs_on_machine = ref.size * np.where(cmp_effect == 1, 1, _SHARE_OF_RUNS_ON_ONE_MACHINE)
        sources = {"trend": _from_trend(ref._replace(size=runs_on_machine), cmp, trend, repeats)}
    else:
        sources = {"trend": _from_trend(ref, cmp, trend, repeats), "runs": _from_runs(ref, cmp, repeats)}
        # Trials are read from the lake, so only for the series that need them.
        needs_trials = ~(_has_noise(sources["trend"]) | _has_noise(sources["runs"]))
        wanted = points.filter(pl.col("role") != "history").join(rows.filter(needs_trials), "row", "semi")
        sources["trials"] = _from_trials(rows, read_trials(wanted), ref, cmp)
    return NoisyDifference(ref, cmp, *_first_with_noise(sources))


def _has_noise(difference: Difference) -> Mask:
    return ~np.isnan(difference.p_value())


def _first_with_noise(sources: dict[str, Difference]) -> tuple[Difference, NDArray[np.str_]]:
    """For each series, the difference from the first source that shows its noise, and that source's name."""
    is_usable = [_has_noise(difference) for difference in sources.values()]
    fields = (np.select(is_usable, choices, np.nan) for choices in zip(*sources.values(), strict=True))
    return Difference(*fields), np.select(is_usable, list(sources), "")


def _from_trend(ref: SampleStatistics, cmp: SampleStatistics, trend: TrendFit, repeats: _RepeatNoise) -> Difference:
    """The difference under the trend's noise, or under that of the build's repeated runs if it is larger."""
    # Noise grows with the level, and the reference may lie at another level than the trend.
    is_positive = (ref.mean > 0) & (trend.sample.mean > 0)
    scale = np.where(is_positive, ratio(ref.mean, trend.sample.mean), 1)
    noise = np.maximum(trend.sample.stdev * scale, np.nan_to_num(repeats.stdev))
    return comparison.difference_with_noise(ref, cmp, noise, trend.freedom)


def _from_runs(ref: SampleStatistics, cmp: SampleStatistics, repeats: _RepeatNoise) -> Difference:
    """The difference under the noise between repeated runs."""
    freedom = np.where(repeats.own_freedom >= _LEAST_REPEAT_FREEDOM, repeats.freedom, 0)
    return comparison.difference_with_noise(ref, cmp, repeats.stdev, freedom)


def _from_trials(rows: pl.DataFrame, trials: pl.DataFrame, ref: SampleStatistics, cmp: SampleStatistics) -> Difference:
    """The difference under the noise between trials, plus an allowance for the noise between runs."""
    within_runs = comparison.welch(sample_of(rows, trials, "ref"), sample_of(rows, trials, "cmp"))
    gains = comparison.relative_change(ref.mean, cmp.mean) * np.where(is_higher_better(rows), 1, -1)
    scatter = _chance_scatter(gains[np.isfinite(gains + within_runs.error)])
    # A difference has the noise of two runs.
    between_runs = np.abs(ref.mean) * max(LEAST_RUN_NOISE * 2**0.5, scatter)
    error = np.hypot(within_runs.error, between_runs)
    # The degrees of freedom of a sum of variances, by Welch and Satterthwaite's formula.
    within_term = ratio(within_runs.error, error) ** 4 / within_runs.freedom
    between_term = ratio(between_runs, error) ** 4 / _RUN_NOISE_FREEDOM
    freedom = ratio(np.ones(len(rows)), within_term + between_term)
    return Difference(cmp.mean - ref.mean, error, np.where(error == 0, within_runs.freedom, freedom))


def _repeat_noise(ref: SampleStatistics, cmp: SampleStatistics) -> _RepeatNoise:
    """The noise between the repeated runs of each side, pooled over both sides and over series with like noise."""
    own_freedom = np.maximum(0, ref.size - 1) + np.maximum(0, cmp.size - 1)
    # Variances are pooled relative to each series' level, so that series of any size and unit can share them.
    level = np.fmax(np.abs(ref.mean), np.abs(cmp.mean))
    level = np.where(level > 0, level, 1)
    squares = np.sum([np.nan_to_num((side.stdev / level) ** 2) * (side.size - 1) for side in (ref, cmp)], axis=0)
    own_variance = ratio(squares, own_freedom)
    shared = comparison.shared_noise(own_variance, own_freedom)
    variance, freedom = comparison.moderated_variance(own_variance, own_freedom, shared)
    return _RepeatNoise(np.sqrt(variance) * level, freedom, own_freedom)


def _chance_scatter(gains: Floats) -> float:
    """The relative change that chance gives a test, estimated from the gains of all the build's tests.

    Chance moves tests both ways, and a patch seldom does. So the estimate is at most the usual size of the gains above
    zero, which a patch that slows many tests does not raise.
    """
    if len(gains) < _TESTS_TO_SHOW_NOISE or not (gains > 0).any():
        return 0.0
    spread_of_all = _MEDIAN_TO_DEVIATION * np.median(np.abs(gains - np.median(gains)))
    size_of_gains = np.sqrt(np.mean(gains[gains > 0] ** 2))
    return float(min(spread_of_all, size_of_gains))
