"""The change, its interval and the verdict of each pair of series."""

from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.queries.comparisons.like_noise import like_noise
from benchlake.etl.queries.comparisons.noise import moderated_deviations, trend_baselines, trend_spread, trends_of
from benchlake.etl.snapshot.tables import Snapshot
from benchlake.models.arrays import Floats, Mask, Positions
from benchlake.models.baselines import tail_p_values
from benchlake.models.comparison import (
    SIGNIFICANCE,
    TOO_FEW,
    UNCLEAR,
    VERDICTS,
    Difference,
    SampleStatistics,
    change_deviation,
    difference_with_noise,
    ratio,
    relative_change,
    verdict_codes,
    welch,
    widened_noise,
)

JUDGED_COLUMNS = ("series_index", "metric", "better", "mean", "stdev", "n")
"""Those of a side's series that `judge_pairs` reads."""
NOISE_SOURCES = ("its trend", "tests like it", "the other side")
"""Where a row with a single run on a side gets its noise: from the first of these that has any."""
FEWEST_RUNS_ALONE = 3
"""With nothing to borrow, a side needs this many runs for its spread to serve the other too."""
_DOUBTFUL_SCORE = 3
"""A single run that lies so many errors out, and still falls short of a verdict, needs another run to clear it."""
_SHIFT_DEVIATIONS = 2
"""Like tests have moved together if their common change is over this many times the noise of one run."""
_UNCLEAR = VERDICTS.index(UNCLEAR)


class _Borrowed(NamedTuple):
    """For each row, what holds under a borrowed noise. The error is above zero only where there is one."""

    difference: Difference
    p_values: Floats
    source: pl.Series


def judge_pairs(snapshot: Snapshot, ref: pl.DataFrame, cmp: pl.DataFrame, least_percent: float) -> pl.DataFrame:
    """The change, its interval, the p-value and the verdict of each pair.

    `ref` and `cmp` are rows of `Side.series`, pair by pair.
    """
    before = _sample(ref)
    after = _sample(cmp)
    own = welch(before, after)
    borrowed = _under_borrowed_noise(snapshot, ref["series_index"], cmp["series_index"], before, after)
    is_borrowed = borrowed.difference.error > 0
    difference = Difference(*(np.where(is_borrowed, *parts) for parts in zip(borrowed.difference, own, strict=True)))
    p_values = np.where(is_borrowed, borrowed.p_values, own.p_value())
    is_from_own_runs = ~is_borrowed | borrowed.source.eq_missing(NOISE_SOURCES[-1]).to_numpy()
    cautious = _cautious_p_values(snapshot, ref, before, after, np.where(is_from_own_runs, p_values, np.nan))
    chance = np.fmax(p_values, cautious)
    low, high = difference.interval()
    deviation = change_deviation(before.mean, ref["stdev"].to_numpy(), after.mean, cmp["stdev"].to_numpy())
    is_without_trend = borrowed.source.is_in(NOISE_SOURCES[1:]).fill_null(False).to_numpy()
    change = 100 * relative_change(before.mean, after.mean)
    # The verdict must also hold under the cautious p-value, which is not shown.
    found = _verdicts(cmp, before, after, chance, is_without_trend, least_percent)
    is_doubtful = (np.abs(difference.score()) > _DOUBTFUL_SCORE) & ~(np.abs(change) < least_percent)
    found[(found == _UNCLEAR) & is_without_trend & is_doubtful] = VERDICTS.index(TOO_FEW)
    columns = {
        "change_percent": change,
        "change_stdev": 100 * deviation,
        "change_low": 100 * ratio(low, np.abs(before.mean)),
        "change_high": 100 * ratio(high, np.abs(before.mean)),
        "error_percent": 100 * ratio(difference.error, np.abs(before.mean)),
        "p_value": p_values,
        "verdict": pl.Series(VERDICTS).gather(found),
        "chance": chance,
        "borrowed_noise": is_borrowed,
        "noise_from": borrowed.source,
    }
    return pl.DataFrame(columns, nan_to_null=True)


def _verdicts(
    cmp: pl.DataFrame,
    before: SampleStatistics,
    after: SampleStatistics,
    p_values: Floats,
    is_without_trend: Mask,
    least_percent: float,
) -> Positions:
    """The verdicts as places in VERDICTS, after the correction for the number of rows.

    Many real changes in one metric loosen that for all. So a single run without a trend must also pass it among the
    other such rows of its own metric.
    """
    is_higher = (cmp["better"] == "higher").to_numpy()
    found = verdict_codes(before.mean, after.mean, p_values, is_higher, least_percent)
    by_metric = cmp.select("metric").with_row_index().filter(is_without_trend).group_by("metric").agg("index")
    for rows in (each.to_numpy() for each in by_metric["index"]):
        if (found[rows] != _UNCLEAR).any():
            alone = verdict_codes(before.mean[rows], after.mean[rows], p_values[rows], is_higher[rows], least_percent)
            found[rows[alone == _UNCLEAR]] = _UNCLEAR
    return found


