"""The runs of a trend that are not its noise: the newest ones that are worse but not yet a new level, and a spike."""

import polars as pl

from benchlake.models.baselines import LEAST_RUNS, RUNS_TO_TELL_SPIKES

_NOISE_WIDTHS = 2
"""How much worse a pending run is. One that is worse by chance only makes the gate ask a little more of a branch."""
_HINT_WIDTHS = 0.5
"""A newest run that is this much worse may be a small regression that noise has masked."""
_AGREEING_WIDTHS = 4
"""Two runs at one level are seldom further apart."""
_WIDTH_OF_MEDIAN_STEP = 1.048
"""Turns the median distance between neighbouring values into a deviation. A step or a spike does not widen it."""
_SPIKE_TIMES = 8
_SPIKE_SHARE = 0.2
"""A lone spike is that many times as far out as any other run, and off by this share of the level."""


def with_pending(rows: pl.DataFrame, history: pl.DataFrame) -> pl.DataFrame:
    """Adds four flags to the points of a trend, which have an `effect`. `rows` have the `level` of each series.

    is_pending: it and all later runs are worse than the level.
    is_base: it shows what a branch cut today starts from, where that may be worse than the level.
    is_set_aside: it is pending or a lone spike, in a history so short or steady that it would pass for noise.
    is_new_gain: it is the newest run, and clearly better than the level.
    """
    value = pl.col("adjusted")
    width = pl.col("width")
    least = pl.col("least")
    loss = (value - pl.col("level")) * pl.when(better="lower").then(1).otherwise(-1)
    is_worse = (loss > pl.max_horizontal(_NOISE_WIDTHS * width, least)).fill_null(False)
    tolerance = pl.max_horizontal(_AGREEING_WIDTHS * width, least)
    agrees = (value - value.last().over("row")).abs() <= tolerance
    is_hint = pl.col("row").is_last_distinct() & (loss > _HINT_WIDTHS * width)
    hides_strays = (pl.len().over("row") < RUNS_TO_TELL_SPIKES) | (width == 0)
    is_stray = pl.col("is_pending") | pl.col("is_spike")
    return (
        history.join(rows.select("row", "level", "better", "least_percent"), "row", maintain_order="left")
        .with_columns(adjusted=pl.col("value") / pl.col("effect"))
        .with_columns(
            width=_WIDTH_OF_MEDIAN_STEP * value.diff().abs().quantile(0.5, "lower").over("row"),
            least=pl.col("least_percent") / 100 * pl.col("level").abs(),
            median=value.median().over("row"),
        )
        .with_columns(is_worse=is_worse, distance=(value - pl.col("median")).abs())
        .with_columns(
            is_pending=(~pl.col("is_worse")).cum_sum(reverse=True).over("row") == 0, is_spike=_is_lone_spike()
        )
        .select(
            *history.columns,
            "is_pending",
            is_base=(pl.col("is_pending") & agrees) | is_hint,
            is_new_gain=pl.col("row").is_last_distinct() & (-loss > tolerance),
            is_set_aside=is_stray & hides_strays & ((~is_stray).sum().over("row") >= LEAST_RUNS),
        )
    )


def _is_lone_spike() -> pl.Expr:
    """A count that is mostly zero has no spikes: any other value is off by its whole level."""
    distance = pl.col("distance")
    median = pl.col("median")
    is_far = distance * _SPIKE_TIMES >= distance.max()
    return (is_far & (is_far.sum() == 1)).over("row") & (median > 0) & (distance > _SPIKE_SHARE * median)
