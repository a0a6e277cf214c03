"""The change, its interval and the verdict of each pair of series."""

import numpy as np
import polars as pl

from benchlake.etl.queries.comparisons.noise import moderated_deviations, trend_baselines, trend_spread, trends_of
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Floats
from benchlake.models.baselines import tail_p_values
from benchlake.models.comparison import (
    SIGNIFICANCE,
    Difference,
    SampleStatistics,
    change_deviation,
    difference_with_noise,
    ratio,
    relative_change,
    verdicts,
    welch,
)


def judge_pairs(snapshot: Snapshot, ref: pl.DataFrame, cmp: pl.DataFrame, least_percent: float) -> pl.DataFrame:
    """The change, its interval, the p-value and the verdict of each pair.

    `ref` and `cmp` are rows of `Side.series`, pair by pair.
    """
    before = _sample(ref)
    after = _sample(cmp)
    own = welch(before, after)
    borrowed, tails = _under_trend_noise(snapshot, ref["series_index"], cmp["series_index"], before, after)
    is_borrowed = borrowed.error > 0
    difference = Difference(*(np.where(is_borrowed, *parts) for parts in zip(borrowed, own, strict=True)))
    p_values = np.maximum(difference.p_value(), tails)
    cautious = _cautious_p_values(snapshot, ref, before, after, np.where(is_borrowed, np.nan, p_values))
    low, high = difference.interval()
    deviation = change_deviation(before.mean, ref["stdev"].to_numpy(), after.mean, cmp["stdev"].to_numpy())
    is_higher = (cmp["better"] == "higher").to_numpy()
    columns = {
        "change_percent": 100 * relative_change(before.mean, after.mean),
        "change_stdev": 100 * deviation,
        "change_low": 100 * ratio(low, np.abs(before.mean)),
        "change_high": 100 * ratio(high, np.abs(before.mean)),
        "p_value": p_values,
        # The verdict must also hold under the cautious p-value, which is not shown.
        "verdict": verdicts(before.mean, after.mean, np.fmax(p_values, cautious), is_higher, least_percent),
        "borrowed_noise": is_borrowed,
    }
    return pl.DataFrame(columns, nan_to_null=True)


def _sample(side: pl.DataFrame) -> SampleStatistics:
    """A side's figures with the sample deviation, which significance tests need, in place of the population's."""
    size = side["n"].to_numpy().astype(float)
    return SampleStatistics(side["mean"].to_numpy(), side["stdev"].to_numpy() * np.sqrt(ratio(size, size - 1)), size)


def _under_trend_noise(
    snapshot: Snapshot, ref: pl.Series, cmp: pl.Series, before: SampleStatistics, after: SampleStatistics
) -> tuple[Difference, Floats]:
    """For rows with a single run on a side, the difference under the trend's noise, and its p-value under its tails."""
    noise = np.full(len(ref), np.nan)
    freedom = np.full(len(ref), np.nan)
    tails = np.zeros(len(ref))
    single_runs = np.flatnonzero(np.minimum(before.size, after.size) < 2)
    of_ref, ref_trends = trends_of(snapshot, ref.gather(single_runs))
    of_cmp, cmp_trends = trends_of(snapshot, cmp.gather(single_runs))
    # Where both sides have a trend, the reference's is used.
    places, first = np.unique(np.concatenate([of_ref, of_cmp]), return_index=True)
    rows = single_runs[places]
    trend = trend_baselines(snapshot, np.concatenate([ref_trends, cmp_trends])[first])
    noise[rows] = ratio(trend.noise, np.abs(trend.level))
    freedom[rows] = trend.freedom
    difference = difference_with_noise(before, after, noise * _magnitude(before, after), freedom)
    rows = np.flatnonzero(difference.error > 0)
    tails[rows] = tail_p_values(difference.score()[rows], trend.scores)
    return difference, tails


def _cautious_p_values(
    snapshot: Snapshot, ref: pl.DataFrame, before: SampleStatistics, after: SampleStatistics, p_values: Floats
) -> Floats:
    """For rows that look changed, the p-value under the noise that their trend and their peers show. Otherwise NaN.

    A few runs can agree by chance, above all where values are rounded or fall into two bands. Among thousands of rows
    some always do, and Welch's test alone takes these for certain changes.
    """
    magnitude = _magnitude(before, after)
    freedom = before.size + after.size - 2
    squares = before.stdev**2 * (before.size - 1) + after.stdev**2 * (after.size - 1)
    noise = moderated_deviations(ratio(squares, freedom * magnitude**2), freedom, ref["metric"])
    rows = np.flatnonzero(p_values <= SIGNIFICANCE)
    places, trends = trends_of(snapshot, ref["series_index"].gather(rows))
    noise[rows[places]] = np.fmax(noise[rows[places]], trend_spread(snapshot, trends))
    cautious = np.full(len(ref), np.nan)
    difference = difference_with_noise(before, after, noise * magnitude, freedom)
    cautious[rows] = Difference(*(part[rows] for part in difference)).p_value()
    return cautious


def _magnitude(before: SampleStatistics, after: SampleStatistics) -> Floats:
    """The size that relative noise refers to: the mean of both sides, so that swapping them changes nothing."""
    return np.asarray((np.abs(before.mean) + np.abs(after.mean)) / 2)
