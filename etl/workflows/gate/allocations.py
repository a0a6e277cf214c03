"""Allocations: they are counted and not timed, so a clear rise needs no noise, and a fraction of one is no change."""

import polars as pl

from benchlake.etl.workflows.gate.gaps import SUSPECT_PERCENT
from benchlake.etl.workflows.gate.sides import ReferenceKind
from benchlake.models.alerts.counts import ALLOCATIONS, is_too_small
from benchlake.models.comparison import BETTER, TOO_FEW, UNCLEAR, WORSE


def with_allocation_rules(series: pl.DataFrame, points: pl.DataFrame, against: ReferenceKind) -> pl.DataFrame:
    """Judged series, with the verdicts on their allocations corrected.

    A count that is too few to judge is worse if it is over SUSPECT_PERCENT above every value of the reference.
    """
    roles = ["ref"] if against == "parent" else ["history", "other_cpu"]
    earlier = points.filter(pl.col("role").is_in(roles)).group_by("row").agg(most=pl.col("value").max(), runs=pl.len())
    most = pl.col("most")
    now = pl.col("cmp_mean")
    is_large = 100 * (now - most) > pl.max_horizontal("least_percent", SUSPECT_PERCENT) * most
    has_risen = (pl.col("verdict") == TOO_FEW) & (pl.col("metric") == ALLOCATIONS) & is_large & ~is_too_small(most, now)
    figures = {
        "verdict": pl.lit(WORSE),
        "ref_mean": most,
        "ref_n": pl.col("runs"),
        "change_percent": pl.when(most > 0).then(100 * (now / most - 1)),
    }
    is_fraction = pl.col("verdict").is_in([WORSE, BETTER]) & is_too_small(pl.col("ref_mean"), now)
    return (
        series.join(earlier, "row", "left", maintain_order="left")
        .with_columns(pl.when(has_risen).then(new).otherwise(name).alias(name) for name, new in figures.items())
        .with_columns(
            verdict=pl.when(is_fraction).then(pl.lit(UNCLEAR)).otherwise("verdict"),
            far_worse=pl.col("far_worse") & ~is_fraction,
        )
        .select(series.columns)
    )
