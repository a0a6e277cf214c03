"""Statistics for many comparisons at once. Each argument has one entry a row; NaN stands for "cannot be known"."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from benchlake.models.arrays import Floats, Mask, Positions

BETTER = "better"
WORSE = "worse"
UNCLEAR = "no clear change"
TOO_FEW = "too few to judge"
VERDICTS = (BETTER, WORSE, UNCLEAR, TOO_FEW)
SIGNIFICANCE = 0.05
"""The chance that unchanged code gets any verdict of better or worse; half of it for each."""
LEAST_PERCENT = 1.0
"""By default a smaller change gets no verdict: with enough runs, even one too small to matter is significant."""
ROWS_TO_SHARE_NOISE = 10
"""Fewer variances say too little about how alike the rows are."""
_PRIOR_FREEDOMS = np.geomspace(0.1, 100, 200)
"""The weights that are tried for the shared variance, from next to nothing to that of a hundred runs."""
_INVERSE_FREEDOMS = np.linspace(1e-12, 1, 8192)
_PRIOR_SCATTERS = special.polygamma(1, _PRIOR_FREEDOMS / 2)
_MEDIAN_DISTANCE = 0.6745  # of normal noise from its centre, in deviations
# A cluster starts as the densest half, and grows in so many rounds to all within so many of its deviations.
_CLUSTER_ROUNDS = 5
_CLUSTER_REACH = 5


class SampleStatistics(NamedTuple):
    """The values of one side of each comparison, summarised."""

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
        """The difference in standard errors. Without noise, equal values score zero and any others infinity."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where((self.estimate == 0) & (self.error == 0), 0, self.estimate / self.error)

    def p_value(self) -> Floats:
        """The two-sided p-value under Student's t."""
        return np.asarray(2 * special.stdtr(self.freedom, -np.abs(self.score())))

    def interval(self, confidence: float = 0.95) -> tuple[Floats, Floats]:
        """The lower and upper end of the confidence interval."""
        margin = _t_quantiles(self.freedom, (1 + confidence) / 2) * self.error
        return self.estimate - margin, self.estimate + margin


def _t_quantiles(freedom: Floats, share: float) -> Floats:
    """Student's quantile for each of the degrees of freedom. Many are read from a table, which is right to 8 digits."""
    if np.size(freedom) < len(_INVERSE_FREEDOMS):
        return np.asarray(special.stdtrit(freedom, share))
    quantiles = np.exp(np.interp(1 / np.maximum(freedom, 1), _INVERSE_FREEDOMS, _log_quantiles(share)))
    is_below_table = freedom < 1
    quantiles[is_below_table] = special.stdtrit(freedom[is_below_table], share)
    return np.asarray(quantiles)


@lru_cache(maxsize=4)
def _log_quantiles(share: float) -> Floats:
    return np.asarray(np.log(special.stdtrit(1 / _INVERSE_FREEDOMS, share)))


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, with NaN and no warning where the denominator is zero."""
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


def relative_change(ref: Floats, cmp: Floats) -> Floats:
    """cmp/ref - 1, with the sign of the difference even below zero. NaN from a zero reference."""
    return ratio(cmp - ref, np.abs(ref))


def change_deviation(ref: Floats, ref_stdev: Floats, cmp: Floats, cmp_stdev: Floats) -> Floats:
    """The deviation of the relative change. CSIT gives it population deviations."""
    return ratio(np.hypot(ratio(cmp * ref_stdev, ref), cmp_stdev), np.abs(ref))


def welch(ref: SampleStatistics, cmp: SampleStatistics) -> Difference:
    """The difference by Welch's test, in which each side has its own noise. It needs two values a side."""
    ref_size = np.where(ref.size < 2, np.nan, ref.size)
    cmp_size = np.where(cmp.size < 2, np.nan, cmp.size)
    ref_variance = ref.stdev**2 / ref_size
    cmp_variance = cmp.stdev**2 / cmp_size
    variance = ref_variance + cmp_variance
    ref_term = ratio(ref_variance, variance) ** 2 / (ref_size - 1)
    cmp_term = ratio(cmp_variance, variance) ** 2 / (cmp_size - 1)
    # Without any noise, Welch's degrees of freedom are undefined, and Student's stand in.
    freedom = np.where(variance == 0, ref_size + cmp_size - 2, 1 / (ref_term + cmp_term))
    return Difference(cmp.mean - ref.mean, np.sqrt(variance), freedom)


def difference_with_noise(ref: SampleStatistics, cmp: SampleStatistics, noise: Floats, freedom: Floats) -> Difference:
    """The difference if both sides have this noise. That may come from elsewhere, so one value a side is enough."""
    error = noise * np.sqrt(ratio(ref.size + cmp.size, ref.size * cmp.size))
    return Difference(cmp.mean - ref.mean, error, np.where(freedom > 0, freedom, np.nan))


