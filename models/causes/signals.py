"""Which telemetry other than VPP's moved with a change. That is evidence to read; it names no suspect."""

import polars as pl

from benchlake.models.units import format_value

SIGNAL_SCHEMA = pl.Schema(
    {"change": pl.UInt64, "signal": pl.String, "before": pl.Float64, "after": pl.Float64, "moved": pl.Boolean}
)
"""Each signal's mean before and after a change. `moved` is null where there are too few runs to tell."""

# The range of fewer runs says too little about their noise.
FEWEST_RUNS = 3
# A smaller relative move is not worth naming, however clear it is.
LEAST_MOVE = 0.03
# The gap between the two sides, in units of the wider side's range. A counter that only grows never reaches these.
CLEAR_GAP = 3
CLEAR_GAP_OF_FEW_RUNS = 10
# A signal must move, and the same way, in over this share of the changes that have it.
LEAST_REACH = 0.5
# More would not fit in a sentence.
MOST_NAMED = 3
# The name and the unit of the signals that the agent records for each command that it times.
_OF_A_TIMED_COMMAND = {
    "process_user_seconds": ("user CPU time", "s"),
    "process_system_seconds": ("system CPU time", "s"),
    "process_peak_memory_bytes": ("peak memory", "B"),
}


def compare_signals(samples: pl.DataFrame) -> pl.DataFrame:
    """Rows of SIGNAL_SCHEMA from a few runs on each side: change, is_after, result_index, signal, value."""
    runs = (
        samples.drop_nulls("value").group_by("change", "is_after", "result_index", "signal").agg(pl.col("value").mean())
    )
    old = pl.col("value").filter(~pl.col("is_after"))
    new = pl.col("value").filter("is_after")
    sides = runs.group_by("change", "signal").agg(
        before=old.mean(),
        after=new.mean(),
        gap=pl.max_horizontal(new.min() - old.max(), old.min() - new.max()),
        scatter=pl.max_horizontal(old.max() - old.min(), new.max() - new.min()),
        runs_before=old.len(),
        runs_after=new.len(),
    )
    needed = pl.when(pl.col("runs_after") >= FEWEST_RUNS).then(CLEAR_GAP).otherwise(CLEAR_GAP_OF_FEW_RUNS)
    is_clear = pl.col("gap") > pl.max_horizontal(needed * pl.col("scatter"), LEAST_MOVE * pl.col("before").abs())
    judged = sides.drop_nulls(["before", "after"]).with_columns(
        moved=pl.when(pl.col("runs_before") >= FEWEST_RUNS).then(is_clear)
    )
    return judged.select(SIGNAL_SCHEMA.names()).cast(SIGNAL_SCHEMA)


def describe_signals(signals: pl.DataFrame) -> str:
    """What the signals of some changes say: those that moved in most of them, each with its median move."""
    if (judged := signals.drop_nulls("moved")).is_empty():
        return "Too few runs have telemetry to say what moved."
    ratio = pl.col("after") / pl.col("before")
    moved = (
        judged.with_columns(seen=pl.len().over("signal"), rose=pl.col("after") > pl.col("before"), ratio=ratio)
        .filter("moved")
        .filter(pl.len().over("signal", "rose") > LEAST_REACH * pl.col("seen"))
        .sort("ratio", "change")
        .group_by("signal")
        .agg(pl.col("before", "after", "ratio").get(pl.len() // 2), reach=pl.len())
        .sort("reach", pl.col("ratio").abs().log().abs(), "signal", descending=[True, True, False])
    )
    if moved.is_empty():
        return f"Telemetry does not explain this: no signal moved clearly, of {judged['signal'].n_unique():,}."
    named = [_move(*row) for row in moved.head(MOST_NAMED).select("signal", "before", "after").rows()]
    more = f"; and {len(moved) - MOST_NAMED:,} more" if len(moved) > MOST_NAMED else ""
    return f"Telemetry that moved with it: {'; '.join(named)}{more}."


def _move(signal: str, before: float, after: float) -> str:
    size = f" ({after / before - 1:+.0%})" if before > 0 else ""
    name, unit = _OF_A_TIMED_COMMAND.get(signal, (signal, ""))
    return f"{name} from {format_value(before, unit).strip()} to {format_value(after, unit).strip()}{size}"
