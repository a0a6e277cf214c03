"""The trend: each series' level and noise in the main branch's runs before the build."""

from typing import NamedTuple

import numpy as np
import polars as pl

from benchlake.etl.workflows.gate.pending import flag_history
from benchlake.etl.workflows.gate.series_rows import align_with_rows
from benchlake.models.arrays import Floats
from benchlake.models.baselines import baselines
from benchlake.models.comparison import SampleStatistics, ratio
from benchlake.models.detection.siblings import without_host_effects
from benchlake.models.detection.stretches import Stretches


class TrendFit(NamedTuple):
    sample: SampleStatistics
    """Each series' current level on the average machine, its noise, and the number of runs at that level."""
    freedom: Floats
    """The degrees of freedom of the noise."""
    points: pl.DataFrame
    """The points that were fitted, with two more columns.

    score: how far the point lies from its level, in units of the noise.
    effect: the factor by which the point's machine differs from the average one.
    """
    history: pl.DataFrame
    """All points of the history, including those that were set aside, with the flags of `flag_history`."""


def fit_trend(rows: pl.DataFrame, history: pl.DataFrame) -> TrendFit:
    """Fit each series' level and noise, without the runs that would distort them."""
    sample, freedom, points = _fit(rows, history)
    flagged = flag_history(rows.with_columns(level=sample.mean), points)
    is_fitted = ~flagged["is_set_aside"]
    if not is_fitted.all():
        sample, freedom, points = _fit(rows, history.filter(is_fitted))
    # Pending runs lose their scores. Otherwise an unconfirmed regression of many tests would look like a lab with
    # heavy tails, and hide the next regression.
    is_pending = flagged["is_pending"].filter(is_fitted)
    return TrendFit(sample, freedom, points.with_columns(score=pl.when(~is_pending).then("score")), flagged)


def host_effect(rows: pl.DataFrame, points: pl.DataFrame, trend: TrendFit) -> Floats:
    """For each series, the factor by which the machines of `points` differ from the average one. 1 if unknown."""
    by_host = trend.points.group_by("row", "hosts").agg(pl.col("effect").median())
    by_series = points.join(by_host, ["row", "hosts"]).group_by("row").agg(pl.col("effect").mean())
    (effect,) = align_with_rows(rows, by_series)
    return np.nan_to_num(effect, nan=1)


def _fit(rows: pl.DataFrame, points: pl.DataFrame) -> tuple[SampleStatistics, Floats, pl.DataFrame]:
    """The first three fields of a TrendFit to these points, which are sorted by `row`."""
    fitted_rows, counts = np.unique(points["row"].to_numpy(), return_counts=True)
    series = Stretches.of(counts)
    measured = points["value"].to_numpy()
    machines = points.select(pl.struct("testbed", "hosts").rank("dense")).to_series().to_numpy().astype(np.intp)
    adjusted = without_host_effects(measured, series, machines) if len(measured) else measured
    fit = baselines(adjusted, series)
    figures = {"row": fitted_rows, "level": fit.level, "noise": fit.noise, "size": fit.size, "freedom": fit.freedom}
    level, noise, size, freedom = align_with_rows(rows, pl.DataFrame(figures))
    scored = points.with_columns(score=fit.scores, effect=np.nan_to_num(ratio(measured, adjusted), nan=1))
    return SampleStatistics(level, noise, np.nan_to_num(size)), freedom, scored
