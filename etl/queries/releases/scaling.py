"""How a release's rates follow cores and scale, and what a packet costs.

A *line* is the rows that differ only in their core count, or only in their scale: one line of a chart. Each function
takes rows of `series_statistics`; those with a `series` argument also take rows of `release_series`.
"""

from collections.abc import Mapping

import polars as pl

from benchlake.models.csit.limits import directions, is_at_limit, packet_limits
from benchlake.models.csit.normalisation import REFERENCE_GHZ, factor
from benchlake.models.csit.test_names import scale_family

RATES = ("mrr", "ndr", "pdr", "soak")
# The columns in which all points of one line agree.
_SETUP = ("stream", "testbed", "dut", "area", "nic", "driver", "frame_size", "test_type", "metric", "unit")
_GRID_UNITS = ("chains", "pipelines")
"""Tests with these units of scale vary in two directions at once. The density view draws them instead."""


def core_count() -> pl.Expr:
    """The `cores` column as a number, or null where it names none."""
    count = pl.col("cores").cast(pl.String).str.strip_suffix("c").cast(pl.UInt32, strict=False)
    return pl.when(count > 0).then(count)


def core_lines(series: pl.DataFrame) -> pl.DataFrame:
    """The series of tests that ran on several core counts, with `core_count` and a number for each such `line`."""
    rest_of_id = pl.col("test_id").cast(pl.String).str.replace(r"-(\d+t)?\d+c-([^.]*)$", "-$2")
    return _number_lines(series.with_columns(core_count=core_count()), ["test", "suite"], "core_count", rest_of_id)


def scale_lines(series: pl.DataFrame) -> pl.DataFrame:
    """The series of tests that ran at several scales, with their `family` and a number for each such `line`."""
    scaled = series.filter(pl.col("scale") > 0, pl.col("scale_unit").is_in(_GRID_UNITS).not_().fill_null(True))
    families = {test: scale_family(test) for test in scaled["test"].unique()}
    scaled = scaled.with_columns(family=pl.col("test").cast(pl.String).replace(families))
    rest_of_id = pl.col("test_id").cast(pl.String).str.replace_all(r"\d+[km]?", "")
    return _number_lines(scaled, ["family", "cores", "scale_unit"], "scale", rest_of_id)


def speedup(statistics: pl.DataFrame) -> pl.DataFrame:
    """`core_lines` with `speedup` over one core, the `perfect` rate, `of_perfect_percent`, the limits and `at_limit`.

    Perfect scaling is the core count times the line's best rate per core. The limits are for the test's `directions`.
    """
    mean = pl.col("mean")
    cores = pl.col("core_count")
    perfect = cores * (mean / cores).max().over("line")
    return core_lines(statistics).with_columns(
        speedup=_ratio(mean, pl.when(cores == 1).then(mean).max().over("line")),
        perfect=perfect,
        of_perfect_percent=100 * _ratio(mean, perfect),
        directions=directions(),
        at_limit=is_at_limit(mean),
        **{name: pl.when(pl.col("unit") == "pps").then(limit) for name, limit in packet_limits().items()},
    )


def against_scale(statistics: pl.DataFrame) -> pl.DataFrame:
    """`scale_lines` with `change_percent` from the line's smallest scale."""
    smallest = pl.when(pl.col("scale") == pl.col("scale").min()).then("mean").max().over("line")
    return scale_lines(statistics).with_columns(change_percent=100 * (_ratio(pl.col("mean"), smallest) - 1))


def efficiency(statistics: pl.DataFrame, frequencies: Mapping[str, float]) -> pl.DataFrame:
    """Packet rates as measured, with `ghz`, `cycles_per_packet` (null at an unknown frequency) and `at_limit`."""
    return (
        with_packet_cost(statistics)
        .with_columns(ghz=(REFERENCE_GHZ / factor(frequencies)).round(6), at_limit=is_at_limit(pl.col("mean")))
        .with_columns(cycles_per_packet=_ratio(core_count() * pl.col("ghz") * 1e9, pl.col("mean")))
    )


def with_packet_cost(series: pl.DataFrame) -> pl.DataFrame:
    """The series that count packets on a known number of cores."""
    return series.filter(pl.col("unit") == "pps", core_count().is_not_null())


def _number_lines(series: pl.DataFrame, own_keys: list[str], x: str, rest_of_id: pl.Expr) -> pl.DataFrame:
    """Add `line`, which numbers the groups of rows that differ only in `x`, and drop lines with one value of `x`.

    `own_keys` are the columns besides _SETUP in which a line agrees. `rest_of_id` is the test id without what `x` comes
    from.
    """
    keys = [*_SETUP, *own_keys]
    if "version" in series.columns:
        keys.append("version")
    # A line is numbered by its first row.
    rows = series.drop_nulls(x).with_row_index("line").with_columns(pl.col("line").min().over(keys))
    # Two ids can share all their parsed columns. The rest of the id then tells their lines apart.
    clashes = (pl.col(x).n_unique() < pl.len()).over("line")
    rows = rows.with_columns(tie_breaker=pl.when(clashes).then(rest_of_id), row=pl.int_range(pl.len()))
    rows = rows.with_columns(line=pl.col("row").min().over("line", "tie_breaker")).drop("tie_breaker", "row")
    return rows.filter(pl.col(x).n_unique().over("line") > 1)


def _ratio(value: pl.Expr, base: pl.Expr) -> pl.Expr:
    """`value / base`, or null unless the base is positive."""
    return pl.when(base > 0).then(value / base)
