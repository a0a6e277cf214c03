"""Changes so large that they need no knowledge of a series' noise."""

import polars as pl

from benchlake.models.baselines import RUNS_TO_TELL_SPIKES
from benchlake.models.comparison import TOO_FEW, UNCLEAR, WORSE

FAR_FACTOR = 2.5
"""A shared runner's noise, or another CPU model of its pool, is taken to explain less than this many times."""
_NEWEST_RUNS = 5
"""Their median is a level that a spike or two do not move."""
_RUNS_TO_TRUST_ZERO = 3
"""Any count is many times zero, so a zero must be the rule before a rise from it is far worse."""


def with_far_worse(series: pl.DataFrame, points: pl.DataFrame, *, is_branch: bool) -> pl.DataFrame:
    """Judged series, with the verdict `worse` and `far_worse` set where a short trend left such a change open.

    A series without history on the build's CPU model is held against the slowest of the other models.
    """
    is_lower = pl.col("better") == "lower"
    way = pl.when(is_lower).then(1).otherwise(-1)
    cost = pl.col("value") * way
    past = (
        points.filter(pl.col("role").is_in(["history", "other_cpu"]))
        .join(series.select("row", "better"), "row", maintain_order="left")
        .group_by("row", "cpu")
        .agg(level=cost.tail(_NEWEST_RUNS).median(), newest=cost.last(), worst=cost.max(), runs=pl.len())
        .group_by("row")
        .agg(pl.col("level", "newest", "worst").max(), pl.col("runs").sort_by("level").last())
    )
    runs, before, after = map(pl.col, ("runs", "before", "cmp_mean"))
    # A branch is not blamed for what the main branch's newest run already had.
    level = pl.max_horizontal("level", "newest") if is_branch else pl.col("level")
    # A few noisy runs can leave any change unclear. It must then be far beyond them all.
    is_unclear = (pl.col("verdict") == UNCLEAR) & (runs < RUNS_TO_TELL_SPIKES)
    reference = pl.when(verdict=TOO_FEW).then(level).when(is_unclear).then("worst") * way
    is_far = pl.when(is_lower).then(after > FAR_FACTOR * before).otherwise(FAR_FACTOR * after < before)
    has_scale = (before > 0) | ((pl.col("worst") == 0) & (runs >= _RUNS_TO_TRUST_ZERO) & is_lower & (before == 0))
    is_large = 100 * (after - before).abs() >= pl.col("least_percent") * before
    figures = {
        "verdict": pl.lit(WORSE),
        "ref_mean": before,
        "ref_n": runs.clip(upper_bound=_NEWEST_RUNS),
        "change_percent": pl.when(before > 0).then(100 * (after / before - 1)),
    }
    return (
        series.join(past, "row", "left", maintain_order="left")
        .with_columns(before=reference)
        .with_columns(far_worse=(is_far & has_scale & is_large).fill_null(False))
        .with_columns(pl.when("far_worse").then(new).otherwise(name).alias(name) for name, new in figures.items())
        .select(*series.columns, "far_worse")
    )