def widened_noise(noise: Floats, freedom: Floats, own: Floats, own_freedom: Floats) -> tuple[Floats, Floats]:
    """A borrowed noise and its degrees of freedom, raised to a side's `own` deviation where that is larger.

    Either may be NaN. The excess is only as certain as the side's few runs, by Satterthwaite's rule.
    """
    borrowed = np.nan_to_num(noise) ** 2
    excess = np.maximum(np.nan_to_num(own) ** 2 - borrowed, 0)
    doubt = np.nan_to_num(ratio(borrowed**2, freedom)) + np.nan_to_num(ratio(excess**2, own_freedom))
    return np.sqrt(borrowed + excess), ratio((borrowed + excess) ** 2, doubt)


def scatter_of_most(values: Floats) -> tuple[float, float]:
    """The centre and the deviation of the values in their densest cluster. Nearly half may lie elsewhere."""
    ordered = np.sort(values)
    half = len(ordered) // 2
    start = int((ordered[half:] - ordered[: len(ordered) - half]).argmin())
    is_near = (values >= ordered[start]) & (values <= ordered[start + half])
    for _ in range(_CLUSTER_ROUNDS):
        centre = float(np.median(values[is_near]))
        deviation = float(np.median(np.abs(values[is_near] - centre))) / _MEDIAN_DISTANCE
        is_near = np.abs(values - centre) <= _CLUSTER_REACH * deviation
    return centre, deviation


def shared_noise(variance: Floats, freedom: Floats) -> tuple[float, float]:
    """The variance that these rows have in common, and how many degrees of freedom it is worth to each.

    The more alike they are, the more it is worth: Smyth, "Linear models and empirical Bayes methods" (2004).
    """
    is_usable = (variance > 0) & (freedom > 0)
    if is_usable.sum() < ROWS_TO_SHARE_NOISE:
        return 0.0, 0.0
    half = freedom[is_usable] / 2
    # The logarithms of the variances, freed of their bias, scatter by chance and by real differences between rows.
    logs = np.log(variance[is_usable]) - special.digamma(half) + np.log(half)
    halves, counts = np.unique(half, return_counts=True)  # they are few, and polygamma is slow
    excess = logs.var(ddof=1) - np.average(special.polygamma(1, halves), weights=counts)
    # The prior that explains the excess, but worth no more than half of all the rows' own freedom.
    prior = _PRIOR_FREEDOMS[np.abs(_PRIOR_SCATTERS - excess).argmin()]
    prior = min(prior, half.sum())
    return float(np.exp(logs.mean() + special.digamma(prior / 2) - np.log(prior / 2))), float(prior)


def moderated_variance(variance: Floats, freedom: Floats, shared: tuple[float, float]) -> tuple[Floats, Floats]:
    """Each row's variance and degrees of freedom, once it has drawn on `shared_noise`."""
    common, worth = shared
    return ratio(variance * freedom + common * worth, freedom + worth), freedom + worth


def adjust_for_multiple_tests(p_values: Floats, limit: float = 1.0) -> Floats:
    """The p-values after Benjamini and Hochberg's correction for their number. Those that are NaN do not count.

    Only results up to `limit` are exact, which spares sorting the larger p-values.
    """
    is_unknown = np.isnan(p_values)
    small = np.flatnonzero(p_values <= limit)
    order = small[np.argsort(p_values[small])]
    scaled = p_values[order] * np.count_nonzero(~is_unknown) / np.arange(1, len(order) + 1)
    result = np.where(is_unknown, np.nan, 1.0)
    result[order] = np.minimum(1, np.minimum.accumulate(scaled[::-1])[::-1])
    return result


def verdicts(
    ref: Floats,
    cmp: Floats,
    p_values: Floats,
    higher_is_better: Mask,
    least_percent: Floats | float = LEAST_PERCENT,
    significance: float = SIGNIFICANCE,
) -> NDArray[np.str_]:
    """One of VERDICTS for each two-sided p-value, allowing for their number."""
    return np.array(VERDICTS).take(verdict_codes(ref, cmp, p_values, higher_is_better, least_percent, significance))


def verdict_codes(
    ref: Floats,
    cmp: Floats,
    p_values: Floats,
    higher_is_better: Mask,
    least_percent: Floats | float = LEAST_PERCENT,
    significance: float = SIGNIFICANCE,
) -> Positions:
    """`verdicts` as places in VERDICTS.

    Each direction is corrected by itself, or many gains would make a chance loss look real.
    """
    gain = np.where(higher_is_better, cmp - ref, ref - cmp)
    is_large = np.abs(gain) * 100 >= least_percent * np.abs(ref)
    limit = significance / 2

    def is_clear(went_this_way: Mask) -> Mask:
        one_sided = np.where(went_this_way, p_values / 2, 1 - p_values / 2)
        return np.asarray(is_large & went_this_way & (adjust_for_multiple_tests(one_sided, limit) <= limit))

    cases = {TOO_FEW: np.isnan(p_values), BETTER: is_clear(gain > 0), WORSE: is_clear(gain < 0)}
    return np.select(list(cases.values()), list(map(VERDICTS.index, cases)), VERDICTS.index(UNCLEAR))
