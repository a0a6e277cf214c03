"""A branch against the main branch's newest runs, which may have changed in a way that the trend does not yet show."""

import polars as pl

from benchlake.etl.workflows.gate.trend import TrendFit
from benchlake.etl.workflows.gate.verdicts import give_verdicts
from benchlake.models.comparison import WORSE

LEAST_SHARE_OF_LONE_RUN = 1 / 3
"""One bad run on the main branch may be a spike, so it excuses only a branch that shows this much of its change."""
_LEAST_SHARE_OF_GAIN = 1 / 2
"""A branch that shows less of the main branch's newest gain is nearer to the trend than to the new value."""


def excuse_inherited_regressions(
    judged: pl.DataFrame, rows: pl.DataFrame, points: pl.DataFrame, trend: TrendFit
) -> pl.DataFrame:
    """Judge again, against the branch's base, each regression that the base may have had already.

    The base is the main branch's newest runs. A series that is no worse than those gets `inherited`.
    """
    base = trend.history.filter("is_base")
    doubtful = _possibly_inherited(judged, base, trend.history)
    if doubtful.is_empty():
        return judged
    base_as_parent = base.select(points.columns).with_columns(role=pl.lit("ref"))
    both_sides = pl.concat([points.filter(role="cmp"), base_as_parent]).join(doubtful, "row", "semi")
    # These series have their trend's noise, so no trials are read.
    against_base = give_verdicts(rows, both_sides, "parent", trend, read_trials=pl.DataFrame.clear)
    against_base = against_base.join(doubtful, "row", "semi").with_columns(inherited=pl.col("verdict") != WORSE)
    return pl.concat([judged.join(doubtful, "row", "anti"), against_base]).sort("row")


def note_missed_gains(judged: pl.DataFrame, trend: TrendFit) -> pl.DataFrame:
    """Add `newest_main`: the value of the main branch's newest run, where that is a gain which the branch lacks.

    It is null for a series that is worse anyway. A missed gain does not fail the branch.
    """
    gains = trend.history.filter("is_new_gain").select("row", newest_main="value")
    is_missed = (_share_of_change("newest_main") < _LEAST_SHARE_OF_GAIN) & (pl.col("verdict") != WORSE)
    return judged.join(gains, "row", "left", maintain_order="left").with_columns(pl.when(is_missed).then("newest_main"))


def _possibly_inherited(judged: pl.DataFrame, base: pl.DataFrame, history: pl.DataFrame) -> pl.DataFrame:
    """The worse series whose base has several bad runs, or one whose change the branch shares in part."""
    base_levels = base.group_by("row").agg(base=(pl.col("value") / pl.col("effect")).mean())
    bad_runs = history.group_by("row").agg(bad_runs=pl.col("is_pending").sum())
    return (
        judged.filter(verdict=WORSE)
        .join(base_levels, "row")
        .join(bad_runs, "row")
        .filter((pl.col("bad_runs") > 1) | (_share_of_change("base") >= LEAST_SHARE_OF_LONE_RUN))
    )


def _share_of_change(column: str) -> pl.Expr:
    """Where the branch's value lies between the trend (0) and the value in `column` (1)."""
    return (pl.col("cmp_mean") - pl.col("ref_mean")) / (pl.col(column) - pl.col("ref_mean"))
