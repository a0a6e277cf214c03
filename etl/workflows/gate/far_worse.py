"""A short trend: changes so large that they count without any knowledge of a series' noise."""

import polars as pl

from benchlake.etl.workflows.gate.series_rows import LOSS_SIGN
from benchlake.models.baselines import RUNS_TO_TELL_SPIKES
from benchlake.models.comparison import TOO_FEW, UNCLEAR, WORSE

FAR_FACTOR = 2.5
"""The noise of a shared runner, or another CPU model of its pool, is taken to change a value by less than this."""
_NEWEST_RUNS = 5
"""The median of this many runs is a level that a spike or two do not move."""
_RUNS_TO_TRUST_ZERO = 3
"""Any count is many times zero, so a rise from zero is far worse only if this many runs were all zero."""


def with_far_worse(series: pl.DataFrame, points: pl.DataFrame, *, is_branch: bool) -> pl.DataFrame:
    """Add `far_worse` to judged series: true where a short trend gave no verdict on a change of over FAR_FACTOR.

    Those series get the verdict `worse`, and the figures of the level that they were compared with.
    """
    before = pl.col("before")
    figures = {
        "verdict": pl.lit(WORSE),
        "ref_mean": before,
        "ref_n": pl.col("runs").clip(upper_bound=_NEWEST_RUNS),
        "change_percent": pl.when(before > 0).then(100 * (pl.col("cmp_mean") / before - 1)),
    }
    return (
        series.join(_past_costs(series, points), "row", "left", maintain_order="left")
        .with_columns(before=_reference(is_branch=is_branch))
        .with_columns(far_worse=_is_far_worse())
        .with_columns(pl.when("far_worse").then(new).otherwise(name).alias(name) for name, new in figures.items())
        .select(*series.columns, "far_worse")
    )


def _past_costs(series: pl.DataFrame, points: pl.DataFrame) -> pl.DataFrame:
    """The `level`, `newest` and `worst` value of each series' earlier `runs`, signed so that more is worse.

    A series without a history on the build's CPU model gets those of the slowest other model.
    """
    cost = pl.col("value") * LOSS_SIGN
    return (
        points.filter(pl.col("role").is_in(["history", "other_cpu"]))
        .join(series.select("row", "better"), "row", maintain_order="left")
        .group_by("row", "cpu")
        .agg(level=cost.tail(_NEWEST_RUNS).median(), newest=cost.last(), worst=cost.max(), runs=pl.len())
        .group_by("row")
        .agg(pl.col("level", "newest", "worst").max(), pl.col("runs").sort_by("level").last())
    )


def _reference(*, is_branch: bool) -> pl.Expr:
    """The earlier value to compare with, or null for a series whose verdict stands."""
    # A branch is not blamed for what the main branch's newest run already had.
    level = pl.max_horizontal("level", "newest") if is_branch else pl.col("level")
    # A few noisy runs can leave any change unclear. It must then be far beyond them all.
    is_unclear = (pl.col("verdict") == UNCLEAR) & (pl.col("runs") < RUNS_TO_TELL_SPIKES)
    return pl.when(verdict=TOO_FEW).then(level).when(is_unclear).then("worst") * LOSS_SIGN


def _is_far_worse() -> pl.Expr:
    before = pl.col("before")
    after = pl.col("cmp_mean")
    is_cost = pl.col("better") == "lower"
    is_far = pl.when(is_cost).then(after > FAR_FACTOR * before).otherwise(FAR_FACTOR * after < before)
    was_always_zero = is_cost & (before == 0) & (pl.col("worst") == 0) & (pl.col("runs") >= _RUNS_TO_TRUST_ZERO)
    is_large = 100 * (after - before).abs() >= pl.col("least_percent") * before
    return (is_far & ((before > 0) | was_always_zero) & is_large).fill_null(False)
