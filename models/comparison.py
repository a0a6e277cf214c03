"""Statistics for many comparisons at once. Each argument has one entry a row; NaN stands for "cannot be known"."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from benchlake.models.arrays import Floats

BETTER, WORSE, UNCLEAR, TOO_FEW = VERDICTS = ("better", "worse", "no clear change", "too few to judge")
SIGNIFICANCE = 0.05
"""The chance that unchanged code gets any verdict of better or worse; half of it for each."""
LEAST_PERCENT = 1.0
ROWS_TO_SHARE_NOISE = 10
_PRIOR_FREEDOMS = np.geomspace(0.1, 100, 200)


class Sample(NamedTuple):
    mean: Floats
    stdev: Floats
    """The sample deviation, which needs two values."""
    size: Floats


class Difference(NamedTuple):
    """cmp - ref, with its standard error and that error's degrees of freedom."""

    estimate: Floats
    error: Floats
    freedom: Floats

    def score(self) -> Floats:
        """Without noise, equal values score zero and any others infinity."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where((self.estimate == 0) & (self.error == 0), 0, self.estimate / self.error)

    def p_value(self) -> Floats:
        """Two-sided."""
        return np.asarray(2 * special.stdtr(self.freedom, -np.abs(self.score())))

    def interval(self, confidence: float = 0.95) -> tuple[Floats, Floats]:
        margin = special.stdtrit(self.freedom, (1 + confidence) / 2) * self.error
        return self.estimate - margin, self.estimate + margin


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """NaN where the denominator is zero."""
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


def relative_change(ref: Floats, cmp: Floats) -> Floats:
    """cmp/ref - 1, with the sign of the difference even below zero. NaN from a zero reference."""
    return ratio(cmp - ref, np.abs(ref))


def change_deviation(ref: Floats, ref_stdev: Floats, cmp: Floats, cmp_stdev: Floats) -> Floats:
    """The deviation of the relative change. CSIT gives it population deviations."""
    return ratio(np.hypot(ratio(cmp * ref_stdev, ref), cmp_stdev), np.abs(ref))


def welch(ref: Sample, cmp: Sample) -> Difference:
    """Each side has its own noise, and needs two values."""
    sizes = [np.where(side.size < 2, np.nan, side.size) for side in (ref, cmp)]
    parts = [side.stdev**2 / size for side, size in zip((ref, cmp), sizes, strict=True)]
    variance = parts[0] + parts[1]
    freedom = 1 / (ratio(parts[0], variance) ** 2 / (sizes[0] - 1) + ratio(parts[1], variance) ** 2 / (sizes[1] - 1))
    return Difference(cmp.mean - ref.mean, np.sqrt(variance), np.where(variance == 0, sizes[0] + sizes[1] - 2, freedom))


def with_noise(ref: Sample, cmp: Sample, noise: Floats, freedom: Floats) -> Difference:
    """Both sides have this noise, which may be borrowed from elsewhere, so one value a side is enough."""
    error = noise * np.sqrt(ratio(ref.size + cmp.size, ref.size * cmp.size))
    return Difference(cmp.mean - ref.mean, error, np.where(freedom > 0, freedom, np.nan))


def shared_noise(variance: Floats, freedom: Floats) -> tuple[float, float]:
    """The variance that these rows have in common, and how many degrees of freedom it is worth to each.

    The more alike they are, the more it is worth: Smyth, "Linear models and empirical Bayes methods" (2004).
    """
    is_usable = (variance > 0) & (freedom > 0)
    if is_usable.sum() < ROWS_TO_SHARE_NOISE:
        return 0.0, 0.0
    half = freedom[is_usable] / 2
    logs = np.log(variance[is_usable]) - special.digamma(half) + np.log(half)
    excess = logs.var(ddof=1) - special.polygamma(1, half).mean()
    prior = _PRIOR_FREEDOMS[np.abs(special.polygamma(1, _PRIOR_FREEDOMS / 2) - excess).argmin()]
    prior = min(prior, half.sum())
    return float(np.exp(logs.mean() + special.digamma(prior / 2) - np.log(prior / 2))), float(prior)


def moderated(variance: Floats, freedom: Floats, shared: tuple[float, float]) -> tuple[Floats, Floats]:
    """Each row's variance and degrees of freedom, once it has drawn on `shared_noise`."""
    common, worth = shared
    return ratio(variance * freedom + common * worth, freedom + worth), freedom + worth


def adjusted(p_values: Floats) -> Floats:
    """Benjamini and Hochberg's correction for the number of rows. Rows with NaN do not count."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    result = np.full(len(p_values), np.nan)
    result[order] = np.minimum(1, np.minimum.accumulate(scaled[::-1])[::-1])
    return result


def verdicts(
    ref: Floats,
    cmp: Floats,
    p_values: Floats,
    higher_is_better: NDArray[np.bool_],
    least_percent: Floats | float = LEAST_PERCENT,
    significance: float = SIGNIFICANCE,
) -> NDArray[np.str_]:
    """One of VERDICTS for each two-sided p-value, allowing for their number.

    Each direction is corrected by itself, or many gains would make a chance loss look real.
    """
    gain = np.where(higher_is_better, cmp - ref, ref - cmp)
    is_large = np.abs(gain) * 100 >= least_percent * np.abs(ref)
    better, worse = (
        is_large & (way * gain > 0) & (adjusted(np.where(way * gain > 0, half, 1 - half)) <= significance / 2)
        for half in [p_values / 2]
        for way in (1, -1)
    )
    return np.select([np.isnan(p_values), better, worse], [TOO_FEW, BETTER, WORSE], UNCLEAR)
