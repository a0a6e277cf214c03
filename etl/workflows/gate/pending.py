"""Finding the runs of a history that are not noise: a lone spike, and the newest runs if they have left the level.

A *pending* run is one of the newest runs, which are all worse than the level but too few to be a new level.
A *width* is a series' noise, as estimated from the distances between its neighbouring values.
"""

import polars as pl

from benchlake.etl.workflows.gate.series_rows import LOSS_SIGN
from benchlake.models.baselines import LEAST_RUNS, RUNS_TO_TELL_SPIKES

_PENDING_WIDTHS = 2
"""How much worse a pending run is. This can be low: a run that is worse by chance changes little for a branch."""
_HINT_WIDTHS = 0.5
"""A newest run that is this much worse may be a small regression that noise has masked."""
_AGREEING_WIDTHS = 4
"""Two runs at one level are seldom further apart."""
_WIDTH_OF_MEDIAN_STEP = 1.048
"""Turns the median distance between neighbouring values into a deviation. A step or a spike does not widen it."""
_SPIKE_TIMES = 8
"""A lone spike lies over this many times as far from the median as any other run, so the others cannot explain it."""
_SPIKE_SHARE = 0.2
"""It also lies over this share of the median away, so that a small wobble in a very steady series is no spike."""


def flag_history(rows: pl.DataFrame, history: pl.DataFrame) -> pl.DataFrame:
    """`history` with four flags for each point. Its points need an `effect`, and `rows` a `level`.

    is_pending: this run and all later ones are worse than the level.
    is_base: it shows what a branch that is cut today starts from, where that may be worse than the level.
    is_new_gain: it is the newest run, and clearly better than the level.
    is_set_aside: it is pending or a lone spike, in a history so short or steady that a fit would take it for noise.
    """
    value = pl.col("adjusted")
    width = pl.col("width")
    least = pl.col("least")
    loss = (value - pl.col("level")) * LOSS_SIGN
    is_newest = pl.col("row").is_last_distinct()

    is_worse = (loss > pl.max_horizontal(_PENDING_WIDTHS * width, least)).fill_null(False)
    is_pending = (~pl.col("is_worse")).cum_sum(reverse=True).over("row") == 0
    tolerance = pl.max_horizontal(_AGREEING_WIDTHS * width, least)
    agrees_with_newest = (value - value.last().over("row")).abs() <= tolerance
    is_hint = is_newest & (loss > _HINT_WIDTHS * width)
    return (
        _with_widths(rows, history)
        .with_columns(is_worse=is_worse, distance=(value - pl.col("median")).abs())
        .with_columns(is_pending=is_pending, is_spike=_is_lone_spike())
        .select(
            *history.columns,
            "is_pending",
            is_base=(pl.col("is_pending") & agrees_with_newest) | is_hint,
            is_new_gain=is_newest & (-loss > tolerance),
            is_set_aside=_is_set_aside(),
        )
    )


def _with_widths(rows: pl.DataFrame, history: pl.DataFrame) -> pl.DataFrame:
    """Add each point's value on the average machine (`adjusted`), and its series' `width`, `least` and `median`."""
    value = pl.col("adjusted")
    return (
        history.join(rows.select("row", "level", "better", "least_percent"), "row", maintain_order="left")
        .with_columns(adjusted=pl.col("value") / pl.col("effect"))
        .with_columns(
            width=_WIDTH_OF_MEDIAN_STEP * value.diff().abs().quantile(0.5, "lower").over("row"),
            least=pl.col("least_percent") / 100 * pl.col("level").abs(),
            median=value.median().over("row"),
        )
    )


def _is_lone_spike() -> pl.Expr:
    """True for the one point of a series that lies far further from the median than all the others."""
    distance = pl.col("distance")
    median = pl.col("median")
    is_far = distance * _SPIKE_TIMES >= distance.max()
    is_alone = (is_far & (is_far.sum() == 1)).over("row")
    # A count that is mostly zero has no spikes, since any other value would be one.
    return is_alone & (median > 0) & (distance > _SPIKE_SHARE * median)


def _is_set_aside() -> pl.Expr:
    is_stray = pl.col("is_pending") | pl.col("is_spike")
    would_pass_for_noise = (pl.len().over("row") < RUNS_TO_TELL_SPIKES) | (pl.col("width") == 0)
    leaves_enough_runs = (~is_stray).sum().over("row") >= LEAST_RUNS
    return is_stray & would_pass_for_noise & leaves_enough_runs