def _sample(side: pl.DataFrame) -> SampleStatistics:
    """A side's figures with the sample deviation, which significance tests need, in place of the population's."""
    size = side["n"].to_numpy().astype(float)
    return SampleStatistics(side["mean"].to_numpy(), side["stdev"].to_numpy() * np.sqrt(ratio(size, size - 1)), size)


def _under_borrowed_noise(
    snapshot: Snapshot, ref: pl.Series, cmp: pl.Series, before: SampleStatistics, after: SampleStatistics
) -> _Borrowed:
    """Judge the rows with a single run on a side by the first of NOISE_SOURCES, and by the other side's spread."""
    is_single = np.minimum(before.size, after.size) < 2
    magnitude = _magnitude(before, after)
    noise, freedom, past_scores = _trend_noise(snapshot, ref, cmp, np.flatnonzero(is_single))
    has_trend = noise > 0
    shift = np.zeros(len(ref))
    if len(rest := np.flatnonzero(is_single & ~has_trend)):
        changes = ratio(after.mean - before.mean, magnitude)[rest]
        noise[rest], freedom[rest], shift[rest] = like_noise(snapshot, cmp.gather(rest), changes)
    has_noise = noise > 0

    runs = np.maximum(before.size, after.size)
    is_usable = is_single & (has_noise | (runs >= FEWEST_RUNS_ALONE))
    spread = np.where(is_usable, ratio(np.fmax(before.stdev, after.stdev), magnitude), np.nan)
    noise, freedom = widened_noise(noise, freedom, spread, runs - 1)
    difference = difference_with_noise(before, after, noise * magnitude, freedom)
    p_values = difference.p_value()
    rows = np.flatnonzero(has_trend & (difference.error > 0))
    p_values[rows] = np.maximum(p_values[rows], tail_p_values(difference.score()[rows], past_scores))

    # One run a side cannot tell a change of all tests from another machine or day. Only a change beyond theirs counts.
    rows = np.flatnonzero(shift)
    _, error, freedom = difference
    beyond_shift = Difference((difference.estimate - shift * magnitude)[rows], error[rows], freedom[rows]).p_value()
    is_shifted = np.abs(shift[rows]) > _SHIFT_DEVIATIONS * noise[rows]
    cannot_tell = is_shifted & (p_values[rows] <= SIGNIFICANCE) & (beyond_shift * len(rows) > SIGNIFICANCE)
    p_values[rows] = np.maximum(p_values[rows], beyond_shift)
    difference.error[rows[cannot_tell]] = np.nan

    is_borrowed = difference.error > 0
    places = np.select([~is_borrowed, has_trend, has_noise], [len(NOISE_SOURCES), 0, 1], 2)
    return _Borrowed(difference, p_values, pl.Series([*NOISE_SOURCES, None]).gather(places))


def _trend_noise(snapshot: Snapshot, ref: pl.Series, cmp: pl.Series, rows: Positions) -> tuple[Floats, Floats, Floats]:
    """The noise and its freedom for those of `rows` that have a trend, or else NaN; and the trends' past scores."""
    noise = np.full(len(ref), np.nan)
    freedom = np.full(len(ref), np.nan)
    of_ref, ref_trends = trends_of(snapshot, ref.gather(rows))
    of_cmp, cmp_trends = trends_of(snapshot, cmp.gather(rows))
    # Where both sides have a trend, the reference's is used.
    chosen = np.full(len(rows), -1)
    chosen[of_cmp] = cmp_trends
    chosen[of_ref] = ref_trends
    rows = rows[chosen >= 0]
    trend = trend_baselines(snapshot, chosen[chosen >= 0])
    noise[rows] = ratio(trend.noise, np.abs(trend.level))
    freedom[rows] = trend.freedom
    return noise, freedom, trend.scores


def _cautious_p_values(
    snapshot: Snapshot, ref: pl.DataFrame, before: SampleStatistics, after: SampleStatistics, p_values: Floats
) -> Floats:
    """For rows that look changed, the p-value under the noise that their trend and their peers show. Otherwise NaN.

    A few runs can agree by chance, above all where values are rounded or fall into two bands. Among thousands of rows
    some always do, and Welch's test alone takes these for certain changes.
    """
    magnitude = _magnitude(before, after)
    freedom = before.size + after.size - 2
    squares = np.nansum([side.stdev**2 * (side.size - 1) for side in (before, after)], axis=0)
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
